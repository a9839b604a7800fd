"""The regulator of Kreutzer (2020, §7.2.1): a Siamese biLSTM encoder, and an LSTM that runs from line to line."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from backtalk.feedback.teachers import Action
from backtalk.learning.objectives.bandit import regulator_loss
from backtalk.learning.regulation.regulator import ActionOutcome, Observation, Regulator
from backtalk.models.policy import Policy
from backtalk.settings import OnlineSettings

_MAX_WIDTH = 512
_MAX_TOKENS = 128
_LEARNING_RATE = 1e-3


class _RegulatorNetwork(nn.Module):
    """A *context* is the upper LSTM's state and its last distribution over the actions, concatenated."""

    def __init__(self, embeddings: Tensor, actions: int):
        super().__init__()
        width = min(_MAX_WIDTH, embeddings.shape[1])
        # T5's embeddings are so large that they would saturate the gates.
        scaled = embeddings.detach().cpu() / embeddings.detach().std().item()
        self.embedding = nn.Embedding(*scaled.shape, sparse=True, _weight=scaled)  # type: ignore[misc]
        self.reader = nn.LSTM(embeddings.shape[1], width // 2, bidirectional=True)
        self.cell = nn.LSTMCell(4 * self.reader.hidden_size + actions, width // 2)
        self.head = nn.Linear(width // 2, actions)
        self.sizes = [width // 2, width // 2, actions]

    def encode(self, observations: Sequence[Observation]) -> Tensor:
        """Return [B, 2 W]: the last states of the source and of the translation."""
        rows = [torch.tensor(ids[:_MAX_TOKENS]) for each in observations for ids in (each.source_ids, each.output_ids)]
        ids = pack_sequence(rows, enforce_sorted=False)
        _, (last, _) = self.reader(ids._replace(data=self.embedding(ids.data)))
        states: Tensor = last.transpose(0, 1).reshape(len(observations), -1)
        return states

    def forward(self, encoded: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return the [B, A] log-probabilities of the actions, and the next contexts."""
        hidden, memory, previous = context.split(self.sizes, dim=1)
        hidden, memory = self.cell(torch.cat([encoded, previous], dim=1), (hidden, memory))
        logq = self.head(hidden).log_softmax(dim=1)
        return logq, torch.cat([hidden, memory, logq.exp()], dim=1)


class LstmRegulator(Regulator):
    needs_gain = True

    def __init__(self, settings: OnlineSettings, policy: Policy):
        super().__init__(settings, policy)
        self._network = _RegulatorNetwork(policy.model.get_input_embeddings().weight, len(self.actions))
        embedding, *rest = self._network.parameters()
        self._optimizers = [torch.optim.SparseAdam([embedding], _LEARNING_RATE), torch.optim.Adam(rest, _LEARNING_RATE)]
        self._context = torch.zeros(1, sum(self._network.sizes))

    @torch.no_grad()
    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        chosen = []
        for observation, encoded in zip(observations, self._network.encode(observations), strict=True):
            observation.notes = self._context[0].tolist()
            logq, self._context = self._network(encoded[None], self._context)
            chosen += rng.choices(self.actions, logq[0].exp().tolist())
        return chosen

    def learn(self, outcomes: Sequence[ActionOutcome], gain: float) -> None:
        """Recompute each choice from the context that was stored with it, so that answers may come in any order."""
        if self.frozen:
            return
        observations = [outcome.observation for outcome in outcomes]
        contexts = torch.tensor([observation.notes for observation in observations])
        logq, _ = self._network(self._network.encode(observations), contexts)
        taken = logq[range(len(outcomes)), [self.actions.index(outcome.action) for outcome in outcomes]]
        loss = regulator_loss(taken, torch.tensor([each.cost for each in outcomes]), gain, self.settings.base_cost)
        loss.backward()
        for optimizer in self._optimizers:
            optimizer.step()
            optimizer.zero_grad()

    def knowledge(self) -> dict[str, Tensor]:
        return self._network.state_dict()

    def load_knowledge(self, knowledge: dict[str, Tensor]) -> None:
        self._network.load_state_dict(knowledge)

    def state_dict(self) -> dict[str, Any]:
        return {"context": self._context, "optimizers": [optimizer.state_dict() for optimizer in self._optimizers]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._context = state["context"]
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
