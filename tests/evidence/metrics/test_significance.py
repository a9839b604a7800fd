import tracemalloc
from itertools import product

import numpy as np
import pytest

from backtalk.evidence.metrics import (
    METRICS,
    approximate_randomisation,
    bootstrap_interval,
    get_metric,
    paired_interval,
)

MEAN = get_metric(lambda translation, reference: 0.0, "de")


def rows(values):
    return np.column_stack([values, np.ones(len(values))])


def noisy_statistics(metric, error_rates, sentences):
    """Return statistics for one system per error rate, each of which garbles the same references."""
    random = np.random.default_rng(0)
    words = np.array(["das", "Rad", "ist", "heute", "neu", "und", "kommt", "bald", "zu", "dir"])
    references = random.choice(words, size=(sentences, 8))
    systems = [np.where(random.random(references.shape) < rate, "x", references) for rate in error_rates]
    return [
        metric.statistics([" ".join(line) for line in system], [[" ".join(line)] for line in references])
        for system in systems
    ]


@pytest.mark.parametrize("name", METRICS)
def test_identical_outputs_give_p_of_one_and_no_difference(name):
    metric = get_metric(name, "de")
    (statistics,) = noisy_statistics(metric, [0.3], 30)
    assert approximate_randomisation(metric, statistics, statistics.copy()) == 1
    assert paired_interval(metric, statistics, statistics.copy()) == (0, 0)


@pytest.mark.parametrize("name", METRICS)
def test_randomisation_agrees_with_enumerating_every_swap(name):
    metric = get_metric(name, "de")
    first, second = noisy_statistics(metric, [0.2, 0.35], 8)
    gaps = [
        abs(
            metric.score(np.where(swap, second, first).sum(axis=0))
            - metric.score(np.where(swap, first, second).sum(axis=0))
        )
        for swap in product([[False], [True]], repeat=8)
    ]
    exact = np.mean(np.array(gaps) >= gaps[0] - 1e-9)
    assert exact < 0.9
    standard_error = np.sqrt(exact * (1 - exact) / 40_000)
    estimate = approximate_randomisation(metric, first, second, trials=40_000)
    assert estimate == pytest.approx(exact, abs=4 * standard_error)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_rounding_does_not_break_ties(scale):
    # Eleven gains and ten losses, all of 0.1: no swap can leave a gap under the observed one.
    for baseline in np.random.default_rng(0).random((20, 21)):
        values = baseline + np.resize([0.1, -0.1], 21)
        assert approximate_randomisation(MEAN, rows(scale * values), rows(scale * baseline), trials=200) == 1


def test_p_is_never_zero_and_ignores_the_direction():
    better, worse = rows(np.ones(60)), rows(np.zeros(60))
    assert approximate_randomisation(MEAN, better, worse, trials=999) == 0.001
    assert approximate_randomisation(MEAN, worse, better, trials=999) == 0.001


def test_equally_good_systems_are_called_different_one_time_in_twenty():
    chrf = get_metric("chrF", "de")
    first, second = noisy_statistics(chrf, [0.3, 0.3], 200)
    random = np.random.default_rng(1)
    p_values = []
    for seed in range(1000):
        drawn, swap = random.integers(200, size=30), random.random((30, 1)) < 0.5
        pair = np.where(swap, first[drawn], second[drawn]), np.where(swap, second[drawn], first[drawn])
        p_values.append(approximate_randomisation(chrf, *pair, trials=199, seed=seed))
    assert np.mean(np.array(p_values) <= 0.05) == pytest.approx(0.05, abs=0.02)


def test_intervals_cover_the_population_score_and_difference():
    bleu = get_metric("BLEU", "de")
    first, second = noisy_statistics(bleu, [0.2, 0.3], 500)
    truth = bleu.score(first.sum(axis=0))
    gain = truth - bleu.score(second.sum(axis=0))
    random = np.random.default_rng(1)
    covered = []
    for seed in range(600):
        drawn = random.integers(500, size=100)
        low, high = bootstrap_interval(bleu, first[drawn], resamples=400, seed=seed)
        least, most = paired_interval(bleu, first[drawn], second[drawn], resamples=400, seed=seed)
        covered.append((low <= truth <= high, least <= gain <= most))
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_pairing_cancels_what_both_systems_share():
    difficulty = np.random.default_rng(0).normal(size=50)
    assert paired_interval(MEAN, rows(difficulty + 0.01), rows(difficulty)) == pytest.approx((0.01, 0.01))


def test_seed_fixes_the_result():
    statistics = rows(np.random.default_rng(0).random(40))
    assert bootstrap_interval(MEAN, statistics) == bootstrap_interval(MEAN, statistics)
    assert bootstrap_interval(MEAN, statistics) != bootstrap_interval(MEAN, statistics, seed=1)


def test_memory_stays_bounded_on_a_large_test_set():
    first, second = map(rows, np.random.default_rng(0).random((2, 100_000)))
    tracemalloc.start()
    try:
        paired_interval(MEAN, first, second, resamples=210)
        approximate_randomisation(MEAN, first, second, trials=210)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 80e6


@pytest.mark.parametrize("compare", [paired_interval, approximate_randomisation])
@pytest.mark.parametrize(("first", "second"), [([], []), ([1.0, 2.0], [1.0])])
def test_empty_or_unpaired_statistics_are_refused(compare, first, second):
    with pytest.raises(ValueError, match="need"):
        compare(MEAN, rows(first), rows(second))
