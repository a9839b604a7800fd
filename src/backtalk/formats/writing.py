"""Writing records to a file. Reading the file gives the same records, except those that the format cannot hold."""

from collections.abc import Iterable
from typing import TextIO

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.registry import functions, writable_formats
from backtalk.formats.rows import Languages


def write(records: Iterable[Record], stream: TextIO, format: str, languages: Languages = ("und", "und")) -> int:
    """Write the records, and return how many were left out. Open the stream with `encoding="utf-8", newline=""`."""
    if format not in writable_formats():
        raise InputError(f"Cannot write --format {format}; choose from {', '.join(writable_formats())}.")
    return int(functions("write")[format](records, stream, languages))
