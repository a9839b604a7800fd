"""Reading and writing feedback files. `registry` lists the formats, and `docs/formats.md` describes them."""

from typing import TYPE_CHECKING

from backtalk.formats.registry import FORMATS, writable_formats
from backtalk.formats.rows import BadRow, Input, ReadOptions, Row
from backtalk.lazy import lazy_getattr

if TYPE_CHECKING:
    from backtalk.formats.reading import read
    from backtalk.formats.references import read_references, read_translations
    from backtalk.formats.writing import write
else:
    __getattr__ = lazy_getattr(
        __name__,
        {
            "reading": ["read"],
            "references": ["read_references", "read_translations"],
            "writing": ["write"],
        },
    )

__all__ = [
    "FORMATS",
    "READ_FORMATS",
    "WRITE_FORMATS",
    "BadRow",
    "Input",
    "ReadOptions",
    "Row",
    "read",
    "read_references",
    "read_translations",
    "write",
]

READ_FORMATS = tuple(FORMATS)
WRITE_FORMATS = writable_formats()
