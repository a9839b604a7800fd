"""A network as a reward."""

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
# While a translator trains on it, an estimator learns at this share of its usual rate.
_UPDATE_RATE = 0.1


class Estimator:
    """`policy` is version 0, which is only read from. `revision` pins the encoder."""

    def __init__(self, settings: RewardSettings, policy: Policy, revision: str | None):
        self.settings = settings
        self.network: EstimatorNetwork
        if settings.network == "encoder":
            reader = FeatureReader(policy, load_encoder(settings.encoder, revision, policy.dtype))
            self.network = EncoderHeads(reader).to(policy.device)
        else:
            self.network = Convolutional(policy, recurrent=settings.network == "bilstm-cnn").to(policy.device)
        self._inputs: dict[Pair, Tensor] = {}
        self._updates = self.optimizer(_UPDATE_RATE)

    def __call__(self, goals: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        return self.estimate([(goal.source, text) for goal, text in zip(goals, translations, strict=True)])

    def estimate(self, pairs: Sequence[Pair], advance: Advance = lambda share: None) -> list[float]:
        estimates = zip(pairs, self.network.estimate(self.inputs(pairs, advance)), strict=True)
        return [0.0 if self.network.checks_soundness and not text.strip() else each for (_, text), each in estimates]

    def remember(self, pairs: Sequence[Pair], advance: Advance) -> None:
        """Read pairs that will be asked about again."""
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
            winner = self.network(self.inputs([(duel.source, duel.winner) for duel in batch.duels]))
            loser = self.network(self.inputs([(duel.source, duel.loser) for duel in batch.duels]))
            losses.append(bradley_terry_loss(winner, loser, winner.new_tensor([duel.share for duel in batch.duels])))
        return torch.stack(losses).sum()

    def optimizer(self, share_of_rate: float = 1.0) -> torch.optim.Optimizer:
        network = self.network
        rate = share_of_rate * network.learning_rate
        return torch.optim.AdamW(network.parameters(), rate, weight_decay=network.weight_decay)

    def update(self, rated: Sequence[Rated]) -> None:
        self.network.train()
        self.loss(Judgements(list(rated))).backward()
        self._updates.step()
        self._updates.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.network.state_dict(), "optimizer": self._updates.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["weights"])
        self._updates.load_state_dict(state["optimizer"])

    def save(self, folder: Path) -> None:
        weights = {name: weight.to("cpu", copy=True) for name, weight in self.network.state_dict().items()}
        (folder / _WEIGHTS).write_bytes(save(weights))

    def load(self, folder: Path) -> None:
        try:
            self.network.load_state_dict(load((folder / _WEIGHTS).read_bytes()))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise BacktalkError(f"{folder / _WEIGHTS} is missing or damaged. Run `backtalk reward train`.") from error
