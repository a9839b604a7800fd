"""From paths to inputs. A new format is a module, a line in one of these tables, and a name in `READ_FORMATS`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats import READ_FORMATS, jsonl
from backtalk.formats.bilingual import parallel, po, tmx, xliff
from backtalk.formats.detect import file_format, group_formats, research_format
from backtalk.formats.fields.names import Names
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, Input, ReadOptions, Row
from backtalk.formats.tables import csv, sheet, spreadsheet, tsv
from backtalk.formats.tools import appraise, argilla, label_studio, libretranslate, mlqe_pe, mqm

FILE_READERS: dict[str, Callable[[TextFile, ReadOptions], Iterator[Row | BadRow]]] = {
    "jsonl": jsonl.read,
    "csv": csv.read,
    "tsv": tsv.read,
    "tmx": tmx.read,
    "xliff": xliff.read,
    "po": po.read,
    "preferences": jsonl.read,
    "label-studio": label_studio.read,
    "argilla": argilla.read,
    "mqm": mqm.read,
    "mlqe-pe": mlqe_pe.read_scores,
}
GROUP_READERS: dict[str, Callable[[Sequence[Path], ReadOptions], Iterator[Input]]] = {
    "parallel": parallel.read,
    "mlqe-pe": mlqe_pe.read_post_edits,
    "appraise": appraise.read,
}
WORKBOOKS = ("xlsx", "ods")


def read(paths: Sequence[Path], options: ReadOptions) -> Iterator[Input]:
    """Yield an input for each file, or each group of line-aligned files, in the order given.

    A problem with a whole file raises InputError before its input is yielded.
    """
    if options.format not in (None, *READ_FORMATS):
        raise InputError(f"--format {options.format} is unknown; choose from {', '.join(READ_FORMATS)}.")
    groups: dict[str | int, list[Path]] = {}
    for number, (path, group) in enumerate(zip(paths, group_formats(paths, options), strict=True)):
        groups.setdefault(group or number, []).append(path)
    for format, members in groups.items():
        if isinstance(format, str):
            yield from map(_started, GROUP_READERS[format](members, options))
        else:
            yield read_any(members[0], File(members[0]), options)


def read_any(path: Path, file: File, options: ReadOptions) -> Input:
    """Return the input that one file holds, whether it is text or not."""
    if options.format in WORKBOOKS or spreadsheet.recognises(file):
        return _started(Input(file.name, _workbook_rows(file, options), file.notes))
    if options.format == "libretranslate" or libretranslate.recognises(file):
        return _started(Input(file.name, libretranslate.read(file, options), file.notes))
    return read_file(path, TextFile(file, options.encoding), options)


def read_file(path: Path, file: TextFile, options: ReadOptions) -> Input:
    """Return the input that one loaded file holds."""
    format = options.format or file_format(path, file, options)
    if format is None:
        raise InputError(
            f"Cannot tell the format of {path}. For line-aligned text, name all the files and give "
            f"--format parallel; otherwise give --format with one of {', '.join(FILE_READERS)}."
        )
    return _started(Input(file.name, FILE_READERS[format](file, options), file.notes))


def _workbook_rows(file: File, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Sheets without feedback, such as instructions, are passed over. If all are such, the first says what it lacks."""
    found, refusals = False, []
    for table in spreadsheet.sheets(file):
        format = (
            "mqm" if options.format == "mqm" or (not options.columns and research_format(table) == "mqm") else "csv"
        )
        try:
            rows = _started(Input(table.name, FILE_READERS[format](table, options))).rows
        except InputError as refusal:
            # One that has a header is meant to be read.
            if sheet.header_of(table, Names(options.columns)) and "no rows" not in str(refusal):
                raise
            refusals.append((table.name, refusal))
            continue
        found = True
        yield from rows
    if refusals and not found:
        raise refusals[0][1]
    file.notes += [f"{name} has no table of feedback, and was left out." for name, _ in refusals]


def _started(found: Input) -> Input:
    """Take the first row now, so that a reader's checks of the whole file run before the caller's work."""
    first = next(found.rows, None)
    if first is None:
        raise InputError(f"{found.name} has no rows of feedback.")
    return replace(found, rows=chain([first], found.rows))
