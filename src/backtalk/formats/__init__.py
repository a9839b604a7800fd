"""Feedback in files: a module for each format. `docs/formats.md` describes them."""

from backtalk.formats.reading import READ_FORMATS, read
from backtalk.formats.references import read_references
from backtalk.formats.rows import BadRow, Input, ReadOptions, Row
from backtalk.formats.writing import WRITE_FORMATS, write

__all__ = ["READ_FORMATS", "WRITE_FORMATS", "BadRow", "Input", "ReadOptions", "Row", "read", "read_references", "write"]
