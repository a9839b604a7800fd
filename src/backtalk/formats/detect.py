"""Detecting a file's format from its content or its name."""

from collections.abc import Sequence
from pathlib import Path

from backtalk.formats.fields.names import FieldNames
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.registry import FORMATS, functions
from backtalk.formats.rows import ReadOptions
from backtalk.formats.tables import sheet

EXTENSIONS = {extension: name for name, entry in FORMATS.items() for extension in entry.extensions}


def group_formats(paths: Sequence[Path], options: ReadOptions) -> dict[Path, str]:
    """Return the format of each path that is read together with other files."""
    if options.format in functions("read_group") and options.format not in functions("read"):
        return dict.fromkeys(paths, options.format)
    formats: dict[Path, str] = {}
    for name, detect in functions("detect_group").items():
        if options.format in (None, name):
            formats |= dict.fromkeys(detect([path for path in paths if path not in formats], options), name)
    return formats


def binary_format(file: File, requested: str | None = None) -> str | None:
    """Return the first binary format that is requested or detected, or None if the file is to be read as text."""
    detectors = functions("detect_binary")
    for name in functions("read_binary"):
        if name == requested or (name in detectors and detectors[name](file)):
            return name
    return None


def text_format(file: TextFile, options: ReadOptions) -> str | None:
    """Return the requested format, or else detect it: by the content, by the extension, and last by a table header."""
    if options.format:
        return options.format
    for name, detect in functions("detect").items():
        if detect(file, options):
            return name
    for name in functions("read"):
        if file.extension in FORMATS[name].extensions:
            return name
    if header := sheet.header_of(file, FieldNames(options.columns)):
        return "tsv" if header.delimiter == "\t" else "csv"
    return None
