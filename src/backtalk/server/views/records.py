"""What a record says, as pieces of text to highlight."""

from collections.abc import Iterator
from itertools import pairwise

from backtalk.feedback.record import Record, marked_errors
from backtalk.text.edits import word_edits

Piece = tuple[str, str]
"""A kind of highlighting (`same`, `wrong`, `missing`, `removed` or `added`), and a text."""


def marked_pieces(record: Record) -> Iterator[Piece]:
    """Cut the translation at its marked errors, which may overlap."""
    text, spans = record.translation or "", marked_errors(record)
    cuts = sorted({0, len(text), *(end for span in spans for end in span)})
    for start, end in pairwise([*cuts, len(text)]):
        if (start, start) in spans:
            yield "missing", ""
        if start < end:
            yield "wrong" if any(low <= start < high for low, high in spans) else "same", text[start:end]


def changed_pieces(record: Record) -> Iterator[Piece]:
    """Cut the correction at the words that it changed, and put the translation's removed words before each change."""
    before, after, done = record.translation, record.correction or "", 0
    for (old_start, old_end), (start, end) in word_edits(before, after) if before else ():
        yield "same", after[done:start]
        if before and old_start < old_end:
            yield "removed", before[old_start:old_end]
        if start < end:
            yield "added", after[start:end]
        done = end
    yield "same", after[done:]
