"""The reward estimator, and its training on people's judgements, simulated judgements and damaged translations."""

import copy
import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from backtalk.errors import BacktalkError, InputError
from backtalk.feedback.aggregation import ComparedPair, RatedTranslation
from backtalk.feedback.teachers import RewardContext
from backtalk.learning.estimators.assessment import damage_pairs
from backtalk.learning.estimators.convolutional import Convolutional
from backtalk.learning.estimators.data import Judgements
from backtalk.learning.estimators.encoder import EncoderHeads, FeatureReader
from backtalk.learning.estimators.network import EstimatorNetwork, TranslationPair
from backtalk.learning.objectives.judgements import bradley_terry_loss, inverse_frequency, regression_loss
from backtalk.models.loading import load_encoder
from backtalk.models.policy import Policy
from backtalk.progress import Progress, ProgressCallback
from backtalk.settings import RewardSettings

_WEIGHTS = "weights.safetensors"
# The factor on an estimator's learning rate when it is updated during the training of a translator.
_UPDATE_RATE = 0.1


class Estimator:
    """`policy` is version 0, which gives features and is never changed, or None if that is an outside engine.

    `revision` pins the text encoder.
    """

    def __init__(self, settings: RewardSettings, policy: Policy | None, revision: str | None):
        self.settings = settings
        self.network: EstimatorNetwork
        if settings.network == "encoder":
            reader = FeatureReader(
                policy, load_encoder(settings.encoder, revision, policy.dtype if policy else torch.float32)
            )
            self.network = EncoderHeads(reader).to(policy.device if policy else "cpu")
        elif policy is None:
            raise InputError(f"The network `{settings.network}` needs a local version 0. Use the network `encoder`.")
        else:
            self.network = Convolutional(policy, recurrent=settings.network == "bilstm-cnn").to(policy.device)
        self._inputs: dict[TranslationPair, Tensor] = {}
        self._update_optimizer = self.optimizer(_UPDATE_RATE)

    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        return self.estimate([(context.source, text) for context, text in zip(contexts, translations, strict=True)])

    def estimate(self, pairs: Sequence[TranslationPair], advance: ProgressCallback = lambda share: None) -> list[float]:
        estimates = zip(pairs, self.network.estimate(self.inputs(pairs, advance)), strict=True)
        return [0.0 if self.network.detects_damage and not text.strip() else each for (_, text), each in estimates]

    def remember(self, pairs: Sequence[TranslationPair], advance: ProgressCallback) -> None:
        """Compute and cache the inputs of pairs that will be scored again."""
        self._inputs.update(zip(pairs, self.inputs(pairs, advance), strict=True))

    def inputs(self, pairs: Sequence[TranslationPair], advance: ProgressCallback = lambda share: None) -> list[Tensor]:
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._inputs]
        read = dict(zip(new, self.network.read(new, advance), strict=True))
        return [read[pair] if pair in read else self._inputs[pair] for pair in pairs]

    def loss(self, batch: Judgements) -> Tensor:
        """Return the regression loss of the rated translations, plus the Bradley-Terry loss of the choices."""
        losses = []
        if batch.rated:
            estimate = self.network(self.inputs([(each.source, each.translation) for each in batch.rated])).sigmoid()
            reward = estimate.new_tensor([each.reward for each in batch.rated])
            weight = inverse_frequency(reward) if self.settings.inverse_frequency else None
            losses.append(regression_loss(estimate, reward, weight))
        if batch.comparisons:
            winner = self.network(self.inputs([(pair.source, pair.winner) for pair in batch.comparisons]))
            loser = self.network(self.inputs([(pair.source, pair.loser) for pair in batch.comparisons]))
            losses.append(
                bradley_terry_loss(winner, loser, winner.new_tensor([pair.share for pair in batch.comparisons]))
            )
        return torch.stack(losses).sum()

    def optimizer(self, rate_factor: float = 1.0) -> torch.optim.Optimizer:
        network = self.network
        rate = rate_factor * network.learning_rate
        return torch.optim.AdamW(network.parameters(), rate, weight_decay=network.weight_decay)

    def update(self, rated: Sequence[RatedTranslation]) -> None:
        self.network.train()
        self.loss(Judgements(list(rated))).backward()
        self._update_optimizer.step()
        self._update_optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.network.state_dict(), "optimizer": self._update_optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["weights"])
        self._update_optimizer.load_state_dict(state["optimizer"])

    def save(self, folder: Path) -> None:
        weights = {name: weight.to("cpu", copy=True) for name, weight in self.network.state_dict().items()}
        (folder / _WEIGHTS).write_bytes(save(weights))

    def load(self, folder: Path) -> None:
        try:
            self.network.load_state_dict(load((folder / _WEIGHTS).read_bytes()))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise BacktalkError(f"{folder / _WEIGHTS} is missing or damaged. Run `backtalk reward train`.") from error


_BATCH = 32
_PATIENCE = 4
_DAMAGED_LINES = 400
_DETECTOR_STEPS = 300


def train_network(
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


def _as_judgements(items: list[RatedTranslation | ComparedPair]) -> Judgements:
    return Judgements(
        [each for each in items if isinstance(each, RatedTranslation)],
        [each for each in items if isinstance(each, ComparedPair)],
    )


def _train_damage_detector(estimator: Estimator, intact: list[TranslationPair], damaged: list[TranslationPair]) -> None:
    """Train on damaged texts. People rate only real translations, so no rating says that a copy or shuffle is bad."""
    network, optimizer = estimator.network.train(), estimator.optimizer(5.0)
    sides = estimator.inputs(intact), estimator.inputs(damaged)
    for _ in range(_DETECTOR_STEPS):
        for label, inputs in zip((1.0, 0.0), sides, strict=True):
            logits = network.intact_logits([inputs[index] for index in torch.randint(len(inputs), (128,)).tolist()])
            binary_cross_entropy_with_logits(logits, torch.full_like(logits, label)).backward()
        optimizer.step()
        optimizer.zero_grad()
