"""Gradient ascent with SGD, Adam or Adadelta: in one process, or on shards whose weights are mixed after each round."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtalk.errors import BacktalkError
from backtalk.evidence.metrics.convergence import estimate_convergence
from backtalk.evidence.metrics.metric import Floats, ratio
from backtalk.learning.loglinear.method import LinearMethod
from backtalk.learning.loglinear.space import Ints
from backtalk.progress import Advance
from backtalk.results.online import Convergence
from backtalk.settings import RerankSettings


class Sgd:
    """`usual_rate` suits gradients in the features' units, and rewards from 0 to 1."""

    usual_rate = 0.1

    def __init__(self, size: int):
        self._first, self._second, self._steps = np.zeros(size), np.zeros(size), 0

    def direction(self, columns: Ints, gradient: Floats) -> Floats:
        """Return the step at a learning rate of 1."""
        return gradient


class Adam(Sgd):
    usual_rate = 0.02
    # Far above the usual, so that a rule that was hardly likely does not get a full step for its tiny gradient.
    _EPSILON = 1e-2

    def direction(self, columns: Ints, gradient: Floats) -> Floats:
        self._steps += 1
        self._first[columns] = first = 0.9 * self._first[columns] + 0.1 * gradient
        self._second[columns] = second = 0.999 * self._second[columns] + 0.001 * gradient**2
        step: Floats = first / (1 - 0.9**self._steps) / (np.sqrt(second / (1 - 0.999**self._steps)) + self._EPSILON)
        return step


class Adadelta(Sgd):
    usual_rate = 1.0
    _KEPT, _EPSILON = 0.95, 1e-5

    def direction(self, columns: Ints, gradient: Floats) -> Floats:
        self._second[columns] = second = self._KEPT * self._second[columns] + (1 - self._KEPT) * gradient**2
        step: Floats = gradient * np.sqrt((self._first[columns] + self._EPSILON) / (second + self._EPSILON))
        self._first[columns] = self._KEPT * self._first[columns] + (1 - self._KEPT) * step**2
        return step


OPTIMISERS = {"sgd": Sgd, "adam": Adam, "adadelta": Adadelta}


_ROUNDS, _PATIENCE = 30, 10
_SNAPSHOTS, _FOLDED = 200, 4096


class _ShardResult(NamedTuple):
    """`snapshots` pair some updates' gradients, times the learning rate, with their weights."""

    weights: Floats
    judgements: int
    snapshots: list[tuple[Floats, Floats]]


class _Climber:
    """One shard's method and optimiser. Steps are taken in the features' units."""

    def __init__(self, method: LinearMethod, start: Floats, rate: float, epochs: int):
        self._method, self._start, self._rate, self._steps = method, start, rate, 0
        self._every, self._total = max(1, epochs * len(method) // _SNAPSHOTS), epochs * len(method)
        self._optimiser = OPTIMISERS[method.settings.optimiser](len(method.units))
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], len(method.units))

    @np.errstate(over="raise", invalid="raise")
    def climb(self, weights: Floats, epochs: int) -> _ShardResult:
        weights, units, snapshots = weights.copy(), self._method.units, []
        decay = self._method.settings.regularisation
        decay = self._method.regularisation if decay is None else decay
        for _ in range(epochs):
            for columns, values in self._method.epoch(weights):
                own = units[columns]
                gradient = values * own - (decay * ratio(weights[columns] - self._start[columns], own) if decay else 0)
                self._steps += 1
                if (self._total - self._steps) % self._every == 0:
                    whole = self._fold(np.arange(len(units)), ratio(weights, units))
                    snapshots.append((self._fold(columns, self._rate * gradient), whole))
                weights[columns] += self._rate * own * self._optimiser.direction(columns, gradient)
        return _ShardResult(weights, self._method.judgements, snapshots)

    def _fold(self, columns: Ints, values: Floats) -> Floats:
        """Distances survive this, exactly up to 4,096 features and to about 2% beyond."""
        return np.bincount(columns % _FOLDED, values * self._signs[columns], _FOLDED).astype(float)


_resident: list[_Climber] = []


def _settle(climber: _Climber) -> None:
    _resident.append(climber)


def _climb(weights: Floats, epochs: int) -> _ShardResult:
    return _resident[0].climb(weights, epochs)


@contextmanager
def _climbing(climbers: Sequence[_Climber]) -> Iterator[Callable[[Floats, int], list[_ShardResult]]]:
    """Each further shard stays in a process of its own, so that only weights travel."""
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, None, _settle, (each,))) for each in climbers[1:]]

        def climb(weights: Floats, epochs: int) -> list[_ShardResult]:
            others = [pool.submit(_climb, weights, epochs) for pool in pools]
            return [climbers[0].climb(weights, epochs), *(each.result() for each in others)]

        yield climb


def mix(shards: Floats, dense: NDArray[np.bool_], top: int) -> Floats:
    """Average [Z, D] weights, and keep the `top` sparse features by their norm over Z (Simianer et al., 2012)."""
    norms = np.where(dense, -1, np.linalg.norm(shards, axis=0))
    kept = dense.copy()
    kept[np.argsort(-norms, kind="stable")[:top]] = True
    return np.where(kept, shards.mean(axis=0), 0.0)


@dataclass(frozen=True)
class TuningOutcome:
    weights: Floats
    judgements: int
    updates: int
    chosen_update: int
    convergence: Convergence | None


def ascend(
    shards: Sequence[LinearMethod],
    start: Floats,
    dense: NDArray[np.bool_],
    settings: RerankSettings,
    rate: float,
    epochs: int,
    evaluate: Callable[[Floats], float] | None,
    advance: Advance,
) -> TuningOutcome:
    """Return the running average of the rounds' weights: the last or, by `evaluate`, the best or the start."""
    weights = average = chosen = start
    best, chosen_epoch, done, waited, snapshots = evaluate(start) if evaluate else 0.0, 0, 0, 0, []
    with _climbing([_Climber(method, start, rate, epochs) for method in shards]) as climb:
        for turn, own in enumerate(np.array_split(range(epochs), min(epochs, _ROUNDS)), 1):
            try:
                reports = climb(weights, len(own))
            except FloatingPointError:
                raise BacktalkError(f"The weights grew without bound. Lower `learning_rate` (now {rate:g}).") from None
            weights = mix(np.stack([each.weights for each in reports]), dense, settings.top_features)
            # Later rounds count more. An average takes the noise of single rewards out of the weights.
            average = mix((average + 3 / (turn + 2) * (weights - average))[None], dense, settings.top_features)
            done, waited = done + len(own), waited + 1
            snapshots += reports[0].snapshots
            advance(done / epochs)
            if (score := evaluate(average) if evaluate else turn) > best:
                best, chosen, chosen_epoch, waited = score, average, done, 0
            elif waited == _PATIENCE:
                break
    size, judgements = sum(map(len, shards)), sum(each.judgements for each in reports)
    convergence = estimate_convergence([each[0] for each in snapshots], [each[1] for each in snapshots], seed=0)
    return TuningOutcome(chosen, judgements, done * size, chosen_epoch * size, convergence)
