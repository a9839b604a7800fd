"""From records to a file. Reading what was written gives the same records, unless the format has no place for them."""

from collections.abc import Callable, Iterable
from typing import TextIO

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats import WRITE_FORMATS, jsonl, preferences
from backtalk.formats.bilingual import tmx
from backtalk.formats.tables import csv, spreadsheet, tsv

Languages = tuple[str, str]


def _write_workbook(records: Iterable[Record], stream: TextIO) -> None:
    if not hasattr(stream, "buffer") or stream.isatty():
        raise InputError("An Excel workbook is no text. Write it to a file, with --out FILE.")
    stream.flush()
    spreadsheet.write(records, stream.buffer)


WHOLE: dict[str, Callable[[Iterable[Record], TextIO], None]] = {
    "jsonl": jsonl.write,
    "csv": csv.write,
    "tsv": tsv.write,
    "xlsx": _write_workbook,
}


def write(records: Iterable[Record], stream: TextIO, format: str, languages: Languages = ("und", "und")) -> int:
    """Return how many records were left out. The stream should be opened with `encoding="utf-8", newline=""`."""
    if format not in WRITE_FORMATS:
        raise InputError(f"Cannot write --format {format}; choose from {', '.join(WRITE_FORMATS)}.")
    if format in WHOLE:
        WHOLE[format](records, stream)
        return 0
    return tmx.write(records, stream, *languages) if format == "tmx" else preferences.write(records, stream)
