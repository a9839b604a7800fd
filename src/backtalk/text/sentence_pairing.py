"""Pairing the sentences of a line with those of its translation, by length (Gale and Church, 1993)."""

from collections.abc import Sequence
from itertools import accumulate

# The cost of pairing so many source sentences with so many translated ones, before lengths count.
_SHAPES = {(1, 1): 0.0, (1, 2): 2.0, (2, 1): 2.0, (1, 3): 3.5, (3, 1): 3.5, (2, 2): 4.0}
_OMISSION = 1.5
_QUESTION_MISMATCH = 1.5
_VARIANCE_PER_CHARACTER = 2.0
# How many sentences a pair may lie off the diagonal. The limit shrinks for lines with thousands of sentences.
_MAX_DRIFT = 10
_MAX_DRIFT_TIMES_SENTENCES = 20_000


def _measure(sentences: Sequence[str]) -> tuple[list[int], list[bool]]:
    """Return for each count of sentences their total length, and whether the last of them is a question."""
    asks = [sentence.endswith(("?", "？", "؟")) for sentence in sentences]
    return list(accumulate(map(len, sentences), initial=0)), [False, *asks]


def pair_sentences(
    source: Sequence[str], target: Sequence[str], ratio: float, *, omissions: bool
) -> list[tuple[range, range]]:
    """Return which source sentences go with which translated ones, in order.

    Args:
        ratio: the usual number of translated characters for one source character.
        omissions: whether the translator may have skipped a sentence, as models do. Skipped ones get no pair.
    """
    if not source or not target:
        return []
    shapes = _SHAPES | {(1, 0): _OMISSION} if omissions else _SHAPES
    (source_length, source_asks), (target_length, target_asks) = _measure(source), _measure(target)

    def mismatch(i: int, j: int, m: int, n: int) -> float:
        expected, actual = source_length[i] - source_length[i - m], (target_length[j] - target_length[j - n]) / ratio
        length = (expected - actual) ** 2 / (_VARIANCE_PER_CHARACTER * (expected + actual))
        return length + _QUESTION_MISMATCH * (source_asks[i] != target_asks[j])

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
