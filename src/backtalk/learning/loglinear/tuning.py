"""Tuning weights on feedback, with features scaled so that one learning rate suits them all."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from backtalk.errors import InputError
from backtalk.evidence.metrics.metric import Floats, ratio
from backtalk.learning.loglinear.bandits import BANDITS
from backtalk.learning.loglinear.forest import Forest
from backtalk.learning.loglinear.logged import FROM_RATINGS, LogEntry, LoggedChoices, simulate_log
from backtalk.learning.loglinear.method import LinearMethod, ReferenceRaters
from backtalk.learning.loglinear.optimisation import OPTIMISERS, TuningOutcome, ascend
from backtalk.learning.loglinear.space import FeatureIndex, OutputSpace
from backtalk.progress import ProgressCallback
from backtalk.settings import RaterSettings, RerankSettings

_SPREAD_SAMPLE = 40
# A standard deviation below this share of the largest score is only rounding error.
_NO_SPREAD = 1e-7


def find_dense(spaces: Sequence[OutputSpace], features: FeatureIndex) -> NDArray[np.bool_]:
    """Return which features are dense: those that occur in at least half the sentences and are not indicators."""
    counts = np.bincount(np.concatenate([space.columns for space in spaces]), minlength=len(features))
    common = zip(features.numbers, (2 * counts >= len(spaces)).tolist(), strict=True)
    return np.array([often and ":" not in name for name, often in common], dtype=bool)


class ScoreSpread:
    """Measures a score's standard deviation among a sentence's outputs, as if all were equally likely."""

    def __init__(self, spaces: Sequence[OutputSpace]):
        sample = spaces[:: max(1, len(spaces) // _SPREAD_SAMPLE)]
        self._uniform = [(space, space.gibbs(np.zeros(space.matrix.shape[0]))) for space in sample]
        self.log_outputs = float(np.mean([gibbs.log_total for _, gibbs in self._uniform]))

    def __call__(self, weights: Floats) -> float:
        variances = []
        for space, gibbs in self._uniform:
            scores = space.scores(weights)
            variance = float(gibbs.covariance(scores) @ scores)
            variances.append(variance if variance > (_NO_SPREAD * abs(scores).max()) ** 2 else 0.0)
        return float(np.mean(variances) ** 0.5)


def find_units(
    spaces: Sequence[OutputSpace], dense: NDArray[np.bool_], spread: ScoreSpread, sparse_unit: float
) -> Floats:
    """Return each weight's unit: the inverse of a dense feature's spread, or of a sparse feature's mean size."""
    sums, counts = np.zeros(len(dense)), np.zeros(len(dense))
    for space in spaces:
        sizes = abs(csr_array(space.matrix))
        sums[space.columns] += sizes.sum(axis=0)
        counts[space.columns] += (sizes > 0).sum(axis=0)
    units = ratio(counts, sums) * sparse_unit
    for number in dense.nonzero()[0]:
        if deviation := spread((np.arange(len(dense)) == number).astype(float)):
            units[number] = 1 / deviation
    return units


METHODS = (*BANDITS, *FROM_RATINGS)
# The default number of judgements in a run: on lists, and on forests.
_JUDGEMENTS = 20_000, 8_000
# The step size of a sparse feature, relative to that of a dense feature.
_SPARSE_UNIT = 0.3


@dataclass(frozen=True)
class TuningFeedback:
    """A `log` of feedback or, without one, the `references` and `habits` with which raters are simulated."""

    references: Sequence[Sequence[str]]
    habits: RaterSettings
    log: Sequence[LogEntry] | None = None


def tune(
    name: str,
    spaces: Sequence[OutputSpace],
    feedback: TuningFeedback,
    start: Floats,
    dense: NDArray[np.bool_],
    settings: RerankSettings,
    seed: int,
    evaluate: Callable[[Floats], float] | None = None,
    advance: ProgressCallback = lambda share: None,
) -> TuningOutcome:
    """Tune the weights with the method `name`.

    Only the direction of `start` matters to a decoder, so `start` is scaled until samples differ. Among n outputs, the
    best few take nearly all the probability once the scores' standard deviation exceeds √(2 log n).
    """
    spread = ScoreSpread(spaces)
    if all(space.gibbs(np.zeros(space.matrix.shape[0])).log_total == 0 for space in spaces):
        raise InputError("Each sentence has only one candidate, so there is nothing to choose between.")
    start = start * (settings.sharpness or math.sqrt(spread.log_outputs)) / (spread(start) or 1.0)
    units, count = find_units(spaces, dense, spread, _SPARSE_UNIT), settings.shards

    def shard(number: int) -> LinearMethod:
        subset, shard_seed = spaces[number::count], seed + number
        if feedback.log is not None:
            log = [e._replace(sentence=e.sentence // count) for e in feedback.log if e.sentence % count == number]
            subset = subset if log else []
        if not subset:
            raise InputError(f"There are too few sentences with feedback for {count} shards. Lower `shards`.")
        if feedback.log is None:
            raters = ReferenceRaters(feedback.references[number::count], feedback.habits, settings, shard_seed)
            if name in BANDITS:
                return BANDITS[name](subset, settings, units, shard_seed, raters)
            log = simulate_log(subset, start, raters, settings.logged, shard_seed)
        return FROM_RATINGS.get(name, LoggedChoices)(subset, settings, units, shard_seed, log)

    shards = list(map(shard, range(count)))
    rate = settings.learning_rate or OPTIMISERS[settings.optimiser].default_rate * shards[0].rate_factor
    seen = len(spaces) if name in BANDITS and feedback.log is None else sum(each.judgements for each in shards)
    epochs = settings.epochs or max(3, min(300, math.ceil(_JUDGEMENTS[isinstance(spaces[0], Forest)] / seen)))
    return ascend(shards, start, dense, settings, rate, epochs, evaluate, advance)
