"""From paths to inputs. A new format is a module and a line in one of these tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats import csv, jsonl, mlqe_pe, mqm, parallel, tsv
from backtalk.formats.detect import file_format, group_formats
from backtalk.formats.rows import BadRow, Input, ReadOptions, Row
from backtalk.formats.textfile import TextFile, load

FILE_READERS: dict[str, Callable[[TextFile, ReadOptions], Iterator[Row | BadRow]]] = {
    "jsonl": jsonl.read,
    "csv": csv.read,
    "tsv": tsv.read,
    "mqm": mqm.read,
    "mlqe-pe": mlqe_pe.read_scores,
}
GROUP_READERS: dict[str, Callable[[Sequence[Path], ReadOptions], Iterator[Input]]] = {
    "parallel": parallel.read,
    "mlqe-pe": mlqe_pe.read_post_edits,
}
READ_FORMATS = tuple(FILE_READERS | GROUP_READERS)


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
            yield read_file(members[0], load(members[0], options.encoding), options)


def read_file(path: Path, file: TextFile, options: ReadOptions) -> Input:
    """Return the input that one loaded file holds."""
    format = options.format or file_format(path, file, options)
    if format is None:
        raise InputError(
            f"Cannot tell the format of {path}. For line-aligned text, name all the files and give "
            f"--format parallel; otherwise give --format with one of {', '.join(FILE_READERS)}."
        )
    return _started(Input(file.name, FILE_READERS[format](file, options), file.notes))


def _started(found: Input) -> Input:
    """Take the first row now, so that a reader's checks of the whole file run before the caller's work."""
    first = next(found.rows, None)
    if first is None:
        raise InputError(f"{found.name} has no rows of feedback.")
    return replace(found, rows=chain([first], found.rows))
