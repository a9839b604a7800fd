"""Replacing ranges of a text, and leaving the rest as it is."""

from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def replace_ranges(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Apply edits that do not overlap. Insertions at one position keep their order."""
    parts, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[done:start], new]
        done = end
    return "".join(parts) + text[done:]
