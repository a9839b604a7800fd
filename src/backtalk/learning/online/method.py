"""What an online method is: it decides what to show and to ask, and turns the replies into a gradient."""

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


@dataclass(frozen=True)
class AskedLine:
    """A step of an online run.

    Attributes:
        temperature: that of sampling, as annealing has left it.
        updates: how many times the weights have changed so far.
        lines: how many the whole stream has.
    """

    step: Step
    temperature: float
    updates: int
    lines: int


class OnlineMethod(ABC):
    name: ClassVar[str]
    rate_factor: ClassVar[float]
    """Its learning rate, as a share of the model family's."""
    needs_start = False
    """It uses `Step.start`, which costs a copy of the weights."""

    def __init__(self, policy: Policy, settings: OnlineSettings, learn: LearnSettings):
        self.policy, self.settings, self.learn = policy, settings, learn

    @abstractmethod
    def questions(self, turn: AskedLine, lines: Mapping[int, SplitLine]) -> list[Question]:
        """Return at least one question for each of the lines, which are given by their place in the stream."""

    @abstractmethod
    def loss(self, turn: AskedLine, batch: Sequence[Sequence[Reply]]) -> Tensor | None:
        """Return [] to be minimised, or None if there is nothing to learn. Each line has all of its parts, in order."""

    def backward(self, loss: Tensor, descent: Optimizer) -> None:
        descent.backward(loss)

    def after_step(self, batch: Sequence[Sequence[Reply]]) -> None:
        """Called once the weights have changed for this batch, and also if it gave no loss."""
        return

    def state_dict(self) -> dict[str, Any]:
        """Return what it remembers from step to step."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from what `state_dict` returned."""
        return

    def prompts(self, line: SplitLine) -> list[list[int]]:
        return [self.policy.prompt(sentence) for sentence in line.sentences]


def rewards(batch: Sequence[Sequence[Reply]]) -> list[list[float]]:
    """Nobody is asked about a sample without a word. It gets 0, or the batch's lowest reward if that is less."""
    lowest = min([0.0, *(reply.reward for line in batch for reply in line if reply.reward is not None)])
    return [[lowest if reply.reward is None else reply.reward for reply in line] for line in batch]
