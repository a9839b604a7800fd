"""Delimited text as a header and rows of cells, whatever the columns mean.

Corpora have no quoting: a `"` is a character like any other. Spreadsheets wrap some cells in quotes and
double the quotes inside. Both are called TSV, so the file's own cells have to tell which it is.
"""

import csv
import re
from bisect import bisect
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, dropwhile, islice

from backtalk.formats.files.textfile import LINE, TextFile, sample_of
from backtalk.formats.rows import BadRow

_OPENS = re.compile(r'(?<![^\t\r\n])"')
CELL = re.compile(r'"(?P<inside>(?:[^"]++|"")*+)"(?![^\t\r\n])|[^\t\r\n]++')


def is_quoted(file: TextFile, start: int, width: int) -> bool:
    """Judge the rows from offset `start` on, in a table of `width` columns. Doubt leaves a note."""
    text = file.head
    if not _OPENS.search(text, start):
        text += sample_of(dropwhile(lambda line: not _OPENS.search(line), file.ended_lines()))
        if text == file.head:
            return False
    for_quoting = against = bare = bare_commas = 0
    merely_wrapped = []
    incomplete = [line.span() for line in LINE.finditer(text) if line[0].strip() and line[0].count("\t") != width - 1]
    for cell in CELL.finditer(text, start):
        inside = cell["inside"]
        if inside is None:
            bare += 1
            against += '"' in cell[0]
            bare_commas += "," in cell[0]
        elif re.search(r"[\t\r\n]", inside):
            if _spans_whole_rows(cell, incomplete):
                against += 1
            else:
                for_quoting += 1
        elif '""' in inside:
            for_quoting += 1
        else:
            merely_wrapped.append(cell[0])
    # With no header to show it, a file in which every cell is wrapped is quoted throughout.
    if for_quoting > against or not (start or bare or against):
        return True
    if against and not for_quoting:
        return False
    # Excel ends its lines with CRLF, and wraps just those cells that hold a comma.
    if not (against or bare_commas) and "\r\n" in text and all("," in cell for cell in merely_wrapped):
        return True
    file.notes.append(
        f"{file.name}: the quotation marks around some cells were kept as part of the text. "
        "If a spreadsheet added them, read the file with --format csv."
    )
    return False


def _spans_whole_rows(cell: re.Match[str], incomplete: list[tuple[int, int]]) -> bool:
    """Whether this "cell" is rather two lone quotes, in lines that are complete rows as they stand.

    `incomplete` has the start and end of each line that has too few or too many cells.
    """
    following = bisect(incomplete, cell.start(), key=lambda line: line[1])
    return following == len(incomplete) or incomplete[following][0] >= cell.end()


DELIMITERS = "\t,;|"
HEADER_LINES = 20
# A record's spans, with labels of the greatest length, fit one cell.
MAX_CELL_LENGTH = 13_000_000
_MAX_HEADER_LENGTH = 25_000


@dataclass(frozen=True)
class Header:
    """A line near the top of a file, split as a header would be."""

    cells: list[str]
    delimiter: str
    number: int
    start: int
    line: str

    @property
    def end(self) -> int:
        """The offset in the text at which the rows begin."""
        return self.start + len(self.line)


def possible_headers(file: TextFile) -> Iterator[Header]:
    """Yield each of the first lines, split by each delimiter that it holds."""
    lines = ((number, line) for number, line in enumerate(LINE.finditer(file.head), 1) if line[0].strip())
    for number, line in islice(lines, HEADER_LINES):
        text = line[0][:_MAX_HEADER_LENGTH].rstrip("\r\n")
        for delimiter in [delimiter for delimiter in DELIMITERS if delimiter in text] or "\t":
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            yield Header([cell.strip() for cell in cells], delimiter, number, line.start(), line[0])


def find_header(file: TextFile, fits: Callable[[list[str]], bool]) -> Header | None:
    """Return the first line whose cells fit. What stands above it is a title."""
    return next((header for header in possible_headers(file) if fits(header.cells)), None)


