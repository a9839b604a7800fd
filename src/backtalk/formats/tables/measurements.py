"""Reading named columns from any table of measurements, to fit a statistical model to them."""

import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats.fields.names import fold
from backtalk.formats.fields.values import NUMBER, parse_number
from backtalk.formats.files import textfile
from backtalk.formats.rows import BadRow
from backtalk.formats.tables.table import Table, possible_headers

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}


def read_columns(
    path: Path, names: Sequence[str], labels: Collection[str], encoding: str | None
) -> tuple[dict[str, list[float | str | None]], list[str]]:
    """Return the named columns of a CSV or TSV file, and notes on how the file was read.

    The columns in `labels` are always read as text.
    """
    file = textfile.load(path, encoding)

    def found(cells: list[str]) -> list[str]:
        folded = set(map(fold, cells))
        return [name for name in names if fold(name) in folded]

    header = max(possible_headers(file), key=lambda header: (len(found(header.cells)), len(header.cells)))
    if missing := [name for name in names if name not in found(header.cells)]:
        raise InputError(f"{path} has no column `{missing[0]}`. Its header has {', '.join(header.cells)[:300]}.")
    for name in names:
        if sum(fold(cell) == fold(name) for cell in header.cells) > 1:
            raise InputError(f"{path} has two columns named `{name}`. Rename one.")
    columns: dict[str, list[tuple[str, str]]] = {name: [] for name in names}
    for row in Table(file, header).rows():
        if isinstance(row, BadRow):
            raise InputError(f"{row.place}: {row.cause}.")
        cells = {fold(name): cell.strip() for name, cell in row[1].items()}
        for name, column in columns.items():
            column.append((row[0], cells.get(fold(name), "")))
    return {name: parse_column(name, cells, name in labels) for name, cells in columns.items()}, file.notes


def parse_column(name: str, cells: Sequence[tuple[str, str]], label: bool) -> list[float | str | None]:
    """Parse a column, given as (place, cell) pairs: as numbers if most cells are numbers, and otherwise as text."""
    given = [cell for _, cell in cells if cell.casefold() not in _MISSING]
    if label or 2 * sum(bool(re.fullmatch(NUMBER, cell)) for cell in given) <= len(given):
        return [None if cell in ("", "NA") else cell for _, cell in cells]
    # A mark may separate thousands only if no cell rules that out, as 0.125 and 2.5 do.
    grouping = "".join(mark for mark in ".," if all(_may_group(cell, mark) for cell in given))
    if not any(cell.isdecimal() or "," in cell for cell in given):
        grouping = ""
    numbers: list[float | str | None] = []
    for place, cell in cells:
        try:
            number = None if cell.casefold() in _MISSING else parse_number(cell, grouping=grouping)
            if number is not None and not (math.isfinite(number) and abs(number) < 1e100):
                raise ValueError(f"is too large: {cell[:60]}")
        except ValueError as error:
            raise InputError(f"{place}: `{name}` {error}.") from None
        numbers.append(number)
    return numbers


def _may_group(cell: str, mark: str) -> bool:
    return mark not in cell or re.fullmatch(rf"-?[1-9]\d{{0,2}}[{mark}]\d{{3}}", cell) is not None
