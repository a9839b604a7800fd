"""Splitting delimited text into a header and rows of cells, whatever the columns mean.

Corpora have no quoting: a `"` is an ordinary character. Spreadsheets wrap some cells in quotes and double the quotes
inside. Both kinds of file are called TSV, so the quoting has to be detected from the cells.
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
    """Whether a tab-separated table of `width` columns uses quoting, judging by the rows from offset `start` on.

    If the rows leave this open, the answer is False, and a note is added to the file.
    """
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
    # A file without a header counts as quoted if every cell is wrapped in quotes.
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
    """Whether a match is really two unrelated quotes, because the lines that it spans are complete rows already.

    `incomplete` has the start and end of each line that has too few or too many cells.
    """
    following = bisect(incomplete, cell.start(), key=lambda line: line[1])
    return following == len(incomplete) or incomplete[following][0] >= cell.end()


DELIMITERS = "\t,;|"
HEADER_LINES = 20
# This is enough for a record's error spans, even if all their labels have the greatest length.
MAX_CELL_LENGTH = 13_000_000
_MAX_HEADER_LENGTH = 25_000


@dataclass(frozen=True)
class Header:
    """A line near the top of a file, split into cells. `number` is its line number, and `start` its offset."""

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
    """Yield each of the first lines, once for each delimiter that it contains."""
    lines = ((number, line) for number, line in enumerate(LINE.finditer(file.head), 1) if line[0].strip())
    for number, line in islice(lines, HEADER_LINES):
        text = line[0][:_MAX_HEADER_LENGTH].rstrip("\r\n")
        for delimiter in [delimiter for delimiter in DELIMITERS if delimiter in text] or "\t":
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            yield Header([cell.strip() for cell in cells], delimiter, number, line.start(), line[0])


def find_header(file: TextFile, fits: Callable[[list[str]], bool]) -> Header | None:
    """Return the first line whose cells `fits` accepts. Any text above that line is taken to be a title."""
    return next((header for header in possible_headers(file) if fits(header.cells)), None)


class Table:
    """The rows below a header. Unless `always_quoted` is set, the quoting of a tab-separated file is detected."""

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
        """Yield each row's place and its cells that are not blank. Rows are numbered as in a spreadsheet."""
        header = self._header
        lines = islice(self._file.ended_lines(), header.number, None)
        if self._quoted:
            # If the header has a space after each delimiter (`source, rating`), skip it in the rows too.
            padded = header.line.count(f"{header.delimiter} ") == header.line.count(header.delimiter) > 0
            rows = _quoted_rows(lines, header.delimiter, padded)
        else:
            rows = (line.rstrip("\r\n").split("\t") for line in lines)
        names, name_of = self.names, dict(zip(_folded(header.cells), self.names, strict=True))
        # Reordered headers are not looked for in a single column, where `Source` may be a sentence.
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
    """Yield the cells of each row, or a message if the row's quotes are invalid."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    consumed: list[str] = []
    to_reread: deque[str] = deque()

    def lines() -> Iterator[str]:
        while line := to_reread.popleft() if to_reread else next(unread, ""):
            consumed.append(line)
            yield line

    def rows(given: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(given, delimiter=delimiter, skipinitialspace=padded, strict=True)

    while True:
        try:
            for cells in rows(lines()):
                consumed.clear()
                yield cells
        except csv.Error as error:
            yield _cause(error)
            # An unclosed quote consumed the lines below it. Any of those lines that also leaves a quote open would run
            # into the same error, so parse each alone, and continue at the line of the error.
            for line in consumed[1:-1]:
                try:
                    yield next(rows([line]))
                except csv.Error as line_error:
                    yield _cause(line_error)
            to_reread.extend(consumed[1:][-1:])
            consumed.clear()
        else:
            return


def _cause(error: csv.Error) -> str:
    if "limit" in str(error):
        return f"has an unclosed quote, or a cell of over {MAX_CELL_LENGTH:,} characters"
    return 'has a stray or unclosed quote; wrap the cell in quotes, and write each " in it as ""'
