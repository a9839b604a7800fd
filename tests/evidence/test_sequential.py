"""The sequential test, and the test on a trial's votes that is built on it."""

import math
from itertools import product

import numpy as np
import pytest

from backtalk.evidence.sequential import level_of_attempt, log_factors, log_wealth, sign_test
from backtalk.evidence.trials.live_guards import CheckedLine, live_guards
from backtalk.evidence.trials.votes import Vote, VoteTest, cap_votes, residuals, response_test, votes_needed
from backtalk.evidence.verdict.guards import CheckedOutput


def votes_with(gain, count, seed, share=0.5, visitors=None):
    rng = np.random.default_rng(seed)
    who = rng.integers(visitors, size=count) if visitors else np.arange(count)
    arms, habits = (rng.random(count) < share)[who], rng.normal(0, 0.2 * bool(visitors), count)[who]
    values = rng.random(count) < 0.5 + habits + gain * arms
    return cap_votes(
        Vote(int(v), bool(arm), 0, "thumbs", float(up)) for v, arm, up in zip(who, arms, values, strict=True)
    )


@pytest.mark.parametrize("share", [0.5, 0.1, 0.8])
def test_the_wealth_averages_one_over_all_assignments_of_visitors(share):
    ratings = [("a", "x", 1.0), ("b", "x", 0.0), ("a", "y", 1.0), ("c", "x", 0.25), ("d", "y", 1.0), ("a", "x", 0.5)]
    expected = np.zeros(len(ratings))
    for sides in product([True, False], repeat=4):
        arm, probability = (
            dict(zip("abcd", sides, strict=True)),
            math.prod(share if side else 1 - share for side in sides),
        )
        test = VoteTest([Vote(who, arm[who], line, "stars", value) for who, line, value in ratings], share)
        expected += probability * np.exp(test.log_wealth_after_each_vote())
    np.testing.assert_allclose(expected, 1, atol=1e-12)


def test_the_sign_test_keeps_its_level_with_a_look_after_every_flip():
    level, undecided, decided = 0.05, np.array([1.0]), 0.0
    for flips in range(1, 201):
        undecided = np.convolve(undecided, [0.5, 0.5])
        significant = np.array([2 * won > flips and sign_test(won, flips - won) < level for won in range(flips + 1)])
        decided, undecided = decided + undecided[significant].sum(), undecided * ~significant
    assert 0.02 < decided < level
    assert sign_test(25, 5) < 0.01 < sign_test(5, 25) == 1


def test_all_attempts_together_spend_at_most_alpha():
    assert 0.0499 < sum(level_of_attempt(0.05, k) for k in range(1, 10_000)) < 0.05


def test_one_visitor_cannot_even_double_the_wealth():
    votes = cap_votes(Vote("heavy", True, line, "stars", 1.0) for line in range(5000))
    assert len(votes) == 10
    assert VoteTest(votes, 0.5).log_wealth_after_each_vote().max() < math.log(2)
    assert log_wealth(log_factors([True], [1e9]).sum(axis=0)) == pytest.approx(math.log(1.9))


def test_returning_visitors_with_habits_rarely_promote_an_equal_version():
    runs = [VoteTest(votes_with(0, 600, seed, visitors=60), 0.5) for seed in range(150)]
    assert sum(test.log_wealth_after_each_vote().max() >= math.log(20) for test in runs) <= 7


@pytest.mark.parametrize(("gain", "share"), [(0.2, 0.5), (-0.2, 0.5), (0.2, 0.2)])
def test_the_interval_narrows_around_the_truth_and_agrees_with_the_test(gain, share):
    test = VoteTest(votes_with(gain, 2000, 1, share), share)
    sign, intervals = (1 if gain > 0 else -1), {n: test.interval(n, 0.025, 0.025) for n in range(10, 2001, 30)}
    wealth = test.log_wealth_after_each_vote(sign)
    assert all(low < gain < high for low, high in intervals.values())
    assert np.ptp(intervals[1990]) < np.ptp(intervals[490]) < np.ptp(intervals[100])
    decided = [low > 0 or high < 0 for low, high in intervals.values()]
    assert decided == [wealth[n - 1] >= math.log(40) for n in intervals]
    assert decided[-1]
    assert not decided[0]


def test_a_lines_usual_rating_is_subtracted_only_where_lines_differ():
    rng = np.random.default_rng(0)
    lines, noise = rng.integers(100, size=3000), rng.normal(0, 0.1, 3000)

    def spread(values):
        return residuals(
            Vote(n, True, line, "stars", value) for n, (line, value) in enumerate(zip(lines, values, strict=True))
        ).std()

    assert spread(lines / 100 + noise) < 0.5 * (lines / 100 + noise).std()
    assert spread(0.5 + noise) < 1.01 * noise.std()


def test_the_votes_needed_grow_as_the_difference_shrinks():
    assert votes_needed(500, (-0.2, 0.6), 0.1) == 1500
    assert votes_needed(500, (-0.4, 0.4), 0.1) == 7500
    assert votes_needed(0, (-4, 4), 0.1) == 30


def test_response_rates_are_compared():
    assert response_test((30, 100), (50, 100)) == pytest.approx(0.00389, abs=1e-5)
    assert response_test((0, 100), (0, 90)) == response_test((3, 10), (0, 0)) == 1


@pytest.mark.parametrize(("broken", "fixed", "objects"), [(6, 0, False), (14, 0, True), (40, 35, False)])
def test_a_live_guard_needs_clear_evidence(broken, fixed, objects):
    good, bad = CheckedOutput(20, []), CheckedOutput(20, ["lost numbers"])
    pairs = [(bad, good)] * broken + [(good, bad)] * fixed + [(good, good)] * 200
    guards = live_guards({str(n): CheckedLine(20, *pair) for n, pair in enumerate(pairs)})
    assert [guard.name for guard in guards if guard.objects] == ["lost numbers"] * objects
