"""Matching a search query against the translation that the user clicked (Kreutzer, 2020, §4.1.2)."""

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from backtalk.feedback.record import Record
from backtalk.text.words import distinct_words, find_words

_MAX_MISSING = 0.9
# Soft matching compares each word with every word of the translation. Longer queries are matched exactly.
_MAX_SOFT_WORDS = 100


def _first_similar(wanted: str, words: list[str]) -> str | None:
    # No word further away can be within 30%: one edit needs a word of 4 letters, and two edits a word of 7.
    max_edits = min(2, (len(wanted) - 1) // 2)
    near = process.extract_iter(wanted, words, scorer=Levenshtein.distance, score_cutoff=max_edits)
    return next((word for word, distance, _ in near if distance < 0.3 * max(len(word), len(wanted))), None)


def query_matches(query: str, translation: str, *, soft: bool = False) -> list[tuple[int, int]]:
    """For each distinct word of the query, return the range of its first match in the translation, ignoring case.

    With `soft`, a word also matches if its edit distance is under 3, and under 30% of the longer word's length.
    """
    firsts: dict[str, tuple[int, int]] = {}
    for word in find_words(translation):
        firsts.setdefault(word[0].casefold(), word.span())
    wanted = sorted(distinct_words(query))
    if soft and len(wanted) <= _MAX_SOFT_WORDS:
        words = list(firsts)
        wanted = [similar for word in wanted if (similar := _first_similar(word, words))]
    return [firsts[word] for word in wanted if word in firsts]


def query_recall(query: str, translation: str, *, soft: bool = False) -> float:
    """Return the share of the query's distinct words that occur in the translation."""
    return len(query_matches(query, translation, soft=soft)) / max(1, len(distinct_words(query)))


def query_defect(record: Record) -> str | None:
    """Return why a query cannot be used as feedback, or None. The last two checks need `query_translation`."""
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
