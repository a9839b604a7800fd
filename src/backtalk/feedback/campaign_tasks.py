"""What a campaign asks an annotator, and what they answer."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from backtalk.feedback.record import Count, Seconds, Span, Text
from backtalk.feedback.teachers import Question

Mode = Literal["stars", "ab", "marking", "correction", "choice", "verify"]
CampaignMode = Literal[Mode, "online", "regulated"]
"""In the last two a learner makes the tasks as it goes, each with a mode of its own."""
MODES: tuple[CampaignMode, ...] = get_args(CampaignMode)

ANSWERS: dict[str, tuple[str, ...]] = {
    "stars": ("rating",),
    "ab": ("preferred",),
    "marking": ("errors",),
    "correction": ("correction",),
    "choice": ("errors", "correction"),
    "verify": ("agrees",),
}
"""The fields of which an answer in each mode has exactly one."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class LiveSettings(_Frozen):
    """How a live campaign's learner learns. `settings` replace the project's."""

    method: str
    settings: dict[str, Any]
    frozen: Path | None
    seed: int


class CampaignPlan(_Frozen):
    """`versions` are those whose translations are shown."""

    mode: CampaignMode
    versions: list[int] = []
    instructions: Text | None = None
    survey: bool = False
    live: LiveSettings | None = None


class TaskItem(_Frozen):
    """What one task shows, with whose it is. `rating` is a user's, for an expert to check.

    Attributes:
        before: the sources that precede it in its document; `after` likewise.
        proposed: the marks that the page starts with, and `proposer` the marker that made them.
        question: what a live campaign's learner asked, in this `mode`.
    """

    source: str
    translation: str
    other: str | None = None
    system: str | None = None
    other_system: str | None = None
    document: str | None = None
    log_prob: float | None = None
    rating: float | None = None
    scale: tuple[float, float] | None = None
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    proposed: tuple[Span, ...] | None = None
    proposer: str | None = None
    mode: Mode | None = None
    question: Question | None = None

    def turned(self) -> "TaskItem":
        """Return the pair with its sides swapped."""
        sides = {"translation": self.other, "other": self.translation, "log_prob": None}
        return self.model_copy(update=sides | {"system": self.other_system, "other_system": self.system})


class Answer(_Frozen):
    """Of two answers to a task, the one with the higher `revision` holds. The effort counts all visits to the task."""

    revision: Annotated[int, Field(ge=1, lt=2**53)]
    rating: Annotated[int, Field(ge=1, le=5)] | None = None
    preferred: Literal["translation", "other", "tie"] | None = None
    # Their number is limited when the answer becomes a record. An answer that is stored already must still load.
    errors: Annotated[tuple[Span, ...], Field(fail_fast=True)] | None = None
    correction: Text | None = None
    agrees: bool | None = None
    seconds: Seconds | None = None
    keystrokes: Count | None = None
    clicks: Count | None = None
