"""Krippendorff's α and Fleiss' κ, for data in long form: each `value` comes with the `unit` that it judges."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from backtalk.results import Interval
from backtalk.results.audit import Level

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

_RESAMPLES = 1000
# More items than this are resampled in this many random blocks, which gives the same spread in constant time.
_BLOCKS = 1000
NO_SPREAD = 1e-12


def codes(*columns: NDArray[np.int64 | np.float64]) -> Ints:
    """Return a code for each row of the columns. Equal rows get equal codes, counted from 0 in sorted order."""
    combined = np.zeros(len(columns[0]), dtype=np.int64)
    for position, column in enumerate(columns):
        distinct, code = np.unique(column, return_inverse=True)
        combined = np.unique(combined * len(distinct) + code, return_inverse=True)[1] if position else code
    return combined


def totals(index: Ints, values: NDArray[np.float64 | np.bool_] | None = None, size: int = 0) -> Floats:
    """Return the sum of the values at each index or, without values, how often each index occurs."""
    return np.bincount(index, values, size).astype(float)


def means(index: Ints, values: Floats, size: int = 0) -> Floats:
    """Return the mean of the values at each index; 0 where there is none."""
    return np.asarray(totals(index, values, size) / totals(index, size=size).clip(1))


def alpha(unit: Ints, value: Floats, level: Level) -> float | None:
    """Return α = 1 - observed / expected disagreement. It is None without variance or two multi-valued units."""
    [result] = alphas(np.zeros_like(unit), unit, value, level, 1)
    return None if np.isnan(result) else float(result)


def alphas(group: Ints, unit: Ints, value: Floats, level: Level, groups: int) -> Floats:
    """Return [groups]: the α within each group, or NaN where α is undefined."""
    unit = codes(group, unit)
    paired = totals(unit)[unit] > 1
    group, unit, value = group[paired], codes(unit[paired]), value[paired]
    value = _ranks(group, value) if level == "ordinal" else value
    group_of = np.zeros(unit.max(initial=-1) + 1, dtype=np.int64)
    group_of[unit] = group
    observed = totals(group_of, _disagreement(unit, value, level, len(group_of)), groups)
    expected = _disagreement(group, value, level, groups)
    known = (expected > NO_SPREAD) & (totals(group_of, size=groups) > 1)
    return np.where(known, 1 - observed / expected.clip(NO_SPREAD), np.nan)


def alpha_interval(unit: Ints, value: Floats, level: Level, item: Ints) -> Interval | None:
    """Return α's 95% bootstrap interval. Each resampled `item` holds whole units. Ranks are computed only once."""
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
    return _central_95(1 - observed[varied] * (count[varied] - 1) / differences[varied])


def mean_interval(values: Floats) -> Interval | None:
    """Return the 95% bootstrap interval of the mean."""
    if len(values) < 2:
        return None
    rng = np.random.default_rng(0)
    block = rng.permutation(len(values)) % _BLOCKS
    drawn = _resamples(block.max() + 1, rng)
    return _central_95(drawn @ totals(block, values) / (drawn @ totals(block)))


def fleiss_kappa(unit: Ints, value: Floats) -> float | None:
    """Return Fleiss' κ over the units that have several values. Units may have different numbers of values."""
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
    """Return mean ranks within each group. The ordinal distance of two values is the interval distance of these."""
    return np.asarray(rankdata(codes(group, value)), dtype=float)


def _resamples(count: int, rng: np.random.Generator) -> Floats:
    return rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(float)


def _central_95(values: Floats) -> Interval | None:
    if not len(values):
        return None
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)
