"""Off-policy learners, which have only a log of ratings or choices (§4.2)."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import lsqr
from scipy.special import expit, softmax

from backtalk.evidence.metrics.metric import Floats
from backtalk.learning.loglinear.method import Gradient, LinearMethod, ReferenceRaters
from backtalk.learning.loglinear.space import Output, OutputSpace
from backtalk.settings import RerankSettings

_BATCH = 16
_RIDGE_DAMPING, _SINGLE_RATING_PENALTY = 3.0, 0.03


class LogEntry(NamedTuple):
    """An output with its reward from 0 to 1. With an `other` output, `reward` is the share of choices won."""

    sentence: int
    output: Output
    reward: float
    other: Output = ()


def simulate_log(
    spaces: Sequence[OutputSpace], weights: Floats, raters: ReferenceRaters, count: int, seed: int
) -> list[LogEntry]:
    """Return `count` rated outputs for each sentence: the best output, and samples."""
    rng, log = np.random.default_rng(seed), []
    for at, space in enumerate(spaces):
        scores = space.scores(weights)
        gibbs = space.gibbs(scores)
        outputs = [space.best(scores), *(gibbs.sample(rng) for _ in range(count - 1))]
        log += [LogEntry(at, output, raters.rate(at, space.text(output))) for output in outputs]
    return log


class LoggedMethod(LinearMethod):
    def __init__(
        self, spaces: Sequence[OutputSpace], settings: RerankSettings, units: Floats, seed: int, log: Sequence[LogEntry]
    ):
        super().__init__(spaces, settings, units, seed)
        self.log = log

    @abstractmethod
    def score_gradients(self, batch: Sequence[LogEntry], scores: Sequence[Floats]) -> list[Floats]:
        """Return the gradient of the batch's objective with respect to the row scores of each entry's sentence."""

    def epoch(self, weights: Floats) -> Iterator[Gradient]:
        for numbers in np.array_split(self.rng.permutation(len(self.log)), len(self)):
            yield self.gradient([self.log[at] for at in numbers], weights)

    def gradient(self, batch: Sequence[LogEntry], weights: Floats) -> Gradient:
        spaces = [self.spaces[entry.sentence] for entry in batch]
        score_gradients = self.score_gradients(batch, [space.scores(weights) for space in spaces])
        columns, places = np.unique(np.concatenate([space.columns for space in spaces]), return_inverse=True)
        values = np.concatenate(
            [space.gradient(gradient) for space, gradient in zip(spaces, score_gradients, strict=True)]
        )
        return Gradient(columns, np.bincount(places, values, len(columns)).astype(float))

    def __len__(self) -> int:
        return max(1, len(self.log) // _BATCH)

    @property
    def judgements(self) -> int:
        return len(self.log)


class PropensityMatching(LoggedMethod):
    """Deterministic propensity matching (eq. 69): Σ ρ r, where ρ is an output's share of the batch's probability.

    In a forest, probabilities are normalised per edge. If a sentence has several ratings, their mean is subtracted,
    because the objective would otherwise favour easy sentences.
    """

    rate_factor = 0.15

    def __init__(
        self, spaces: Sequence[OutputSpace], settings: RerankSettings, units: Floats, seed: int, log: Sequence[LogEntry]
    ):
        rewards, sentences = np.array([entry.reward for entry in log]), np.array([entry.sentence for entry in log])
        counts = np.bincount(sentences)[sentences]
        mean = np.where(counts > 1, np.bincount(sentences, rewards)[sentences] / counts, rewards.mean())
        centred = [entry._replace(reward=reward) for entry, reward in zip(log, rewards - mean, strict=True)]
        super().__init__(spaces, settings, units, seed, centred)
        # A sentence's only rating says more about the sentence than about its candidates, so it calls for a penalty.
        self.regularisation = _SINGLE_RATING_PENALTY * float(np.mean(counts == 1))

    def score_gradients(self, batch: Sequence[LogEntry], scores: Sequence[Floats]) -> list[Floats]:
        gibbs = [self.spaces[entry.sentence].gibbs(rows) for entry, rows in zip(batch, scores, strict=True)]
        sizes = np.array([len(entry.output) for entry in batch])
        logp = [rows[entry.output].sum() - g.log_total for entry, rows, g in zip(batch, scores, gibbs, strict=True)]
        shares, rewards = softmax(logp / sizes), np.array([entry.reward for entry in batch])
        factors = shares * (rewards - shares @ rewards) / sizes
        return [
            factor * g.log_prob_gradient(entry.output) for factor, g, entry in zip(factors, gibbs, batch, strict=True)
        ]


class LinearDoublyControlled(PropensityMatching):
    """Doubly controlled estimation (eq. 71): DPM on an estimator's residuals, plus the exact expected estimate.

    The estimator is a ridge regression on an output's features, centred on the rated outputs of the same sentence.
    """

    rate_factor = 1.0

    def __init__(
        self, spaces: Sequence[OutputSpace], settings: RerankSettings, units: Floats, seed: int, log: Sequence[LogEntry]
    ):
        super().__init__(spaces, settings, units, seed, sorted(log, key=lambda entry: entry.sentence))
        rows, alone = [], []
        for at, entries in groupby(self.log, key=lambda entry: entry.sentence):
            space, size = spaces[at], spaces[at].matrix.shape[0]
            counts = [np.bincount(entry.output, minlength=size) for entry in entries]
            mean = np.mean(counts, axis=0) if len(counts) > 1 else 0.0
            alone += [[float(len(counts) == 1)]] * len(counts)
            differences = (space.gradient(each - mean) * units[space.columns] for each in counts)
            rows += [(space.columns[each != 0], each[each != 0]) for each in differences]
        columns, values = map(np.concatenate, zip(*rows, strict=True))
        design = csr_array(
            (values, columns, np.cumsum([0, *(len(indices) for indices, _ in rows)])), (len(rows), len(units))
        )
        rewards = np.array([entry.reward for entry in self.log])
        # The last column is the intercept for sentences with one rating. It is large so that it is hardly damped.
        design = hstack([design, 100 * csr_array(alone)])
        fitted = lsqr(design, rewards, damp=_RIDGE_DAMPING)[0]
        self.estimator: Floats = fitted[:-1] * units
        self.log = [
            entry._replace(reward=residual) for entry, residual in zip(self.log, rewards - design @ fitted, strict=True)
        ]

    def score_gradients(self, batch: Sequence[LogEntry], scores: Sequence[Floats]) -> list[Floats]:
        spaces = [self.spaces[entry.sentence] for entry in batch]
        return [
            gradient + space.gibbs(rows).covariance(space.scores(self.estimator)) / len(batch)
            for gradient, space, rows in zip(super().score_gradients(batch, scores), spaces, scores, strict=True)
        ]


class LoggedChoices(LoggedMethod):
    """Logistic regression on choices: the likelihood of each choice under eq. 42, given its two outputs."""

    def score_gradients(self, batch: Sequence[LogEntry], scores: Sequence[Floats]) -> list[Floats]:
        score_gradients = []
        for entry, rows in zip(batch, scores, strict=True):
            difference = np.bincount(entry.output, minlength=len(rows)) - np.bincount(entry.other, minlength=len(rows))
            score_gradients.append((entry.reward - expit(rows @ difference)) * difference / len(batch))
        return score_gradients


FROM_RATINGS: dict[str, type[LoggedMethod]] = {"dpm": PropensityMatching, "dc": LinearDoublyControlled}
