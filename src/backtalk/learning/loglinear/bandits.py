"""Bandit learners, which ask for feedback on one sentence at a time (§3.1, §3.5.2), and their upper bound."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from backtalk.evidence.metrics.metric import Floats, ratio
from backtalk.learning.loglinear.method import Gradient, LinearMethod, ReferenceRaters
from backtalk.learning.loglinear.space import Candidates, Output, OutputSpace
from backtalk.settings import RerankSettings

_FOREST_SAMPLES = 8
# A sentence's baseline moves at least this share towards each new reward, so that it tracks an improving learner.
_MIN_BASELINE_RATE = 0.2


class LinearBandit(LinearMethod):
    def __init__(
        self, spaces: Sequence[OutputSpace], settings: RerankSettings, units: Floats, seed: int, raters: ReferenceRaters
    ):
        super().__init__(spaces, settings, units, seed)
        self.raters = raters
        self._means: dict[int | None, tuple[int, float]] = {}

    @abstractmethod
    def gradient(self, at: int, space: OutputSpace, weights: Floats) -> Floats:
        """Return the [C] stochastic gradient for sentence number `at`."""

    def epoch(self, weights: Floats) -> Iterator[Gradient]:
        for at in self.rng.permutation(len(self.spaces)).tolist():
            yield Gradient(self.spaces[at].columns, self.gradient(at, self.spaces[at], weights))

    def __len__(self) -> int:
        return len(self.spaces)

    @property
    def judgements(self) -> int:
        return self.raters.asked

    def rate(self, at: int, output: Output) -> float:
        return self.raters.rate(at, self.spaces[at].text(output))

    def advantage(self, at: int, reward: float) -> float:
        """Return the reward minus the mean of earlier rewards: of this sentence if that is kept, or else of all."""
        if self.settings.baseline == "none":
            return reward
        _, baseline = self._means.get(at) or self._means.get(None) or (0, reward)
        for key in (None, at) if self.settings.baseline == "sentence" else (None,):
            count, mean = self._means.get(key, (0, 0.0))
            share = max(1 / (count + 1), 0 if key is None else _MIN_BASELINE_RATE)
            self._means[key] = count + 1, mean + share * (reward - mean)
        return reward - baseline


class LinearExpectedReward(LinearBandit):
    """Expected reward (eq. 33). The gradient is (r - b) (φ(y) - E φ) for a sample y."""

    def gradient(self, at: int, space: OutputSpace, weights: Floats) -> Floats:
        gibbs = space.gibbs(space.scores(weights))
        output = gibbs.sample(self.rng)
        return self.advantage(at, self.rate(at, output)) * space.gradient(gibbs.log_prob_gradient(output))


class PairwisePreference(LinearBandit):
    """Pairwise preferences (eq. 43), between a sample under the weights and a sample under their negation.

    A lost comparison gets a negative reward. Eq. 39 gives it 0, like a tie, but then a learner that starts from wrong
    weights would hardly ever get any signal.
    """

    def gradient(self, at: int, space: OutputSpace, weights: Floats) -> Floats:
        scores = space.scores(weights)
        plus, minus = space.gibbs(scores), space.gibbs(-scores)
        first, second = plus.sample(self.rng), minus.sample(self.rng)
        lead = self.rate(at, first) - self.rate(at, second)
        reward = float(np.sign(lead)) if self.settings.preference == "binary" else lead
        return self.advantage(at, reward) * space.gradient(
            plus.log_prob_gradient(first) - minus.log_prob_gradient(second)
        )

    @property
    def judgements(self) -> int:
        return self.raters.asked // 2


class LinearCrossEntropy(LinearBandit):
    """Cross-entropy (eq. 49). The gradient for ascent is r / max(p(y), c) (φ(y) - E φ)."""

    rate_factor = 0.15

    def gradient(self, at: int, space: OutputSpace, weights: Floats) -> Floats:
        scores = space.scores(weights)
        gibbs = space.gibbs(scores)
        output = gibbs.sample(self.rng)
        probability = max(float(np.exp(scores[output].sum() - gibbs.log_total)), self.settings.min_probability)
        return self.rate(at, output) / probability * space.gradient(gibbs.log_prob_gradient(output))


class ZerothOrder(LinearBandit):
    """Zeroth-order gradient (r - b) ε / μ, for the best output under w + μ ε. ε is Gaussian, scaled by `units`."""

    def gradient(self, at: int, space: OutputSpace, weights: Floats) -> Floats:
        noise, units = self.rng.standard_normal(len(space.columns)), self.units[space.columns]
        output = space.best(space.matrix @ (weights[space.columns] + self.settings.perturbation * units * noise))
        size = self.advantage(at, self.rate(at, output)) / self.settings.perturbation
        return ratio(size * noise, units)


class FullInformation(LinearBandit):
    """The gradient of the expected reward, given the references: exact for a list, and sampled for a forest."""

    def gradient(self, at: int, space: OutputSpace, weights: Floats) -> Floats:
        gibbs = space.gibbs(space.scores(weights))
        if isinstance(space, Candidates):
            return space.gradient(gibbs.covariance(np.array([self.raters.quality(at, text) for text in space.texts])))
        outputs = [gibbs.sample(self.rng) for _ in range(_FOREST_SAMPLES)]
        rewards = np.array([self.raters.quality(at, space.text(output)) for output in outputs])
        shares = np.repeat((rewards - rewards.mean()) / (len(rewards) - 1), list(map(len, outputs)))
        return space.gradient(np.bincount(np.concatenate(outputs), shares, space.matrix.shape[0]).astype(float))


BANDITS: dict[str, type[LinearBandit]] = {
    "er": LinearExpectedReward,
    "pr": PairwisePreference,
    "ce": LinearCrossEntropy,
    "szo": ZerothOrder,
    "full": FullInformation,
}
