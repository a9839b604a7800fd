"""Glossaries as tables, with or without a header."""

import csv
from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.glossary.columns import find_columns, language_in
from backtalk.formats.glossary.entries import DEPRECATED, Entries
from backtalk.formats.rows import BadRow, ReadOptions
from backtalk.formats.tables.sheet import ESCAPED, FORMULA_OR_BLANK
from backtalk.formats.tables.spreadsheet import visible_sheets
from backtalk.formats.tables.table import Header, Table, possible_headers
from backtalk.results.glossary import TermInfo

HEADER = ("source", "target", "keep")
_YES = {"yes", "y", "true", "t", "1", "1.0", "x", "keep", "✓", "ja", "wahr", "oui", "vrai", "sí", "verdadero"}
_NO = {"", "no", "n", "false", "f", "0", "0.0", "-", "nein", "falsch", "non", "faux", "falso"}


def write(terms: Sequence[TermInfo], stream: TextIO, delimiter: str = ",") -> None:
    """Write a table. A text that a spreadsheet would run as a formula gets an apostrophe, which `read` removes."""
    rows = []
    for term in terms:
        texts = {"source": term.source, "target": term.target}
        escaped = [name for name, text in texts.items() if FORMULA_OR_BLANK.match(text)]
        cells = ["'" * (name in escaped) + text for name, text in texts.items()]
        rows.append([*cells, "yes" if term.keep else "no", " ".join(escaped)])
    width = len(HEADER) + any(row[-1] for row in rows)
    csv.writer(stream, delimiter=delimiter).writerows(row[:width] for row in [[*HEADER, ESCAPED], *rows])


def read_workbook(file: File, options: ReadOptions, entries: Entries) -> None:
    """Read each sheet that has a glossary's header. If no sheet has such a header, read the first sheet."""
    without_header, found = [], False
    for sheet in visible_sheets(file):
        if _find_header(sheet, options):
            found = True
            read(sheet, options, entries)
        else:
            without_header.append(sheet.name)
    if without_header and not found:
        for sheet in visible_sheets(file):
            read(sheet, options, entries)
            break
        del without_header[0]
    file.notes += [f"{name} has no header of a glossary, and was left out." for name in without_header]


def read(file: TextFile, options: ReadOptions, entries: Entries) -> None:
    found = _find_header(file, options)
    header = found or _assumed_header(file, options)
    table, columns = Table(file, header, always_quoted=True), find_columns(header.cells, options)
    for role, positions in columns.items():
        if len(positions) > 1:
            names = " and ".join(f"`{header.cells[position]}`" for position in positions)
            raise InputError(f"{file.name}: the columns {names} could each be the {role}. Rename all but one.")
    # In a table of many languages, it is usual that some terms are not translated into each.
    multilingual = len({language_in(cell, options) for cell in header.cells if cell.lower() != "id"} - {None}) > 2
    languages = LanguagePairFilter(file.name, file.notes, options)
    for row in table.rows():
        if isinstance(row, BadRow):
            raise InputError(f"{row.place}: {row.cause}.")
        place = row[0]
        cells = {role: row[1].get(table.names[position], "").strip() for role, [position] in columns.items()}
        for name in {"source", "target"} & {*cells.get(ESCAPED, "").split()} & cells.keys():
            cells[name] = cells[name].removeprefix("'")
        source, target, keep = cells["source"], cells.get("target", ""), cells.get("keep", "").casefold()
        pair = cells.get("source language"), cells.get("target language")
        if not languages.fits(*pair):
            entries.left_out[f"in other languages ({' to '.join(code or '?' for code in pair)[:80]})"] += 1
        elif DEPRECATED.search(cells.get("status", "")):
            entries.left_out["with a deprecated term"] += 1
        elif keep not in _YES | _NO:
            raise InputError(f"{place}: `keep` must be yes or no, not {cells['keep'][:60]!r}.")
        elif multilingual and not (source and (target or keep in _YES)):
            entries.left_out["without a term in both languages"] += 1
        else:
            entries.add(place, TermInfo(source, target, keep in _YES))


def _find_header(file: TextFile, options: ReadOptions) -> Header | None:
    lines = list(possible_headers(file))
    for line in lines:
        columns = find_columns(line.cells, options)
        if "source" in columns and not columns.keys().isdisjoint(("target", "keep")):
            # In DeepL's layout, which has no header, the third and fourth cell of every row are language codes.
            rows = [each.cells for each in lines if each.delimiter == line.delimiter]
            return None if all(_ends_in_languages(cells, options) for cells in rows) else line
    return None


def _ends_in_languages(cells: list[str], options: ReadOptions) -> bool:
    return len(cells) == 4 and all(language_in(cell, options) for cell in cells[2:])


def _assumed_header(file: TextFile, options: ReadOptions) -> Header:
    """Return the header for a table that has none. Raises InputError if the first row may be an unknown header."""
    lines = [line for line in possible_headers(file) if any(line.cells)]
    if not lines:
        raise InputError(f"{file.name} has no terms.")
    splits = Counter(line.delimiter for line in lines if len(line.cells) > 1)
    # A comma is the most likely of these to be a part of a term.
    delimiter = max("\t;|,", key=splits.__getitem__)
    first = next((line for line in lines if line.delimiter == delimiter), lines[0])
    cells = first.cells[: max(position for position, cell in enumerate(first.cells, 1) if cell)]
    # A spreadsheet's table need not begin in the first column.
    margin = next(position for position, cell in enumerate(cells) if cell)
    cells = cells[margin:]
    names = ["source", "target", "source language", "target language"][: len(cells)]
    may_be_header = find_columns(cells[:2], options) or all(language_in(cell, options) for cell in cells[:2])
    if may_be_header or not (len(cells) == 2 or _ends_in_languages(cells, options)):
        raise InputError(
            f"{file.name}: cannot tell the columns from row {first.number}, {first.line.strip()[:80]!r}. Begin the "
            f"table with a header that names the columns `source` and `target`, or `{options.source_language}` and "
            f"`{options.target_language}`."
        )
    file.notes.append(f"{file.name} has no header, so its first row is a term too: {cells[0]!r} as {cells[1]!r}.")
    return Header([""] * margin + names, delimiter, number=0, start=0, line="")
