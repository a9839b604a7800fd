"""CSV and TSV. Only the translated cells are written anew, so quoting, padding and line ends stay as they are."""

import re
from collections.abc import Iterator, Sequence

from backtalk.errors import InputError
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.tables.table import Header, is_quoted, possible_headers
from backtalk.text.replacing import replace_ranges
from backtalk.translation.documents.columns import cell_segment, count_named, fold, require_columns
from backtalk.translation.documents.document import Document, DocumentOptions
from backtalk.translation.documents.inline import has_letters
from backtalk.translation.documents.text_files import encode

_FORMULA = re.compile(r"\s*([-=+@－＝＋＠])")


def read(file: File, options: DocumentOptions) -> Document:
    source = TextFile(file, options.encoding)
    text, header = source.whole(), _header(source, options.columns)
    require_columns(file.name, options.columns, header.cells)
    wanted = [at for at, name in enumerate(header.cells) if count_named([name], options.columns)]
    quoted = file.extension == ".csv" or header.delimiter != "\t" or '"' in header.line
    quoted = quoted or is_quoted(source, header.end, len(header.cells))
    cells, segments, names = [], [], list(map(fold, header.cells))
    for number, row in _rows(file.name, text, header, quoted):
        values = [_value(cell) for cell in row]
        if any(value.strip() for value in values[len(names) :]):
            raise InputError(
                f"{file.name}, row {number}: has {len(values)} cells where the header has {len(names)}. "
                f"Put quotes around text that holds {header.delimiter!r}."
            )
        if len(names) > 1 and list(map(fold, values)) == names:
            continue
        for at in wanted:
            if at < len(row) and has_letters(values[at]) and not values[at].startswith("="):
                cells.append(row[at])
                segments.append(cell_segment(values[at], f"row {number}, column {header.cells[at]}"))
    warnings: list[str] = []

    def write(translations: Sequence[str]) -> bytes:
        edits = []
        for cell, segment, translation in zip(cells, segments, translations, strict=True):
            if translation == segment.text:
                continue
            if (sign := _FORMULA.match(translation)) and not segment.text.lstrip().startswith(sign[1]):
                translation = f"'{translation}"
                warnings.append(f"{segment.place}: The translation got an apostrophe, so that it is not a formula.")
            if not quoted:
                translation = re.sub(r"[\t\r\n]+", " ", translation)
            elif cell["inside"] is not None or re.search(rf'["\r\n{re.escape(header.delimiter)}]', translation):
                translation = '"' + translation.replace('"', '""') + '"'
            edits.append((*cell.span("cell"), translation))
        return encode(replace_ranges(text, edits), source, always_marked=source.encoding != "utf-8")

    return Document(segments, write, warnings=warnings)


def _header(source: TextFile, columns: Sequence[str]) -> Header:
    """Return the line that names the most columns. Any text above it is a title."""
    headers = list(possible_headers(source))
    best = max(headers, key=lambda each: count_named(each.cells, columns))
    if not count_named(best.cells, columns):
        return max(headers, key=lambda each: sum(map(bool, each.cells)) > 1)
    best = max(
        (each for each in headers if each.number == best.number),
        key=lambda each: (count_named(each.cells, columns), len(each.cells)),
    )
    if source.extension == ".csv" and len(best.cells) == 1:
        # A single column has no delimiter. A tab is assumed for it, but other programs would split at a comma.
        has_bare_comma = re.search(r'(?m)^[^"\r\n]*,', source.head[best.end :])
        return best if has_bare_comma else Header(best.cells, ",", best.number, best.start, best.line)
    return best


def _value(cell: re.Match[str]) -> str:
    return cell["cell"] if cell["inside"] is None else cell["inside"].replace('""', '"')


def _rows(name: str, text: str, header: Header, quoted: bool) -> Iterator[tuple[int, list[re.Match[str]]]]:
    """Yield each row's number and cells. The `csv` module reads the same grammar, but gives no positions."""
    delimiter = re.escape(header.delimiter)
    in_quotes, guard = ('"(?P<inside>(?:[^"]++|"")*+)"', '(?!")') if quoted else ("(?P<inside>(?!))", "")
    pattern = re.compile(rf" *+(?P<cell>{in_quotes}|{guard}[^{delimiter}\r\n]*+) *+(?P<end>{delimiter}|\r\n|\r|\n|\Z)")
    position, number = header.end, header.number
    while position < len(text):
        row, number = list[re.Match[str]](), number + 1
        while not row or row[-1]["end"] == header.delimiter:
            if not (cell := pattern.match(text, position)):
                raise InputError(
                    f"{name}, row {number}: has a stray or unclosed quote. "
                    'Wrap the cell in quotes, and write each " in it as "".'
                )
            row.append(cell)
            position = cell.end()
        yield number, row
