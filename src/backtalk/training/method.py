"""What a method is: it picks targets from feedback, and turns a batch of examples into a loss."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from torch import Tensor

from backtalk.feedback.record import Kind, Record
from backtalk.models.batching import pad
from backtalk.models.policy import Policy
from backtalk.settings import LearnSettings
from backtalk.training.examples import Example, Target

Feedback = Mapping[int, Record]
"""Records by their number in the store."""


@dataclass
class Lesson:
    """What one method takes from one kind of feedback.

    Attributes:
        why: the choice, in words for the user.
        set_aside: the reason for each record of that kind that teaches nothing.
    """

    method: "Method"
    kind: Kind
    why: str
    targets: list[Target] = field(default_factory=list)
    set_aside: dict[int, str] = field(default_factory=dict)


class Method(ABC):
    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]
    """The kinds of feedback that it can learn from."""

    def __init__(self, settings: LearnSettings):
        self.settings = settings

    @abstractmethod
    def select(self, kind: Kind, feedback: Feedback) -> Lesson:
        """Choose the targets. Each record of `feedback` carries `kind`, which is one of `kinds`."""

    @abstractmethod
    def loss(self, policy: Policy, batch: Sequence[Example]) -> Tensor:
        """Return [], to be minimised."""


def score(policy: Policy, batch: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Return the examples' [B, T] log-probabilities, and the mask of the tokens that may be taught."""
    logp, _ = policy.score([example.prompt for example in batch], [example.output for example in batch])
    return logp, pad([example.learnable for example in batch], False, policy.device)
