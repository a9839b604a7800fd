"""What a rating, a marking or a choice says against one translation."""

from backtalk.feedback.record import Record, marked_errors
from backtalk.text.words import mark_words

# On a scale from 0 to 1. Two stars of five are 0.25, and four are 0.75.
_BAD_RATING, _GOOD_RATING = 0.4, 0.9


def is_about(record: Record, translation: str) -> bool:
    return translation.strip() in ((record.translation or "").strip(), (record.other or "").strip())


def finds_fault(record: Record, translation: str, *, below: float = _GOOD_RATING) -> bool:
    """Whether the record marks an error in the translation, prefers another, or rates it under `below`, from 0 to 1."""
    if (record.translation or "").strip() == translation.strip():
        is_low = record.unit_rating is not None and record.unit_rating < below
        return is_low or bool(marked_errors(record)) or record.preferred == "other"
    return is_about(record, translation) and record.preferred == "translation"


def rejects(record: Record, translation: str) -> bool:
    """Like `finds_fault`, but a rating must be bad: a thumb down, or up to two stars of five."""
    return finds_fault(record, translation, below=_BAD_RATING)


def labelled_words(record: Record) -> list[tuple[str, bool]]:
    """Return each word and symbol of the record's translation, with whether it is marked."""
    errors = [(start, end) for start, end in marked_errors(record) if start < end]
    return [(word[0], marked) for word, marked in mark_words(record.translation or "", errors)]


def marked_words(record: Record) -> frozenset[str]:
    """Return the words that are marked wherever they occur in the record's translation."""
    words = labelled_words(record) if record.errors else []
    right = {word for word, marked in words if not marked}
    return frozenset(word for word, marked in words if marked and word.isalnum() and word not in right)
