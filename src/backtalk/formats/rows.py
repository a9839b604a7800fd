"""The options that every reader takes, and the rows that it returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal

from pydantic import ValidationError

from backtalk.errors import InputError, explain
from backtalk.feedback.record import Record

Need = Literal["feedback", "translation", "source"]
Languages = tuple[str, str]


@dataclass(frozen=True)
class ReadOptions:
    """How to read files.

    Attributes:
        columns: maps the column names of a file to the record's fields.
        needs: what a file must contain besides sources. With "source", sources alone are enough.
        note: is called with each note on how a test set was read.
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
    """A row that cannot be used as feedback, with the cause. Reading continues after it.

    `record` is set if the row is valid except that it holds no feedback.
    """

    place: str
    cause: str
    record: Record | None = None


@dataclass
class Input:
    """The rows of one file, or of one group of line-aligned files. `notes` is complete after the last row is read."""

    name: str
    rows: Iterator[Row | BadRow]
    notes: list[str] = field(default_factory=list)

    def started(self) -> "Input":
        """Read the first row now, so that the reader checks the whole file before the caller starts its work."""
        if (first := next(self.rows, None)) is None:
            raise InputError(f"{self.name} has no rows of feedback.")
        return replace(self, rows=chain([first], self.rows))


def make_row(place: str, fields: Mapping[str, object]) -> Row | BadRow:
    """Validate the fields as a feedback record. If they are invalid or hold no feedback, return a bad row."""
    try:
        record = Record.model_validate(dict(fields))
    except ValidationError as error:
        return BadRow(place, explain(error))
    if not record.kinds:
        return BadRow(place, "holds no feedback: no `rating`, `preferred`, `errors`, `correction` or `query`", record)
    return Row(place, record)
