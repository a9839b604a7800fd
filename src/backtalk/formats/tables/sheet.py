"""Reading and writing records as table rows, with a column for each field."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import NamedTuple

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.fields.named_rows import NamedRows
from backtalk.formats.fields.names import FieldNames
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row
from backtalk.formats.tables.table import Header, Table, find_header, possible_headers

# Export puts an apostrophe before text that a spreadsheet would run as a formula, or that would be read as an empty
# cell. This column lists the escaped cells of each row, so that import removes no other apostrophe.
ESCAPED = "backtalk_escaped"
# A workbook's cell holds 32,767 UTF-16 units. Longer text continues in columns such as `backtalk_source_2`, each of
# which starts with an apostrophe.
_EXCEL_UNITS = 32_767
_CONTINUED = re.compile(rf"backtalk_({'|'.join(Record.model_fields)})_([0-9]{{1,4}})")
# A workbook writes a control character as `_x0001_`. XlsxWriter garbles text that looks like two such escapes in a row.
# Such a value gets an apostrophe after each underscore, and the `ESCAPED` column lists it as `source_`.
_GARBLED_IN_WORKBOOKS = re.compile(r"_x[0-9a-fA-F]{4}(?:_x|[\0-\x1f\ufffe\uffff])")
_COLUMNS = dict.fromkeys([*Record.model_fields, ESCAPED])
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')
FORMULA_OR_BLANK = re.compile(r"[\t\r\n]|\s*(?:[-=+@－＝＋＠]|\Z)")


class OutputTable(NamedTuple):
    """A table that is ready to be written. `needs_quotes` says that a cell has a quotation mark, tab or line break."""

    header: list[str]
    rows: Iterator[list[str]]
    needs_quotes: bool


def header_of(file: TextFile, names: FieldNames) -> Header | None:
    """Return the first line that names `source` and at least one other field."""

    def fits(cells: list[str]) -> bool:
        fields = {names.field(cell) for cell in cells} - {None}
        return "source" in fields and len(fields) > 1

    return find_header(file, fits)


def is_first_header(file: TextFile, header: Header | None) -> bool:
    """Whether `header` exists, and no feedback table begins above it. In such a table, it would be an ordinary row."""
    if header is None:
        return False
    feedback_header = header_of(file, names := FieldNames({}))
    return (
        not feedback_header
        or feedback_header.number >= header.number
        or bool(names.describe_missing(feedback_header.cells))
    )


def read(file: TextFile, options: ReadOptions, *, always_quoted: bool) -> Iterator[Row | BadRow]:
    """Yield a row for each line of the table that is not empty."""
    names = FieldNames(options.columns)
    header = header_of(file, names) or _likeliest_header(file, names)
    columns = [cell for cell in header.cells if cell and cell != ESCAPED and not _CONTINUED.fullmatch(cell)]
    if missing := names.describe_missing(columns, options.needs):
        raise InputError(f"{file.name}: the header in row {header.number} {missing}.")
    table = Table(file, header, always_quoted=always_quoted)
    named = NamedRows(lambda: (row[1] for row in table.rows() if not isinstance(row, BadRow)), names, options)
    try:
        field_of = named.assign(columns)
    except ValueError as error:
        raise InputError(f"{file.name}: the header in row {header.number} {error}.") from None
    named.require_texts_as_corrections(file.name)
    seen, continued = dict.fromkeys(columns, ""), _continued(header.cells)
    for row in table.rows():
        if isinstance(row, BadRow):
            yield row
            continue
        place, cells = row
        for column in sorted(filter(continued.get, cells), key=continued.__getitem__) if continued else ():
            name = continued[column][0]
            cells[name] = cells.get(name, "") + cells.pop(column).removeprefix("'")
        for name in dict.fromkeys(cells.pop(ESCAPED, "").split()):
            if name in cells:
                cells[name] = cells[name].removeprefix("'")
            elif name.endswith("_") and name[:-1] in cells:
                cells[name[:-1]] = cells[name[:-1]].replace("_'", "_")
        seen.update(cells)
        yield named.row(place, cells, field_of)
    file.notes.extend(names.notes(file.name, seen))


@contextmanager
def tabulated(
    records: Iterable[Record], extra_columns: Iterable[str] = (), *, typed: bool = False
) -> Iterator[OutputTable]:
    """Convert records to a table, with a column for each field in use and for each name in `extra_columns`.

    The header is known only after the last record, so the rows are buffered in a temporary file. `typed` says that the
    cells will be typed as text, as in a workbook, so that formulas need no escaping.
    """
    used, needs_quotes = {"source", *extra_columns}, False
    with TemporaryFile("w+", encoding="utf-8") as spool:
        for cells in (_cells(record, typed) for record in records):
            used.update(cells)
            needs_quotes = needs_quotes or any(map(_NEEDS_QUOTES.search, cells.values()))
            print(json.dumps(cells), file=spool)
        spool.seek(0)
        header = [name for name in _COLUMNS if name in used]
        header += sorted(continued := _continued(used), key=continued.__getitem__)
        yield OutputTable(
            header, ([row.get(name, "") for name in header] for row in map(json.loads, spool)), needs_quotes
        )


def _likeliest_header(file: TextFile, names: FieldNames) -> Header:
    """Return the line that looks most like a header, for the message about a missing field."""

    def likeness(header: Header) -> tuple[int, bool]:
        return sum(names.field(cell) is not None for cell in header.cells), sum(map(bool, header.cells)) > 1

    return max(possible_headers(file), key=likeness)


def _continued(columns: Iterable[str]) -> dict[str, tuple[str, int]]:
    """Return the field and the part number of each column that continues a value too long for one cell."""
    return {match[0]: (match[1], int(match[2])) for match in map(_CONTINUED.fullmatch, columns) if match}


def _cells(record: Record, typed: bool) -> dict[str, str]:
    cells = {}
    escaped = []
    for name, value in record.to_dict().items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if typed and _GARBLED_IN_WORKBOOKS.search(text):
            text = text.replace("_", "_'")
            escaped.append(f"{name}_")
        first, *rest = _excel_parts(text) if typed else [text]
        if isinstance(value, str) and _needs_apostrophe(name, first, typed):
            first = f"'{first}"
            escaped.append(name)
        cells[name] = first
        cells |= {f"backtalk_{name}_{number}": f"'{part}" for number, part in enumerate(rest, 2)}
    return cells | {ESCAPED: " ".join(escaped)} if escaped else cells


def _needs_apostrophe(name: str, text: str, typed: bool) -> bool:
    # A row of nothing but column names would be skipped as a repeated header.
    if name == "source" and text.strip("\ufeff ").casefold() in _COLUMNS:
        return True
    # XlsxWriter treats text between <r> and </r> as rich-text markup.
    return not text.strip() or text.startswith("<r>") if typed else bool(FORMULA_OR_BLANK.match(text))


def _excel_parts(text: str) -> list[str]:
    """Return the text in parts that each fit a cell, with room for an apostrophe."""
    if len(text.encode("utf-16-le")) // 2 < _EXCEL_UNITS:
        return [text]
    return [text[start : start + _EXCEL_UNITS // 2] for start in range(0, len(text), _EXCEL_UNITS // 2)]
