"""What a regulator is: it sees a line with its translation, and chooses an action."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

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
    """A line, with the ids of all of its sentences in a row.

    Attributes:
        log_probs: of each token of the translation.
        entropy: the learner's mean over those tokens, if the regulator needs it.
        notes: what the regulator wants to see again with the outcome.
    """

    source: str
    translation: str
    source_ids: list[int]
    output_ids: list[int]
    log_probs: list[float]
    entropy: float = 0.0
    notes: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class ActionOutcome:
    """`surprise` is a correction's negative log-probability, before the learner took its step."""

    sight: Observation
    action: Action
    cost: float
    surprise: float = 0.0


class Regulator(ABC):
    """A `frozen` one keeps its knowledge as it is."""

    needs_gain: ClassVar[bool] = False
    """It learns from the change in validation score that each batch causes."""
    needs_entropy: ClassVar[bool] = False

    def __init__(self, settings: OnlineSettings, policy: Policy):
        self.settings, self.actions, self.frozen = settings, ACTIONS[settings.actions], False

    @property
    def cheapest(self) -> Action:
        return self.actions[-1]

    @abstractmethod
    def choose(self, sights: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        """`lines` is the length of the whole stream."""

    def learn(self, outcomes: Sequence[ActionOutcome], gain: float) -> None:
        """Hear how a batch of its choices turned out."""
        return

    def knowledge(self) -> dict[str, Tensor]:
        """Return what it has learned that may hold in another domain."""
        return {}

    def adopt(self, knowledge: dict[str, Tensor]) -> None:
        """Take over what `knowledge` returned."""
        return

    def state_dict(self) -> dict[str, Any]:
        """Return what else it remembers about this stream."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
