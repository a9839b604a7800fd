"""The interface of a method: it selects targets from feedback, prepares them as items, and computes a batch's loss."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from torch import Tensor

from backtalk.feedback.record import Kind, Record
from backtalk.feedback.teachers import Reward
from backtalk.learning.training.examples import ExampleBuilder
from backtalk.learning.training.step import Step
from backtalk.settings import LearnSettings

Feedback = Mapping[int, Record]
"""Records by their number in the store."""


class FromRecords(Protocol):
    @property
    def records(self) -> tuple[int, ...]:
        """The numbers of the records that this comes from."""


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
        why: explains to the user how the method uses this feedback.
        set_aside: the reason for each record of that kind that is not used.
        rounds: the rounds of the run that train on this data.
        items: the tokenised targets, once they have been prepared.
        rehearsal: the items from a sample of the targets that the model has learned before. They are not in `items`.
    """

    method: "Method[TargetT, Any]"
    kind: str
    why: str
    targets: list[TargetT] = field(default_factory=list)
    set_aside: dict[int, str] = field(default_factory=dict)
    rounds: tuple[int, ...] = (0,)
    items: list[TrainingItem] = field(default_factory=list)
    rehearsal: list[TrainingItem] = field(default_factory=list)


class Method(ABC, Generic[TargetT, ItemT]):
    """A way to learn from feedback. Each `MethodData` has its own instance.

    `reward` is the estimator or the user's function, if the run has one. With several processes, the instance and its
    items are pickled for the other processes, without the reward.
    """

    name: ClassVar[str]
    kinds: tuple[Kind, ...]
    """The kinds of feedback that the method can learn from."""
    rate_factor: ClassVar[float] = 1.0
    """The method's learning rate, as a share of the model family's."""
    largest_batch: ClassVar[int] = 2048
    evaluations: ClassVar[int] = 4
    """How often a checkpoint is scored on the select part."""
    freezes_layers: ClassVar[bool] = False
    """A short run of the method freezes the lower half of the decoder, which trades a little quality for time."""
    single_pass: ClassVar[bool] = False
    """One pass is enough, or a second would take too long."""
    takes_reward: ClassVar[bool] = False
    needs_start: ClassVar[bool] = False
    """The method uses `Step.start`, which costs a copy of the weights."""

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

    @abstractmethod
    def loss(self, step: Step, batch: Sequence[ItemT]) -> Tensor:
        """Return the batch's loss, a scalar."""

    def state_dict(self) -> dict[str, Any]:
        """Return the state that the method keeps from step to step, such as a running baseline."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state that `state_dict` returned."""

    def method_data(
        self, kind: str, why: str, targets: list[TargetT], feedback: Feedback, reason: str
    ) -> MethodData[TargetT]:
        """Return the `MethodData` for the targets. Each record that no target comes from is set aside for `reason`."""
        used = {number for target in targets for number in target.records}
        return MethodData(self, kind, why, targets, {number: reason for number in feedback if number not in used})
