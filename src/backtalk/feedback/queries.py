"""What a search query says about the translation that was clicked (Kreutzer, 2020, §4.1.2)."""

from rapidfuzz.distance import Levenshtein

from backtalk.feedback.record import Record
from backtalk.text.words import distinct_words, find_words

_MAX_MISSING = 0.9


def _alike(word: str, wanted: str, soft: bool) -> bool:
    if not soft:
        return word == wanted
    distance = Levenshtein.distance(word, wanted)
    return distance < 3 and distance < 0.3 * max(len(word), len(wanted))


def query_matches(query: str, translation: str, *, soft: bool = False) -> list[tuple[int, int]]:
    """Return the start and end of the first word that matches each of the query's distinct words, ignoring case.

    A soft match is under 3 edits away, and under 30% of the longer word.
    """
    words = find_words(translation)
    firsts = (
        next((word.span() for word in words if _alike(word[0].casefold(), wanted, soft)), None)
        for wanted in sorted(distinct_words(query))
    )
    return [span for span in firsts if span]


def query_recall(query: str, translation: str, *, soft: bool = False) -> float:
    """Return the share of the query's distinct words that the translation holds."""
    return len(query_matches(query, translation, soft=soft)) / max(1, len(distinct_words(query)))


def query_fault(record: Record) -> str | None:
    """Return why a query says nothing about the translation. The two filters need `query_translation`."""
    words = distinct_words(record.query or "")
    if not words:
        return "has a query without words"
    if record.query_translation is None:
        return None
    if words == distinct_words(record.query_translation):
        return "has a query that was not translated"
    if 1 - query_recall(record.query_translation, record.source) > _MAX_MISSING:
        return "has a query whose translation is not in the source"
    return None
