"""What a rating, a marking or a choice says about one translation."""

from collections.abc import Mapping
from statistics import fmean

from backtalk.feedback.record import Record, marked_errors
from backtalk.text.words import mark_words

# On a scale from 0 to 1. Up to two stars of five are bad, and four or more are good.
BAD, GOOD = 0.4, 0.7
_BEST_WITH_ERRORS = 0.69


def is_about(record: Record, translation: str) -> bool:
    return translation.strip() in ((record.translation or "").strip(), (record.other or "").strip())


def finds_fault(record: Record, translation: str, *, below: float = GOOD) -> bool:
    """Whether the record marks an error in the translation, prefers another, or rates it under `below`, from 0 to 1."""
    if (record.translation or "").strip() == translation.strip():
        is_low = record.unit_rating is not None and record.unit_rating < below
        return is_low or bool(marked_errors(record)) or record.preferred == "other"
    return is_about(record, translation) and record.preferred == "translation"


def rejects(record: Record, translation: str) -> bool:
    """Like `finds_fault`, but a rating must be bad: a thumb down, or up to two stars of five."""
    return finds_fault(record, translation, below=BAD)


def labelled_words(record: Record) -> list[tuple[str, bool]]:
    """Return each word and symbol of the record's translation, with whether it is marked."""
    errors = [(start, end) for start, end in marked_errors(record) if start < end]
    return [(word[0], marked) for word, marked in mark_words(record.translation or "", errors)]


def marked_words(record: Record) -> frozenset[str]:
    """Return the words that are marked wherever they occur in the record's translation."""
    words = labelled_words(record) if record.errors else []
    right = {word for word, marked in words if not marked}
    return frozenset(word for word, marked in words if marked and word.isalnum() and word not in right)


def qualities(feedback: Mapping[int, Record]) -> dict[str, dict[int, float]]:
    """Return what each record says of each translation, from 0 to 1: its rating, or else a value from its marks."""
    found: dict[str, dict[int, float]] = {}
    for number, record in feedback.items():
        quality = record.unit_rating
        if quality is None and record.errors is not None:
            share = fmean([is_marked for _, is_marked in labelled_words(record)] or [0])
            quality = max(0.0, _BEST_WITH_ERRORS - share) if marked_errors(record) else 1.0
        if quality is not None and record.translation:
            found.setdefault(record.translation, {})[number] = quality
    return found
