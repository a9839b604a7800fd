"""Regulators, which choose the feedback to ask for: the interface, and the baselines of Kreutzer (2020, §7.2.2)."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

import torch
from torch import Tensor

from backtalk.feedback.teachers import Action
from backtalk.models.policy import Policy
from backtalk.settings import OnlineSettings

ACTIONS: dict[str, tuple[Action, ...]] = {
    "reg2": ("correction", "marking"),
    "reg3": ("correction", "marking", "self"),
    "reg4": ("correction", "marking", "self", "none"),
}


@dataclass
class Observation:
    """What a regulator sees of a line. The ids of the line's sentences are concatenated.

    Attributes:
        log_probs: the log-probability of each token of the translation.
        entropy: the model's mean entropy over those tokens, if the regulator needs it.
        notes: numbers that the regulator stores in `choose`, and gets back in `learn`.
        position: the line's position in the stream.
    """

    source: str
    translation: str
    source_ids: list[int]
    output_ids: list[int]
    log_probs: list[float]
    entropy: float = 0.0
    notes: list[float] = field(default_factory=list)
    position: int = 0


@dataclass(frozen=True)
class ActionOutcome:
    observation: Observation
    action: Action
    cost: float


class Regulator(ABC):
    """Chooses an action for each line. A `frozen` regulator does not change its `knowledge`."""

    needs_gain: ClassVar[bool] = False
    """Whether the regulator learns from the change in validation score that each batch causes."""
    needs_entropy: ClassVar[bool] = False

    def __init__(self, settings: OnlineSettings, policy: Policy):
        self.settings, self.actions, self.frozen = settings, ACTIONS[settings.actions], False

    @property
    def cheapest(self) -> Action:
        return self.actions[-1]

    def preview(self, sources: Sequence[str]) -> None:
        """Called with the sources of the whole stream, before the first choice and before any state is restored."""
        return

    @abstractmethod
    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        """Return an action for each observation. `lines` is the length of the whole stream.

        There is at least one observation, and none for a line that the memory answers.
        """

    def learn(self, outcomes: Sequence[ActionOutcome], gain: float) -> None:
        """Learn from the outcomes of a batch of actions. `gain` is the change in validation score."""
        return

    def knowledge(self) -> dict[str, Tensor]:
        """Return the learned parameters, which can be saved and used in another domain."""
        return {}

    def load_knowledge(self, knowledge: dict[str, Tensor]) -> None:
        """Restore the parameters that `knowledge` returned."""
        return

    def state_dict(self) -> dict[str, Any]:
        """Return the rest of the regulator's state, which applies to this stream only."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class SingleKind(Regulator):
    """Always takes the action that the setting `regulator` names."""

    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        return [cast(Action, self.settings.regulator)] * len(observations)


class RandomMix(Regulator):
    """Asks for corrections of random lines: a fixed share, or with a budget as many as spend it evenly."""

    seen = asked = answered = 0
    spent = 0.0

    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        self.seen += len(observations)
        if self.settings.budget and self.spent:
            mean_cost = self.spent / self.answered
            due = self.settings.budget * (observations[-1].position + 1) / lines / mean_cost - self.asked
        else:
            due = self.settings.correction_share * self.seen - self.asked
        chosen = rng.sample(range(len(observations)), min(len(observations), max(0, round(due))))
        self.asked += len(chosen)
        return ["correction" if index in chosen else self.cheapest for index in range(len(observations))]

    def learn(self, outcomes: Sequence[ActionOutcome], gain: float) -> None:
        self.answered += sum(outcome.action == "correction" for outcome in outcomes)
        self.spent += sum(outcome.cost for outcome in outcomes if outcome.action == "correction")

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("seen", "asked", "answered", "spent")}


class Uncertainty(Regulator):
    """Asks for corrections of the share of each batch that has the highest mean token entropy."""

    needs_entropy = True

    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        count = int(self.settings.correction_share * len(observations) + rng.random())
        chosen = sorted(range(len(observations)), key=lambda index: -observations[index].entropy)[:count]
        return ["correction" if index in chosen else self.cheapest for index in range(len(observations))]


class EpsilonGreedy(Regulator):
    """Takes the action with the best mean gain per cost, or with probability epsilon another. Ignores the line."""

    needs_gain = True

    def __init__(self, settings: OnlineSettings, policy: Policy):
        super().__init__(settings, policy)
        self._totals, self._counts = torch.zeros(2, len(self.actions), dtype=torch.float64)

    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        if untried := [action for action, count in zip(self.actions, self._counts, strict=True) if not count]:
            return rng.choices(untried, k=len(observations))
        best = self.actions[int((self._totals / self._counts).argmax())]
        others = [action for action in self.actions if action != best]
        return [rng.choice(others) if rng.random() < self.settings.epsilon else best for _ in observations]

    def learn(self, outcomes: Sequence[ActionOutcome], gain: float) -> None:
        for outcome in () if self.frozen else outcomes:
            arm = self.actions.index(outcome.action)
            self._totals[arm] += gain / (outcome.cost + self.settings.base_cost)
            self._counts[arm] += 1

    def knowledge(self) -> dict[str, Tensor]:
        return {"totals": self._totals, "counts": self._counts}

    def load_knowledge(self, knowledge: dict[str, Tensor]) -> None:
        self._totals.copy_(knowledge["totals"])
        self._counts.copy_(knowledge["counts"])
