"""Whether the quotation marks in a tab-separated file are a spreadsheet's, or part of the text.

Corpora have no quoting: a `"` is a character like any other. Spreadsheets wrap some cells in quotes and
double the quotes inside. Both are called TSV, so the file's own cells have to tell which it is.
"""

import re
from bisect import bisect
from itertools import dropwhile

from backtalk.formats.textfile import LINE, TextFile, sample_of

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
