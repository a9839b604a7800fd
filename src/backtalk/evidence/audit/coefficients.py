"""Krippendorff's α and Fleiss' κ. Data come as one entry for each value, so nothing is ever missing."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from backtalk.results import Interval
from backtalk.results.audit import Level

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

_RESAMPLES = 1000
# More items than this are resampled in as many random blocks, which gives the same spread in constant time.
_BLOCKS = 1000
NO_SPREAD = 1e-12


def codes(*columns: NDArray[np.int64 | np.float64]) -> Ints:
    """Number the distinct rows from 0, in sorted order."""
    combined = np.zeros(len(columns[0]), dtype=np.int64)
    for at, column in enumerate(columns):
        distinct, own = np.unique(column, return_inverse=True)
        combined = np.unique(combined * len(distinct) + own, return_inverse=True)[1] if at else own
    return combined


def totals(index: Ints, values: NDArray[np.float64 | np.bool_] | None = None, size: int = 0) -> Floats:
    """Return the sum of the values at each index, or without values their number."""
    return np.bincount(index, values, size).astype(float)


def means(index: Ints, values: Floats, size: int = 0) -> Floats:
    """Return the mean of the values at each index; 0 where there is none."""
    return np.asarray(totals(index, values, size) / totals(index, size=size).clip(1))


def alpha(unit: Ints, value: Floats, level: Level) -> float | None:
    """Return 1 - observed / expected disagreement. None without two units of several values, or without variance."""
    [result] = alphas(np.zeros_like(unit), unit, value, level, 1)
    return None if np.isnan(result) else float(result)


def alphas(group: Ints, unit: Ints, value: Floats, level: Level, groups: int) -> Floats:
    """Return [groups]: α within each group, NaN where it has none."""
    unit = codes(group, unit)
    paired = totals(unit)[unit] > 1
    group, unit, value = group[paired], codes(unit[paired]), value[paired]
    value = _ranks(group, value) if level == "ordinal" else value
    owner = np.zeros(unit.max(initial=-1) + 1, dtype=np.int64)
    owner[unit] = group
    observed = totals(owner, _disagreement(unit, value, level, len(owner)), groups)
    expected = _disagreement(group, value, level, groups)
    known = (expected > NO_SPREAD) & (totals(owner, size=groups) > 1)
    return np.where(known, 1 - observed / expected.clip(NO_SPREAD), np.nan)


def alpha_interval(unit: Ints, value: Floats, level: Level, item: Ints) -> Interval | None:
    """Return the 95% bootstrap interval over items, each of which holds whole units. Ranks are not resampled."""
    unit = codes(unit)
    paired = totals(unit)[unit] > 1
    unit, value, item = codes(unit[paired]), value[paired], codes(item[paired])
    if item.max(initial=0) < 1:
        return None
    value = _ranks(np.zeros_like(unit), value) if level == "ordinal" else value
    rng = np.random.default_rng(0)
    block = rng.permutation(item.max() + 1)[item] % _BLOCKS
    drawn = _resamples(block.max() + 1, rng)
    observed = drawn @ totals(block, (_disagreement(unit, value, level, 0) / totals(unit))[unit])
    count = drawn @ totals(block)
    if level == "nominal":
        category = codes(value)
        width = category.max() + 1
        counts = totals(block * width + category, size=drawn.shape[1] * width).reshape(-1, width)
        differences = count**2 - ((drawn @ counts) ** 2).sum(axis=1)
    else:
        centred = value - value.mean()
        differences = 2 * (count * (drawn @ totals(block, centred**2)) - (drawn @ totals(block, centred)) ** 2)
    varied = differences > NO_SPREAD * count**2
    return _middle(1 - observed[varied] * (count[varied] - 1) / differences[varied])


def mean_interval(values: Floats) -> Interval | None:
    """Return the 95% bootstrap interval of the mean."""
    if len(values) < 2:
        return None
    rng = np.random.default_rng(0)
    block = rng.permutation(len(values)) % _BLOCKS
    drawn = _resamples(block.max() + 1, rng)
    return _middle(drawn @ totals(block, values) / (drawn @ totals(block)))


def fleiss_kappa(unit: Ints, value: Floats) -> float | None:
    """Return κ over the units with several values. These may differ in number."""
    unit = codes(unit)
    paired = totals(unit)[unit] > 1
    unit, value = codes(unit[paired]), value[paired]
    chance = ((totals(codes(value)) / max(1, len(value))) ** 2).sum()
    if unit.max(initial=0) < 1 or chance > 1 - NO_SPREAD:
        return None
    return float(1 - (_disagreement(unit, value, "nominal", 0) / totals(unit)).mean() / (1 - chance))


def _disagreement(index: Ints, value: Floats, level: Level, size: int) -> Floats:
    """Return for each index the sum of δ² over the ordered pairs of its m values, divided by m - 1."""
    count = totals(index, size=size)
    if level == "nominal":
        cell = codes(index, value)
        differences = count**2 - totals(index, totals(cell)[cell], size)
    else:
        differences = 2 * count * totals(index, (value - means(index, value, size)[index]) ** 2, size)
    return np.asarray(differences / (count - 1).clip(1))


def _ranks(group: Ints, value: Floats) -> Floats:
    """The ordinal distance of two values is the interval distance of their mean ranks within the group."""
    return np.asarray(rankdata(codes(group, value)), dtype=float)


def _resamples(count: int, rng: np.random.Generator) -> Floats:
    return rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(float)


def _middle(values: Floats) -> Interval | None:
    if not len(values):
        return None
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)
