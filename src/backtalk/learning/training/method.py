"""What a method is: it picks targets from feedback, prepares them as items, and turns a batch of those into a loss."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from torch import Tensor

from backtalk.feedback.record import Kind, Record
from backtalk.feedback.rewards import Reward
from backtalk.learning.training.examples import ExampleBuilder
from backtalk.learning.training.step import Step
from backtalk.settings import LearnSettings

Feedback = Mapping[int, Record]
"""Records by their number in the store."""


class FromRecords(Protocol):
    @property
    def records(self) -> tuple[int, ...]:
        """The numbers of the records that this stands for."""


class TrainingItem(FromRecords, Protocol):
    """What batches are made of: a sentence or a line, tokenised."""

    def __len__(self) -> int:
        """The number of tokens."""


TargetT = TypeVar("TargetT", bound=FromRecords)
ItemT = TypeVar("ItemT", bound=TrainingItem)


@dataclass
class MethodData(Generic[TargetT]):
    """What one method takes from one kind of feedback.

    Attributes:
        why: the choice, in words for the user.
        set_aside: the reason for each record of that kind that teaches nothing.
        rounds: those of the run in which it is taught.
        lower_case: the share of the items that each pass shows with their source in lower case.
        items: the targets that have been prepared.
    """

    method: "Method[TargetT, Any]"
    kind: str
    why: str
    targets: list[TargetT] = field(default_factory=list)
    set_aside: dict[int, str] = field(default_factory=dict)
    rounds: tuple[int, ...] = (0,)
    lower_case: float = 0.0
    items: list[TrainingItem] = field(default_factory=list)


class Method(ABC, Generic[TargetT, ItemT]):
    """An instance teaches one lesson. `reward` is the estimator or the user's function, if the run has one."""

    name: ClassVar[str]
    kinds: tuple[Kind, ...]
    """The kinds of feedback that it can learn from."""
    rate_factor: ClassVar[float] = 1.0
    """Its learning rate, as a share of the model family's."""
    largest_batch: ClassVar[int] = 2048
    single_pass: ClassVar[bool] = False
    """One pass is enough, or a second would take too long."""
    takes_reward: ClassVar[bool] = False
    needs_start: ClassVar[bool] = False
    """It uses `Step.start`, which costs a copy of the weights."""

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        self.settings, self.language, self.reward = settings, language, reward

    def needs_estimator(self, kind: Kind) -> bool:
        return False

    @abstractmethod
    def select(self, kind: Kind, feedback: Feedback) -> MethodData[TargetT]:
        """Choose the targets. Each record of `feedback` carries `kind`, which is one of `kinds`."""

    @abstractmethod
    def prepare(self, builder: ExampleBuilder, target: TargetT) -> Sequence[ItemT]:
        """Tokenise a target, or raise `Unusable`."""

    def in_lower_case(self, item: ItemT) -> ItemT:
        """Return the item with its source in lower case, if the method can teach that."""
        return item

    @abstractmethod
    def loss(self, step: Step, batch: Sequence[ItemT]) -> Tensor:
        """Return [], to be minimised."""

    def state_dict(self) -> dict[str, Any]:
        """Return what it remembers from step to step."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from what `state_dict` returned."""

    def lesson(
        self, kind: str, why: str, targets: list[TargetT], feedback: Feedback, reason: str
    ) -> MethodData[TargetT]:
        """Return a lesson that sets aside, for `reason`, each record that no target stands for."""
        used = {number for target in targets for number in target.records}
        return MethodData(self, kind, why, targets, {number: reason for number in feedback if number not in used})
