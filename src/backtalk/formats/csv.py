"""CSV: a table with quoting, separated by commas, semicolons, tabs or bars."""

import csv
from collections.abc import Iterable, Iterator
from typing import TextIO

from backtalk.feedback.record import Record
from backtalk.formats import sheet
from backtalk.formats.rows import BadRow, ReadOptions, Row
from backtalk.formats.textfile import TextFile


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield the table's rows."""
    return sheet.read(file, options, always_quoted=True)


def write(records: Iterable[Record], stream: TextIO) -> None:
    """Write a table as RFC 4180 describes it."""
    csv.writer(stream).writerows(sheet.tabulate(records))
