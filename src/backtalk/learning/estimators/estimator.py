"""The reward estimator, which wraps a network so that it can be trained, saved and called as a reward."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from backtalk.errors import BacktalkError
from backtalk.feedback.aggregation import Rated
from backtalk.feedback.rewards import RewardContext
from backtalk.learning.estimators.convolutional import Convolutional
from backtalk.learning.estimators.data import Judgements
from backtalk.learning.estimators.encoder import EncoderHeads, FeatureReader
from backtalk.learning.estimators.network import EstimatorNetwork, Pair
from backtalk.learning.objectives.judgements import bradley_terry_loss, inverse_frequency, regression_loss
from backtalk.models.loading import load_encoder
from backtalk.models.policy import Policy
from backtalk.progress import Advance
from backtalk.settings import RewardSettings

_WEIGHTS = "weights.safetensors"
# The factor on an estimator's learning rate when it is updated during the training of a translator.
_UPDATE_RATE = 0.1


class Estimator:
    """`policy` is version 0, which gives features and is never changed. `revision` pins the text encoder."""

    def __init__(self, settings: RewardSettings, policy: Policy, revision: str | None):
        self.settings = settings
        self.network: EstimatorNetwork
        if settings.network == "encoder":
            reader = FeatureReader(policy, load_encoder(settings.encoder, revision, policy.dtype))
            self.network = EncoderHeads(reader).to(policy.device)
        else:
            self.network = Convolutional(policy, recurrent=settings.network == "bilstm-cnn").to(policy.device)
        self._inputs: dict[Pair, Tensor] = {}
        self._update_optimizer = self.optimizer(_UPDATE_RATE)

    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        return self.estimate([(context.source, text) for context, text in zip(contexts, translations, strict=True)])

    def estimate(self, pairs: Sequence[Pair], advance: Advance = lambda share: None) -> list[float]:
        estimates = zip(pairs, self.network.estimate(self.inputs(pairs, advance)), strict=True)
        return [0.0 if self.network.detects_damage and not text.strip() else each for (_, text), each in estimates]

    def remember(self, pairs: Sequence[Pair], advance: Advance) -> None:
        """Compute and cache the inputs of pairs that will be scored again."""
        self._inputs.update(zip(pairs, self.inputs(pairs, advance), strict=True))

    def inputs(self, pairs: Sequence[Pair], advance: Advance = lambda share: None) -> list[Tensor]:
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
        if batch.duels:
            winner = self.network(self.inputs([(pair.source, pair.winner) for pair in batch.duels]))
            loser = self.network(self.inputs([(pair.source, pair.loser) for pair in batch.duels]))
            losses.append(bradley_terry_loss(winner, loser, winner.new_tensor([pair.share for pair in batch.duels])))
        return torch.stack(losses).sum()

    def optimizer(self, rate_factor: float = 1.0) -> torch.optim.Optimizer:
        network = self.network
        rate = rate_factor * network.learning_rate
        return torch.optim.AdamW(network.parameters(), rate, weight_decay=network.weight_decay)

    def update(self, rated: Sequence[Rated]) -> None:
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
