"""What every reader is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import ValidationError

from backtalk.errors import explain
from backtalk.feedback.record import Record

Need = Literal["feedback", "translation", "source"]


@dataclass(frozen=True)
class ReadOptions:
    """How to read files. `columns` maps a file's own names to the record's fields.

    `needs` is what a file must have beside sources, if anything. `note` is told how a test set was read.
    """

    source_language: str
    target_language: str
    format: str | None = None
    scale: tuple[float, float] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    needs: Need = "feedback"
    note: Callable[[str], None] = lambda message: None


@dataclass(frozen=True)
class Row:
    """A record and where it was found, such as "feedback.csv, row 7"."""

    place: str
    record: Record


@dataclass(frozen=True)
class BadRow:
    """A row that is no feedback, and why. Reading goes on after it. It has a `record` if that is all that it lacks."""

    place: str
    cause: str
    record: Record | None = None


@dataclass
class Input:
    """One file, or one group of line-aligned files. `notes` is complete once `rows` is used up."""

    name: str
    rows: Iterator[Row | BadRow]
    notes: list[str] = field(default_factory=list)


def make_row(place: str, fields: Mapping[str, object]) -> Row | BadRow:
    """Return the feedback that these fields hold, or the reason why they hold none."""
    try:
        record = Record.model_validate(dict(fields))
    except ValidationError as error:
        return BadRow(place, explain(error))
    if not record.kinds:
        return BadRow(place, "holds no feedback: no `rating`, `preferred`, `errors`, `correction` or `query`", record)
    return Row(place, record)
