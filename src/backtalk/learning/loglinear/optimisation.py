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
from backtalk.progress import ProgressCallback
from backtalk.results.online import Convergence
from backtalk.settings import RerankSettings


class Sgd:
    """Plain gradient ascent. `default_rate` suits gradients scaled by the features' units, and rewards from 0 to 1."""

    default_rate = 0.1

    def __init__(self, size: int):
        self._first, self._second, self._steps = np.zeros(size), np.zeros(size), 0

    def direction(self, columns: Ints, gradient: Floats) -> Floats:
        """Return the step at a learning rate of 1."""
        return gradient


class Adam(Sgd):
    default_rate = 0.02
    # Much larger than usual, so that an unlikely rule with a tiny gradient does not get a full step.
    _EPSILON = 1e-2

    def direction(self, columns: Ints, gradient: Floats) -> Floats:
        self._steps += 1
        self._first[columns] = first = 0.9 * self._first[columns] + 0.1 * gradient
        self._second[columns] = second = 0.999 * self._second[columns] + 0.001 * gradient**2
        step: Floats = first / (1 - 0.9**self._steps) / (np.sqrt(second / (1 - 0.999**self._steps)) + self._EPSILON)
        return step


class Adadelta(Sgd):
    default_rate = 1.0
    _DECAY, _EPSILON = 0.95, 1e-5

    def direction(self, columns: Ints, gradient: Floats) -> Floats:
        self._second[columns] = second = self._DECAY * self._second[columns] + (1 - self._DECAY) * gradient**2
        step: Floats = gradient * np.sqrt((self._first[columns] + self._EPSILON) / (second + self._EPSILON))
        self._first[columns] = self._DECAY * self._first[columns] + (1 - self._DECAY) * step**2
        return step


OPTIMISERS = {"sgd": Sgd, "adam": Adam, "adadelta": Adadelta}


_ROUNDS, _PATIENCE = 30, 10
_SNAPSHOTS, _HASHED_SIZE = 200, 4096


class _ShardResult(NamedTuple):
    """Each of the `snapshots` has a gradient times the learning rate, and the weights at that update."""

    weights: Floats
    judgements: int
    snapshots: list[tuple[Floats, Floats]]


class _ShardTrainer:
    """Runs the method and the optimiser of one shard. Steps are scaled by the features' units."""

    def __init__(self, method: LinearMethod, start: Floats, rate: float, epochs: int):
        self._method, self._start, self._rate, self._steps = method, start, rate, 0
        self._every, self._total = max(1, epochs * len(method) // _SNAPSHOTS), epochs * len(method)
        self._optimiser = OPTIMISERS[method.settings.optimiser](len(method.units))
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], len(method.units))

    @np.errstate(over="raise", invalid="raise")
    def train(self, weights: Floats, epochs: int) -> _ShardResult:
        weights, units, snapshots = weights.copy(), self._method.units, []
        decay = self._method.settings.regularisation
        decay = self._method.regularisation if decay is None else decay
        for _ in range(epochs):
            for columns, values in self._method.epoch(weights):
                scale = units[columns]
                gradient = values * scale - (
                    decay * ratio(weights[columns] - self._start[columns], scale) if decay else 0
                )
                self._steps += 1
                if (self._total - self._steps) % self._every == 0:
                    hashed_weights = self._hash(np.arange(len(units)), ratio(weights, units))
                    snapshots.append((self._hash(columns, self._rate * gradient), hashed_weights))
                weights[columns] += self._rate * scale * self._optimiser.direction(columns, gradient)
        return _ShardResult(weights, self._method.judgements, snapshots)

    def _hash(self, columns: Ints, values: Floats) -> Floats:
        """Hash a vector into 4,096 dimensions. Distances are exact up to that size, and within about 2% beyond."""
        return np.bincount(columns % _HASHED_SIZE, values * self._signs[columns], _HASHED_SIZE).astype(float)


_worker_trainer: list[_ShardTrainer] = []


def _start_worker(trainer: _ShardTrainer) -> None:
    _worker_trainer.append(trainer)


def _train_in_worker(weights: Floats, epochs: int) -> _ShardResult:
    return _worker_trainer[0].train(weights, epochs)


@contextmanager
def _shard_processes(trainers: Sequence[_ShardTrainer]) -> Iterator[Callable[[Floats, int], list[_ShardResult]]]:
    """Yield a function that trains all shards. Each further shard stays in its process, so only weights are sent."""
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, None, _start_worker, (each,))) for each in trainers[1:]]

        def train(weights: Floats, epochs: int) -> list[_ShardResult]:
            others = [pool.submit(_train_in_worker, weights, epochs) for pool in pools]
            return [trainers[0].train(weights, epochs), *(each.result() for each in others)]

        yield train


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
    advance: ProgressCallback,
) -> TuningOutcome:
    """Return the running average of the weights: at the last round or, given `evaluate`, the best round or start."""
    weights = average = chosen = start
    best, chosen_epoch, done, waited, snapshots = evaluate(start) if evaluate else 0.0, 0, 0, 0, []
    with _shard_processes([_ShardTrainer(method, start, rate, epochs) for method in shards]) as train:
        for round_number, round_epochs in enumerate(np.array_split(range(epochs), min(epochs, _ROUNDS)), 1):
            try:
                results = train(weights, len(round_epochs))
            except FloatingPointError:
                raise BacktalkError(f"The weights grew without bound. Lower `learning_rate` (now {rate:g}).") from None
            weights = mix(np.stack([each.weights for each in results]), dense, settings.top_features)
            # Averaging removes the noise of single rewards from the weights. Later rounds get more weight.
            average = mix((average + 3 / (round_number + 2) * (weights - average))[None], dense, settings.top_features)
            done, waited = done + len(round_epochs), waited + 1
            snapshots += results[0].snapshots
            advance(done / epochs)
            if (score := evaluate(average) if evaluate else round_number) > best:
                best, chosen, chosen_epoch, waited = score, average, done, 0
            elif waited == _PATIENCE:
                break
    size, judgements = sum(map(len, shards)), sum(each.judgements for each in results)
    convergence = estimate_convergence([each[0] for each in snapshots], [each[1] for each in snapshots], seed=0)
    return TuningOutcome(chosen, judgements, done * size, chosen_epoch * size, convergence)
