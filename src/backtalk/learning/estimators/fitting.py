"""Fitting an estimator to people's judgements, with simulated ones mixed in, and to damaged translations."""

import copy
import math
import random

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from backtalk.feedback.aggregation import ComparedPair, Rated
from backtalk.learning.estimators.assessment import damage
from backtalk.learning.estimators.data import Judgements
from backtalk.learning.estimators.estimator import Estimator
from backtalk.learning.estimators.network import Pair
from backtalk.progress import Progress

_BATCH = 32
_PATIENCE = 4
_DAMAGED_LINES = 400
_SOUNDNESS_STEPS = 300


def fit(
    estimator: Estimator, data: Judgements, stop: Judgements, aux: Judgements, seed: int, progress: Progress
) -> int:
    """Leave the network at the epoch with the least loss on `stop`, and return that epoch's number."""
    network, settings, rng = estimator.network, estimator.settings, random.Random(seed)
    liked = rng.sample(data.liked, min(len(data.liked), _DAMAGED_LINES)) if network.checks_soundness else []
    damaged = [pair for changed in damage(liked, seed).values() for _, pair in changed]
    with progress.task("Reading the translations") as advance:
        estimator.remember([*data.pairs, *stop.pairs, *aux.pairs, *damaged], advance)
    network.calibrate(estimator.inputs([*data.pairs, *damaged]))
    if liked and damaged:
        _fit_soundness(estimator, data.liked, damaged)
    optimizer, simulated = estimator.optimizer(), aux.items
    least, best_epoch, best = math.inf, 0, copy.deepcopy(network.state_dict())
    with progress.task(f"Fitting the estimator to {len(data):,} judgements") as advance:
        for epoch in range(1, settings.epochs + 1):
            network.train()
            waiting = rng.sample(data.items, len(data))
            while waiting:
                if simulated and rng.random() < settings.p_aux:
                    batch = rng.sample(simulated, min(_BATCH, len(simulated)))
                else:
                    batch, waiting = waiting[:_BATCH], waiting[_BATCH:]
                estimator.loss(_sorted(batch)).backward()
                optimizer.step()
                optimizer.zero_grad()
            network.eval()
            with torch.no_grad():
                loss = estimator.loss(stop).item() if stop else -epoch
            if loss < least:
                least, best_epoch, best = loss, epoch, copy.deepcopy(network.state_dict())
            advance(epoch / settings.epochs)
            if epoch - best_epoch >= _PATIENCE:
                break
    network.load_state_dict(best)
    network.eval().weigh_damage(estimator.inputs(data.pairs))
    return best_epoch


def _sorted(items: list[Rated | ComparedPair]) -> Judgements:
    return Judgements(
        [each for each in items if isinstance(each, Rated)], [each for each in items if isinstance(each, ComparedPair)]
    )


def _fit_soundness(estimator: Estimator, sound: list[Pair], damaged: list[Pair]) -> None:
    """People rate real translations only, so nothing in their ratings says that a copy or a shuffle is bad."""
    network, optimizer = estimator.network.train(), estimator.optimizer(5.0)
    sides = estimator.inputs(sound), estimator.inputs(damaged)
    for _ in range(_SOUNDNESS_STEPS):
        for label, inputs in zip((1.0, 0.0), sides, strict=True):
            logits = network.soundness([inputs[index] for index in torch.randint(len(inputs), (128,)).tolist()])
            binary_cross_entropy_with_logits(logits, torch.full_like(logits, label)).backward()
        optimizer.step()
        optimizer.zero_grad()
