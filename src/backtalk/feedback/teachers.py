"""What a teacher is: it is asked for feedback, and later hands back ordinary records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict

from backtalk.feedback.record import Record
from backtalk.settings import Effort

Action = Literal["score", "preference", "marking", "correction", "self", "none"]
FREE: tuple[Action, ...] = ("self", "none")
"""The actions for which no teacher is asked."""


class Question(BaseModel):
    """What a learner shows for one line of its stream. A line may have several `parts`, each a question.

    Attributes:
        memo: all that the learner will need to learn from the answer, so that it can be restarted meanwhile.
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
    """`number` is the record's, if it is in the store."""

    question: Question
    record: Record
    number: int | None = None

    @property
    def reward(self) -> float | None:
        """The rating from 0 to 1, or the number that a reward function gave, which may lie outside of that."""
        given = (self.record.extra or {}).get("reward")
        return given if isinstance(given, float) else self.record.unit_rating

    @property
    def first_won(self) -> bool:
        """The question's `translation` was preferred, on whichever side it was shown."""
        side = "translation" if self.record.translation == self.question.translation else "other"
        return self.record.preferred == side


class Teacher(Protocol):
    def ask(self, questions: Sequence[Question], /) -> None: ...

    def replies(self) -> list[Reply]:
        """Return the answers that have come since the last call. They may come late, in any order, or never."""


def cost(effort: Effort, seconds: float | None, keystrokes: int | None, clicks: int | None) -> float:
    return (seconds or 0.0) if effort == "seconds" else float((keystrokes or 0) + (clicks or 0))


def cost_of(record: Record, effort: Effort) -> float:
    return cost(effort, record.seconds, record.keystrokes, record.clicks)
