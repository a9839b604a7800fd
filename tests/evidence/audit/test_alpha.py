import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtalk.evidence.audit.coefficients import alpha, alpha_interval, alphas, fleiss_kappa

LEVELS = ["nominal", "ordinal", "interval"]


def generated(seed, raters=5, items=30, missing=0.4):
    rng = np.random.default_rng(seed)
    table = np.clip(np.round(rng.normal(3, 1, items) + rng.normal(0, 1, (raters, items))), 1, 5) ** 2
    return np.where(rng.random(table.shape) < missing, np.nan, table)


def entries(table):
    known = ~np.isnan(table)
    return np.nonzero(known)[1], table[known]


@pytest.mark.parametrize("level", LEVELS)
@given(seed=st.integers(0, 10**6), raters=st.integers(3, 8), missing=st.floats(0, 0.5))
def test_alpha_matches_the_krippendorff_package(level, seed, raters, missing):
    table = generated(seed, raters, missing=missing)
    assert alpha(*entries(table), level) == pytest.approx(krippendorff.alpha(table, level_of_measurement=level))


@pytest.mark.parametrize("level", LEVELS)
def test_each_group_gets_the_alpha_that_it_would_alone(level):
    tables = [generated(1), generated(2, raters=3) + 1]
    (units, values), (more_units, more_values) = map(entries, tables)
    group = np.repeat([0, 2], [len(units), len(more_units)])
    found = alphas(group, np.append(units, more_units), np.append(values, more_values), level, 3)
    assert found[[0, 2]] == pytest.approx([krippendorff.alpha(each, level_of_measurement=level) for each in tables])
    assert np.isnan(found[1])


@pytest.mark.parametrize(("units", "values"), [([], []), ([0, 1], [1, 2]), ([0, 0], [1, 2]), ([0, 0, 1, 1], [0.1] * 4)])
@pytest.mark.parametrize("level", LEVELS)
def test_too_little_data_gives_none(units, values, level):
    units, values = np.array(units, dtype=int), np.array(values, dtype=float)
    assert (alpha(units, values, level), alpha_interval(units, values, level, units)) == (None, None)
    assert fleiss_kappa(units, values) is None


@pytest.mark.parametrize(("level", "items"), [("interval", 80), ("nominal", 80), ("ordinal", 2500)])
def test_the_interval_is_as_wide_as_alpha_varies_between_samples(level, items):
    found = [alpha(*entries(generated(seed, items=items)), level) for seed in range(100)]
    units, values = entries(generated(0, items=items))
    low, high = alpha_interval(units, values, level, units)
    assert low < found[0] < high
    assert high - low == pytest.approx(3.92 * np.std(found), rel=0.3)


def test_kappa_follows_its_definition():
    table = generated(3, missing=0)
    counts = np.array([[(column == value).sum() for value in np.unique(table)] for column in table.T])
    observed, chance = ((counts * (counts - 1)).sum(axis=1) / 20).mean(), ((counts.mean(axis=0) / 5) ** 2).sum()
    assert fleiss_kappa(*entries(table)) == pytest.approx((observed - chance) / (1 - chance))
