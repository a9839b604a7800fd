"""The interface of an online method, which decides what to show and to ask, and turns the replies into a loss."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from backtalk.feedback.teachers import Question, Reply
from backtalk.learning.training.optimizer import Optimizer
from backtalk.learning.training.step import Step
from backtalk.models.policy import Policy
from backtalk.settings import LearnSettings, OnlineSettings
from backtalk.text.segments import SplitLine

REMEMBERED = "remembered"
"""The key in a question's `memo` which says that its translation is an earlier correction, and not the model's."""


@dataclass(frozen=True)
class StepContext:
    """A training step of an online run, with the state of the run that a method needs.

    Attributes:
        temperature: the sampling temperature, after annealing.
        updates: how many times the weights have been updated so far.
        lines: the number of lines in the whole stream.
    """

    step: Step
    temperature: float
    updates: int
    lines: int


class OnlineMethod(ABC):
    name: ClassVar[str]
    rate_factor: ClassVar[float]
    """The method's learning rate, as a multiple of the model family's."""
    needs_start = False
    """Whether the method uses the starting model, which costs a copy of the weights."""

    def __init__(self, policy: Policy, settings: OnlineSettings, learn: LearnSettings):
        self.policy, self.settings, self.learn = policy, settings, learn

    @abstractmethod
    def questions(self, context: StepContext, lines: Mapping[int, SplitLine]) -> list[Question]:
        """Return at least one question for each line. The keys of `lines` are positions in the stream."""

    @abstractmethod
    def loss(self, context: StepContext, batch: Sequence[Sequence[Reply]]) -> Tensor | None:
        """Return the scalar loss, or None if there is nothing to learn. `batch` has each line's replies, in order."""

    def backward(self, loss: Tensor, optimizer: Optimizer) -> None:
        optimizer.backward(loss)

    def after_step(self, batch: Sequence[Sequence[Reply]]) -> None:
        """Called after the weights were updated for this batch, and also if the batch gave no loss."""
        return

    def state_dict(self) -> dict[str, Any]:
        """Return the state that the method keeps between steps."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state that `state_dict` returned."""
        return


def rewards_of(batch: Sequence[Sequence[Reply]]) -> list[list[float]]:
    """Return each reply's reward. A sample without words is not rated: it gets 0, or the batch's minimum if less."""
    lowest = min([0.0, *(reply.reward for line in batch for reply in line if reply.reward is not None)])
    return [[lowest if reply.reward is None else reply.reward for reply in line] for line in batch]
