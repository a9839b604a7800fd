"""Pairing the sentences of a line with those of its translation, by length (Gale and Church, 1993)."""

import math
from collections.abc import Sequence

# The cost of pairing so many source sentences with so many translated ones, before lengths count.
_SHAPES = {(1, 1): 0.0, (1, 2): 2.0, (2, 1): 2.0, (1, 3): 3.5, (3, 1): 3.5, (2, 2): 4.0}
_OMISSION = 1.5
_QUESTION_MISMATCH = 1.5
_VARIANCE_PER_CHARACTER = 2.0
_MAX_DRIFT = 10


def _mismatch(source: Sequence[str], target: Sequence[str], ratio: float) -> float:
    expected, actual = sum(map(len, source)), sum(map(len, target)) / ratio
    length = (expected - actual) ** 2 / (_VARIANCE_PER_CHARACTER * (expected + actual))
    asks = [side[-1].endswith(("?", "？", "؟")) for side in (source, target)]
    return length + _QUESTION_MISMATCH * (asks[0] != asks[1])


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
    best: dict[tuple[int, int], tuple[float, int, int]] = {(0, 0): (0.0, 0, 0)}
    for i in range(1, len(source) + 1):
        diagonal = i * len(target) // len(source)
        for j in range(max(0, diagonal - _MAX_DRIFT), min(len(target), diagonal + _MAX_DRIFT) + 1):
            for (m, n), cost in shapes.items():
                if (i - m, j - n) in best:
                    cost += best[i - m, j - n][0] + (_mismatch(source[i - m : i], target[j - n : j], ratio) if n else 0)
                    best[i, j] = min(best.get((i, j), (math.inf, 0, 0)), (cost, m, n))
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
