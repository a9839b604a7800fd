"""CSV: a table with quoting, separated by commas, semicolons, tabs or bars."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TextIO

from backtalk.feedback.record import Record
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row
from backtalk.formats.tables import sheet


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield the table's rows."""
    return sheet.read(file, options, always_quoted=True)


def write(records: Iterable[Record], stream: TextIO, also: Iterable[str] = ()) -> None:
    """Write a table as RFC 4180 describes it."""
    with sheet.tabulated(records, also) as table:
        csv.writer(stream).writerows(chain([table.header], table.rows))


def form(records: Iterable[Record], blank: str) -> bytes:
    """Return a table for people to fill the column `blank` in. Excel needs the byte-order mark to read UTF-8."""
    stream = io.StringIO(newline="")
    write(records, stream, [blank])
    return stream.getvalue().encode("utf-8-sig")
