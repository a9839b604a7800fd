"""The interface of a regulator, which sees a line with its translation and chooses the kind of feedback to ask for."""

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
    """What a regulator sees of a line. The ids of the line's sentences are concatenated.

    Attributes:
        log_probs: the log-probability of each token of the translation.
        entropy: the model's mean entropy over those tokens, if the regulator needs it.
        notes: numbers that the regulator stores in `choose`, and gets back in `learn`.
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
    """The result of an action. `surprise` is a correction's negative log-probability before the update."""

    observation: Observation
    action: Action
    cost: float
    surprise: float = 0.0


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

    @abstractmethod
    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        """Return an action for each observation. `lines` is the length of the whole stream."""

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
