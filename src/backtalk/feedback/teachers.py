"""The two interfaces that supply feedback on request: a reward returns numbers, and a teacher returns records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict

from backtalk.feedback.aggregation import RatedTranslation
from backtalk.feedback.record import Record
from backtalk.settings import Effort


@dataclass(frozen=True)
class RewardContext:
    """A source, with the references and search queries against which its translations can be scored."""

    source: str
    references: tuple[str, ...] = ()
    queries: tuple[str, ...] = ()


class Reward(Protocol):
    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str], /) -> list[float]:
        """Return the reward of each translation in its context. Higher is better."""


@runtime_checkable
class LearnedReward(Reward, Protocol):
    """A reward function that can continue to learn from ratings while it is in use."""

    def update(self, rated: Sequence[RatedTranslation]) -> None: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


Action = Literal["score", "preference", "marking", "correction", "self", "none"]
FREE_ACTIONS: tuple[Action, ...] = ("self", "none")
"""The actions for which no teacher is asked."""


class Question(BaseModel):
    """A learner's request for feedback on one line of its stream. A line may be asked in several `parts`.

    Attributes:
        memo: everything that the learner needs to learn from the answer, so that it can be restarted while it waits.
    """

    model_config = ConfigDict(frozen=True)

    line: int
    action: Action
    source: str
    translation: str
    other: str | None = None
    log_prob: float | None = None
    part: int = 0
    parts: int = 1
    memo: dict[str, Any] = {}


@dataclass(frozen=True)
class Reply:
    """A teacher's answer to a question. `number` is the record's number, if the record is in the database."""

    question: Question
    record: Record
    number: int | None = None

    @property
    def reward(self) -> float | None:
        """The rating mapped to 0..1, or the value of a reward function, which may lie outside that range."""
        given = (self.record.extra or {}).get("reward")
        return given if isinstance(given, float) else self.record.unit_rating

    @property
    def first_won(self) -> bool:
        """Whether the question's `translation` was preferred, on whichever side it was shown."""
        side = "translation" if self.record.translation == self.question.translation else "other"
        return self.record.preferred == side


class Teacher(Protocol):
    def ask(self, questions: Sequence[Question], /) -> None: ...

    def replies(self) -> list[Reply]:
        """Return the answers that have arrived since the last call. They may arrive late, in any order, or never."""


def cost(effort: Effort, seconds: float | None, keystrokes: int | None, clicks: int | None) -> float:
    """Return the cost of an answer: its seconds, or else its keystrokes plus clicks."""
    return (seconds or 0.0) if effort == "seconds" else float((keystrokes or 0) + (clicks or 0))


def cost_of(record: Record, effort: Effort) -> float:
    return cost(effort, record.seconds, record.keystrokes, record.clicks)
