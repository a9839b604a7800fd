"""The tasks that a campaign gives to annotators, and the annotators' answers."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from backtalk.feedback.record import Count, Seconds, Span, Text
from backtalk.feedback.teachers import Question

Mode = Literal["stars", "ab", "marking", "correction", "choice", "verify"]
CampaignMode = Literal[Mode, "online", "regulated"]
"""In `online` and `regulated` campaigns, a learner creates the tasks during the campaign, and sets each task's mode."""
MODES: tuple[CampaignMode, ...] = get_args(CampaignMode)

ANSWER_FIELDS: dict[str, tuple[str, ...]] = {
    "stars": ("rating",),
    "ab": ("preferred",),
    "marking": ("errors",),
    "correction": ("correction",),
    "choice": ("errors", "correction"),
    "verify": ("agrees",),
}
"""The answer fields of each mode. An answer must have exactly one of its mode's fields."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class LiveSettings(_Frozen):
    """The settings of a live campaign's learner. `settings` override the project's settings."""

    method: str
    settings: dict[str, Any]
    frozen: Path | None
    seed: int


class CampaignPlan(_Frozen):
    """The settings of a campaign. `versions` are the model versions whose translations are shown."""

    mode: CampaignMode
    versions: list[int] = []
    instructions: Text | None = None
    survey: bool = False
    live: LiveSettings | None = None


class TaskItem(_Frozen):
    """The texts that one task shows, and the systems that produced them.

    Attributes:
        rating: a user's rating, for an expert to verify.
        before: the sources that precede this source in its document. `after` has those that follow it.
        proposed: the error spans that the page starts with. `proposer` is the automatic marker that made them.
        question: the question from a live campaign's learner. `mode` is how the page asks it.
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

    def swapped(self) -> "TaskItem":
        """Return the item with its two translations swapped."""
        sides = {"translation": self.other, "other": self.translation, "log_prob": None}
        return self.model_copy(update=sides | {"system": self.other_system, "other_system": self.system})


class Answer(_Frozen):
    """An annotator's answer to a task. Of two answers to one task, the one with the higher `revision` counts.

    `seconds`, `keystrokes` and `clicks` are totals over all visits to the task.
    """

    revision: Annotated[int, Field(ge=1, lt=2**53)]
    rating: Annotated[int, Field(ge=1, le=5)] | None = None
    preferred: Literal["translation", "other", "tie"] | None = None
    # The number of spans is limited only when the answer becomes a record, so that stored answers always load.
    errors: Annotated[tuple[Span, ...], Field(fail_fast=True)] | None = None
    correction: Text | None = None
    agrees: bool | None = None
    seconds: Seconds | None = None
    keystrokes: Count | None = None
    clicks: Count | None = None
