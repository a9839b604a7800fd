"""CSV: a table with quoting, separated by commas, semicolons, tabs or vertical bars."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TextIO

from backtalk.feedback.record import Record
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, Languages, ReadOptions, Row
from backtalk.formats.tables import sheet


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield the table's rows."""
    return sheet.read(file, options, always_quoted=True)


def write(records: Iterable[Record], stream: TextIO, languages: Languages) -> int:
    """Write a table as RFC 4180 describes it."""
    with sheet.tabulated(records) as table:
        csv.writer(stream).writerows(chain([table.header], table.rows))
    return 0


def annotation_table(records: Iterable[Record], blank: str) -> bytes:
    """Return a table with an empty column named `blank`, for people to fill in.

    The table starts with a byte-order mark, which Excel needs to recognise UTF-8.
    """
    stream = io.StringIO(newline="")
    with sheet.tabulated(records, [blank]) as table:
        csv.writer(stream).writerows(chain([table.header], table.rows))
    return stream.getvalue().encode("utf-8-sig")
