"""Training an estimator on people's judgements, on simulated judgements, and on damaged translations."""

import copy
import math
import random

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from backtalk.feedback.aggregation import ComparedPair, Rated
from backtalk.learning.estimators.assessment import damage_pairs
from backtalk.learning.estimators.data import Judgements
from backtalk.learning.estimators.estimator import Estimator
from backtalk.learning.estimators.network import Pair
from backtalk.progress import Progress

_BATCH = 32
_PATIENCE = 4
_DAMAGED_LINES = 400
_DETECTOR_STEPS = 300


def fit(
    estimator: Estimator, data: Judgements, validation: Judgements, aux: Judgements, seed: int, progress: Progress
) -> int:
    """Train the network, keep the epoch with the lowest validation loss, and return that epoch's number.

    A batch is drawn from the simulated judgements `aux` with probability `p_aux`.
    """
    network, settings, rng = estimator.network, estimator.settings, random.Random(seed)
    liked = rng.sample(data.liked, min(len(data.liked), _DAMAGED_LINES)) if network.detects_damage else []
    damaged = [pair for changed in damage_pairs(liked, seed).values() for _, pair in changed]
    with progress.task("Reading the translations") as advance:
        estimator.remember([*data.pairs, *validation.pairs, *aux.pairs, *damaged], advance)
    network.calibrate(estimator.inputs([*data.pairs, *damaged]))
    if liked and damaged:
        _train_damage_detector(estimator, data.liked, damaged)
    optimizer, simulated = estimator.optimizer(), aux.items
    best_loss, best_epoch, best = math.inf, 0, copy.deepcopy(network.state_dict())
    with progress.task(f"Fitting the estimator to {len(data):,} judgements") as advance:
        for epoch in range(1, settings.epochs + 1):
            network.train()
            remaining = rng.sample(data.items, len(data))
            while remaining:
                if simulated and rng.random() < settings.p_aux:
                    batch = rng.sample(simulated, min(_BATCH, len(simulated)))
                else:
                    batch, remaining = remaining[:_BATCH], remaining[_BATCH:]
                estimator.loss(_as_judgements(batch)).backward()
                optimizer.step()
                optimizer.zero_grad()
            network.eval()
            with torch.no_grad():
                loss = estimator.loss(validation).item() if validation else -epoch
            if loss < best_loss:
                best_loss, best_epoch, best = loss, epoch, copy.deepcopy(network.state_dict())
            advance(epoch / settings.epochs)
            if epoch - best_epoch >= _PATIENCE:
                break
    network.load_state_dict(best)
    network.eval().calibrate_damage(estimator.inputs(data.pairs))
    return best_epoch


def _as_judgements(items: list[Rated | ComparedPair]) -> Judgements:
    return Judgements(
        [each for each in items if isinstance(each, Rated)], [each for each in items if isinstance(each, ComparedPair)]
    )


def _train_damage_detector(estimator: Estimator, intact: list[Pair], damaged: list[Pair]) -> None:
    """Train on damaged texts. People rate only real translations, so no rating says that a copy or shuffle is bad."""
    network, optimizer = estimator.network.train(), estimator.optimizer(5.0)
    sides = estimator.inputs(intact), estimator.inputs(damaged)
    for _ in range(_DETECTOR_STEPS):
        for label, inputs in zip((1.0, 0.0), sides, strict=True):
            logits = network.intact_logits([inputs[index] for index in torch.randint(len(inputs), (128,)).tolist()])
            binary_cross_entropy_with_logits(logits, torch.full_like(logits, label)).backward()
        optimizer.step()
        optimizer.zero_grad()
