"""From records to text. Reading what was written gives the same records."""

from collections.abc import Callable, Iterable
from typing import TextIO

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats import csv, jsonl, tsv

WRITERS: dict[str, Callable[[Iterable[Record], TextIO], None]] = {
    "jsonl": jsonl.write,
    "csv": csv.write,
    "tsv": tsv.write,
}
WRITE_FORMATS = tuple(WRITERS)


def write(records: Iterable[Record], stream: TextIO, format: str) -> None:
    """Write records to a stream, which should be opened with `encoding="utf-8", newline=""`."""
    if format not in WRITERS:
        raise InputError(f"Cannot write --format {format}; choose from {', '.join(WRITE_FORMATS)}.")
    WRITERS[format](records, stream)
