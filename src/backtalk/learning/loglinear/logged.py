"""The learners that ask nobody, and have only a log of ratings or of choices (Kreutzer, 2020, §4.2)."""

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
from backtalk.learning.loglinear.space import Output, Space
from backtalk.settings import RerankSettings

_BATCH = 16
_DAMPING, _CAUTION = 3.0, 0.03


class LogEntry(NamedTuple):
    """An output's reward from 0 to 1; or with an `other`, the share of the choices between the two that it won."""

    sentence: int
    output: Output
    reward: float
    other: Output = ()


def simulate_log(
    spaces: Sequence[Space], weights: Floats, raters: ReferenceRaters, count: int, seed: int
) -> list[LogEntry]:
    """Have each sentence's best output rated, and as many samples more as make `count`."""
    rng, log = np.random.default_rng(seed), []
    for at, space in enumerate(spaces):
        scores = space.scores(weights)
        gibbs = space.gibbs(scores)
        outputs = [space.best(scores), *(gibbs.sample(rng) for _ in range(count - 1))]
        log += [LogEntry(at, output, raters.rate(at, space.text(output))) for output in outputs]
    return log


class LoggedMethod(LinearMethod):
    def __init__(
        self, spaces: Sequence[Space], settings: RerankSettings, units: Floats, seed: int, log: Sequence[LogEntry]
    ):
        super().__init__(spaces, settings, units, seed)
        self.log = log

    @abstractmethod
    def slopes(self, batch: Sequence[LogEntry], scores: Sequence[Floats]) -> list[Floats]:
        """Return the gradient of the batch's objective by the scores of each entry's sentence."""

    def epoch(self, weights: Floats) -> Iterator[Gradient]:
        for numbers in np.array_split(self.rng.permutation(len(self.log)), len(self)):
            yield self.gradient([self.log[at] for at in numbers], weights)

    def gradient(self, batch: Sequence[LogEntry], weights: Floats) -> Gradient:
        spaces = [self.spaces[entry.sentence] for entry in batch]
        slopes = self.slopes(batch, [space.scores(weights) for space in spaces])
        columns, places = np.unique(np.concatenate([space.columns for space in spaces]), return_inverse=True)
        values = np.concatenate([space.gradient(slope) for space, slope in zip(spaces, slopes, strict=True)])
        return Gradient(columns, np.bincount(places, values, len(columns)).astype(float))

    def __len__(self) -> int:
        return max(1, len(self.log) // _BATCH)

    @property
    def judgements(self) -> int:
        return len(self.log)


class PropensityMatching(LoggedMethod):
    """Eq. 69: Σ ρ r, where ρ is each output's share of the batch's probability. On a forest that is per edge.

    A sentence's several ratings are held against their mean, or the objective would favour easy sentences.
    """

    rate_factor = 0.15

    def __init__(
        self, spaces: Sequence[Space], settings: RerankSettings, units: Floats, seed: int, log: Sequence[LogEntry]
    ):
        rewards, sentences = np.array([entry.reward for entry in log]), np.array([entry.sentence for entry in log])
        counts = np.bincount(sentences)[sentences]
        usual = np.where(counts > 1, np.bincount(sentences, rewards)[sentences] / counts, rewards.mean())
        centred = [entry._replace(reward=reward) for entry, reward in zip(log, rewards - usual, strict=True)]
        super().__init__(spaces, settings, units, seed, centred)
        # A sentence's only rating says more about the sentence than about the choice among its candidates.
        self.regularisation = _CAUTION * float(np.mean(counts == 1))

    def slopes(self, batch: Sequence[LogEntry], scores: Sequence[Floats]) -> list[Floats]:
        gibbs = [self.spaces[entry.sentence].gibbs(own) for entry, own in zip(batch, scores, strict=True)]
        sizes = np.array([len(entry.output) for entry in batch])
        logp = [own[entry.output].sum() - g.log_total for entry, own, g in zip(batch, scores, gibbs, strict=True)]
        shares, rewards = softmax(logp / sizes), np.array([entry.reward for entry in batch])
        factors = shares * (rewards - shares @ rewards) / sizes
        return [factor * g.slope(entry.output) for factor, g, entry in zip(factors, gibbs, batch, strict=True)]


class LinearDoublyControlled(PropensityMatching):
    """Eq. 71: that objective on what an estimator fails to explain, plus the exact expectation of its estimate.

    The estimator is a ridge regression on an output's features, less their mean over its sentence's ratings.
    """

    rate_factor = 1.0

    def __init__(
        self, spaces: Sequence[Space], settings: RerankSettings, units: Floats, seed: int, log: Sequence[LogEntry]
    ):
        super().__init__(spaces, settings, units, seed, sorted(log, key=lambda entry: entry.sentence))
        rows, alone = [], []
        for at, own in groupby(self.log, key=lambda entry: entry.sentence):
            space, size = spaces[at], spaces[at].matrix.shape[0]
            counts = [np.bincount(entry.output, minlength=size) for entry in own]
            usual = np.mean(counts, axis=0) if len(counts) > 1 else 0.0
            alone += [[float(len(counts) == 1)]] * len(counts)
            differences = (space.gradient(each - usual) * units[space.columns] for each in counts)
            rows += [(space.columns[each != 0], each[each != 0]) for each in differences]
        columns, values = map(np.concatenate, zip(*rows, strict=True))
        design = csr_array((values, columns, np.cumsum([0, *(len(own) for own, _ in rows)])), (len(rows), len(units)))
        rewards = np.array([entry.reward for entry in self.log])
        # The last column is the intercept for a sentence's only rating, and large so that it is hardly damped.
        design = hstack([design, 100 * csr_array(alone)])
        fitted = lsqr(design, rewards, damp=_DAMPING)[0]
        self.estimator: Floats = fitted[:-1] * units
        self.log = [
            entry._replace(reward=left) for entry, left in zip(self.log, rewards - design @ fitted, strict=True)
        ]

    def slopes(self, batch: Sequence[LogEntry], scores: Sequence[Floats]) -> list[Floats]:
        spaces = [self.spaces[entry.sentence] for entry in batch]
        return [
            slope + space.gibbs(own).covariance(space.scores(self.estimator)) / len(batch)
            for slope, space, own in zip(super().slopes(batch, scores), spaces, scores, strict=True)
        ]


class LoggedChoices(LoggedMethod):
    """The likelihood of each choice under eq. 42, given that its two outputs were shown: logistic regression."""

    def slopes(self, batch: Sequence[LogEntry], scores: Sequence[Floats]) -> list[Floats]:
        slopes = []
        for entry, own in zip(batch, scores, strict=True):
            difference = np.bincount(entry.output, minlength=len(own)) - np.bincount(entry.other, minlength=len(own))
            slopes.append((entry.reward - expit(own @ difference)) * difference / len(batch))
        return slopes


FROM_RATINGS: dict[str, type[LoggedMethod]] = {"dpm": PropensityMatching, "dc": LinearDoublyControlled}
