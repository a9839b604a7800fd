"""Reading feedback from files in any registered format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats.detect import binary_format, group_formats, text_format
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.registry import FORMATS, functions
from backtalk.formats.rows import Input, ReadOptions


def read(paths: Sequence[Path], options: ReadOptions) -> Iterator[Input]:
    """Yield an input for each file, or each group of line-aligned files, in the order given.

    A problem with a whole file raises InputError before its input is yielded.
    """
    if options.format not in (None, *FORMATS):
        raise InputError(f"--format {options.format} is unknown; choose from {', '.join(FORMATS)}.")
    formats = group_formats(paths, options)
    groups: dict[str | int, list[Path]] = {}
    for number, path in enumerate(paths):
        groups.setdefault(formats.get(path, number), []).append(path)
    for format, members in groups.items():
        if isinstance(format, str):
            yield from map(Input.started, functions("read_group")[format](members, options))
        else:
            yield read_file(File(members[0]), options)


def read_file(file: File, options: ReadOptions) -> Input:
    """Read a single file, which may be binary or text."""
    if format := binary_format(file, options.format):
        return Input(file.name, functions("read_binary")[format](file, options), file.notes).started()
    return read_text(TextFile(file, options.encoding), options)


def read_text(file: TextFile, options: ReadOptions) -> Input:
    """Read a single text file."""
    readers = functions("read")
    if (format := text_format(file, options)) is None:
        raise InputError(
            f"Cannot tell the format of {file.name}. For line-aligned text, name all the files and give "
            f"--format parallel; otherwise give --format with one of {', '.join(filter(readers.get, FORMATS))}."
        )
    return Input(file.name, readers[format](file, options), file.notes).started()
