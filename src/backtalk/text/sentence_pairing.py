"""Pairing the sentences of a line with those of its translation, by length (Gale and Church, 1993)."""

from collections.abc import Sequence
from itertools import accumulate

# The prior cost of pairing m source sentences with n translated sentences, by (m, n).
_SHAPES = {(1, 1): 0.0, (1, 2): 2.0, (2, 1): 2.0, (1, 3): 3.5, (3, 1): 3.5, (2, 2): 4.0}
_OMISSION = 1.5
_QUESTION_MISMATCH = 1.5
_VARIANCE_PER_CHARACTER = 2.0
# How many sentences a pair may lie off the diagonal. The limit shrinks for lines with thousands of sentences.
_MAX_DRIFT = 10
_MAX_DRIFT_TIMES_SENTENCES = 20_000


def _measure(sentences: Sequence[str]) -> tuple[list[int], list[bool]]:
    """Return, for each n, the total length of the first n sentences, and whether sentence n is a question."""
    is_question = [sentence.endswith(("?", "？", "؟")) for sentence in sentences]
    return list(accumulate(map(len, sentences), initial=0)), [False, *is_question]


def pair_sentences(
    source: Sequence[str], target: Sequence[str], ratio: float, *, omissions: bool
) -> list[tuple[range, range]]:
    """Return the aligned ranges of source sentences and translated sentences, in order.

    Args:
        ratio: the usual number of translated characters per source character.
        omissions: whether the translator may have skipped a sentence, as models do. A skipped sentence gets no pair.
    """
    if not source or not target:
        return []
    shapes = _SHAPES | {(1, 0): _OMISSION} if omissions else _SHAPES
    (source_length, source_question), (target_length, target_question) = _measure(source), _measure(target)

    def mismatch(i: int, j: int, m: int, n: int) -> float:
        expected, actual = source_length[i] - source_length[i - m], (target_length[j] - target_length[j - n]) / ratio
        length = (expected - actual) ** 2 / (_VARIANCE_PER_CHARACTER * (expected + actual))
        return length + _QUESTION_MISMATCH * (source_question[i] != target_question[j])

    drift = max(1, min(_MAX_DRIFT, _MAX_DRIFT_TIMES_SENTENCES // len(source)))
    best: dict[tuple[int, int], tuple[float, int, int]] = {(0, 0): (0.0, 0, 0)}
    for i in range(1, len(source) + 1):
        diagonal = i * len(target) // len(source)
        for j in range(max(0, diagonal - drift), min(len(target), diagonal + drift) + 1):
            options = [
                (cost + (before[0] + (mismatch(i, j, m, n) if n else 0)), m, n)
                for (m, n), cost in shapes.items()
                if (before := best.get((i - m, j - n)))
            ]
            if options:
                best[i, j] = min(options)
    i, j = len(source), len(target)
    if (i, j) not in best:
        return [(range(i), range(j))]
    pairs = []
    while i:
        _, m, n = best[i, j]
        if n:
            pairs.append((range(i - m, i), range(j - n, j)))
        i, j = i - m, j - n
    return pairs[::-1]
