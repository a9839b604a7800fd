import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_expit, softmax

from backtalk.learning.loglinear.bandits import BANDITS
from backtalk.learning.loglinear.logged import LinearDoublyControlled, LogEntry, LoggedChoices, PropensityMatching
from backtalk.learning.loglinear.optimisation import mix
from backtalk.learning.loglinear.space import Candidates
from backtalk.settings import RerankSettings

FEATURES = np.array([[1.0, 0.0], [0.0, 2.0], [-1.0, 0.5]])
REWARDS, WEIGHTS = np.array([0.9, 0.6, 0.7]), np.array([0.3, -0.2])
SPACE = Candidates("012", [([0, 1], row) for row in FEATURES])
LEADS = REWARDS[:, None] - REWARDS


class Known:
    def rate(self, sentence, text):
        return REWARDS[int(text)]

    quality = rate


def p(weights):
    return softmax(FEATURES @ weights)


def gradients(name, count=6000, **settings):
    method = BANDITS[name]([SPACE], RerankSettings(**settings), np.ones(2), 0, Known())
    return np.array([method.gradient(0, SPACE, WEIGHTS) for _ in range(count)])


@pytest.mark.parametrize(
    ("name", "settings", "objective"),
    [
        *(("er", {"baseline": each}, lambda w: p(w) @ REWARDS) for each in ("none", "average", "sentence")),
        ("full", {}, lambda w: p(w) @ REWARDS),
        ("pr", {"preference": "binary"}, lambda w: p(w) @ np.sign(LEADS) @ p(-w)),
        ("pr", {"preference": "continuous"}, lambda w: p(w) @ LEADS @ p(-w)),
        ("ce", {}, lambda w: REWARDS @ np.log(p(w))),
        ("ce", {"min_probability": 1.0}, lambda w: p(w) @ REWARDS),
    ],
)
def test_the_mean_gradient_is_that_of_the_objective(name, settings, objective):
    drawn = gradients(name, **settings)
    error = abs(drawn.mean(axis=0) - approx_fprime(WEIGHTS, objective))
    assert (error <= 3.5 * drawn.std(axis=0) / len(drawn) ** 0.5 + 1e-6).all()


def test_szo_follows_the_reward_of_the_best_output_under_noise():
    noise = np.random.default_rng(1).standard_normal((400_000, 2))

    def smoothed(weights):
        return REWARDS[((weights + 0.5 * noise) @ FEATURES.T).argmax(axis=1)].mean()

    exact = [(smoothed(WEIGHTS + step) - smoothed(WEIGHTS - step)) / 0.1 for step in 0.05 * np.eye(2)]
    assert gradients("szo", perturbation=0.5).mean(axis=0) == pytest.approx(exact, abs=0.015)


def test_a_baseline_lowers_the_variance():
    assert 5 * gradients("er", 500, baseline="average").var() < gradients("er", 500, baseline="none").var()


@pytest.mark.parametrize("kind", [PropensityMatching, LinearDoublyControlled, LoggedChoices])
def test_a_logged_method_has_the_gradient_of_its_objective(kind):
    log = [LogEntry(0, [row], REWARDS[row], [2]) for row in (0, 1, 1)]
    method = kind([SPACE], RerankSettings(), np.ones(2), 0, log)
    rows, rewards = [0, 1, 1], np.array([entry.reward for entry in method.log])

    def objective(weights):
        if kind is LoggedChoices:
            leads = (FEATURES[rows] - FEATURES[2]) @ weights
            return np.mean(rewards * log_expit(leads) + (1 - rewards) * log_expit(-leads))
        direct = p(weights) @ FEATURES @ method.estimator if kind is LinearDoublyControlled else 0
        return p(weights)[rows] @ rewards / p(weights)[rows].sum() + direct

    assert method.gradient(method.log, WEIGHTS).values == pytest.approx(approx_fprime(WEIGHTS, objective), abs=1e-6)


def test_shards_are_averaged_and_only_the_strongest_sparse_features_stay():
    shards = np.array([[0.1, 3.0, 1.0, 0.0], [0.1, -2.0, 1.0, 0.5]])
    assert mix(shards, np.array([True, False, False, False]), 1).tolist() == [0.1, 0.5, 0, 0]