class Table:
    """The rows below a header. Unless `always_quoted`, a tab-separated file shows whether it has quoting."""

    def __init__(self, file: TextFile, header: Header, *, always_quoted: bool = False) -> None:
        self._file = file
        self._header = header
        names: dict[str, None] = {}
        for number, name in enumerate(header.cells, 1):
            name = name or f"column {number}"
            while name in names:
                name = f"{name} ({number})"
            names[name] = None
        self.names = list(names)
        self._quoted = (
            always_quoted
            or header.delimiter != "\t"
            or re.search(r'(^|\t)"', header.line) is not None
            or is_quoted(file, header.end, len(header.cells))
        )
        if re.search(r"\w", file.head[: header.start]):
            file.notes.append(f"{file.name}: skipped the text above the header in row {header.number}.")

    def rows(self) -> Iterator[tuple[str, dict[str, str]] | BadRow]:
        """Yield each row's place, numbered as a spreadsheet would, and its cells that are not blank."""
        header = self._header
        lines = islice(self._file.ended_lines(), header.number, None)
        if self._quoted:
            # In `source, rating` the space belongs to the separator, and so it does in the rows.
            padded = header.line.count(f"{header.delimiter} ") == header.line.count(header.delimiter) > 0
            rows = _quoted_rows(lines, header.delimiter, padded)
        else:
            rows = (line.rstrip("\r\n").split("\t") for line in lines)
        names, name_of = self.names, dict(zip(_folded(header.cells), self.names, strict=True))
        # In a single column, `Source` may well be a sentence.
        may_vary = len(name_of) == len(names) > 1
        for number, cells in zip(count(header.number + 1), rows):
            place = f"{self._file.name}, row {number}"
            if isinstance(cells, str):
                yield BadRow(place, cells)
            elif any(cell.strip() for cell in cells[len(self.names) :]):
                yield BadRow(
                    place,
                    f"has {len(cells)} cells where the header has {len(self.names)}; "
                    f"put quotes around text that holds {header.delimiter!r}",
                )
            elif may_vary and len(cells) == len(names) and set(_folded(cells)) == name_of.keys():
                # Joined files repeat the header, perhaps in another order.
                names = [name_of[cell] for cell in _folded(cells)]
            elif [cell.strip("\ufeff ") for cell in cells] != header.cells:
                named = {name: cell for name, cell in zip(names, cells, strict=False) if cell.strip()}
                if named:
                    yield place, named


def _folded(cells: list[str]) -> list[str]:
    return [cell.strip("\ufeff ").casefold() for cell in cells]


def _quoted_rows(unread: Iterator[str], delimiter: str, padded: bool) -> Iterator[list[str] | str]:
    """Yield each row's cells, or what is wrong with its quotes."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    taken: list[str] = []
    again: deque[str] = deque()

    def lines() -> Iterator[str]:
        while line := again.popleft() if again else next(unread, ""):
            taken.append(line)
            yield line

    def rows(given: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(given, delimiter=delimiter, skipinitialspace=padded, strict=True)

    while True:
        try:
            for cells in rows(lines()):
                taken.clear()
                yield cells
        except csv.Error as error:
            yield _cause(error)
            # An open quote swallowed the lines below it. One of them that leaves a quote open would end in the same
            # error, so each is read alone, and reading goes on at the line of the error.
            for line in taken[1:-1]:
                try:
                    yield next(rows([line]))
                except csv.Error as own:
                    yield _cause(own)
            again.extend(taken[1:][-1:])
            taken.clear()
        else:
            return


def _cause(error: csv.Error) -> str:
    if "limit" in str(error):
        return f"has an unclosed quote, or a cell of over {MAX_CELL_LENGTH:,} characters"
    return 'has a stray or unclosed quote; wrap the cell in quotes, and write each " in it as ""'
