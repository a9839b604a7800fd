"""TSV: a tab-separated table. Corpora come without quoting, and spreadsheets save it with quoting."""

import csv
from collections.abc import Iterable, Iterator
from typing import TextIO

from backtalk.feedback.record import Record
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, Languages, ReadOptions, Row
from backtalk.formats.tables import sheet


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield the table's rows."""
    return sheet.read(file, options, always_quoted=False)


def write(records: Iterable[Record], stream: TextIO, languages: Languages) -> int:
    """Write a table. If any cell needs quotes, the header is quoted too, so that a reader can detect the quoting."""
    with sheet.tabulated(records) as (header, rows, quotes):
        csv.writer(stream, "excel-tab", quoting=csv.QUOTE_ALL if quotes else csv.QUOTE_MINIMAL).writerow(header)
        csv.writer(stream, "excel-tab").writerows(rows)
    return 0
