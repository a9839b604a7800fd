"""What a search query says about the translation that was clicked (Kreutzer, 2020, §4.1.2)."""

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from backtalk.feedback.record import Record
from backtalk.text.words import distinct_words, find_words

_MAX_MISSING = 0.9
# A soft match compares a word with all of the translation's. In a longer query than this, only equal words match.
_MAX_SOFT_WORDS = 100


def _first_alike(wanted: str, words: list[str]) -> str | None:
    # No word further away can be within 30%: one edit needs a word of 4 letters, and two edits a word of 7.
    most_edits = min(2, (len(wanted) - 1) // 2)
    near = process.extract_iter(wanted, words, scorer=Levenshtein.distance, score_cutoff=most_edits)
    return next((word for word, distance, _ in near if distance < 0.3 * max(len(word), len(wanted))), None)


def query_matches(query: str, translation: str, *, soft: bool = False) -> list[tuple[int, int]]:
    """Return the start and end of the first word that matches each of the query's distinct words, ignoring case.

    A soft match is under 3 edits away, and under 30% of the longer word.
    """
    firsts: dict[str, tuple[int, int]] = {}
    for word in find_words(translation):
        firsts.setdefault(word[0].casefold(), word.span())
    wanted = sorted(distinct_words(query))
    if soft and len(wanted) <= _MAX_SOFT_WORDS:
        words = list(firsts)
        wanted = [alike for word in wanted if (alike := _first_alike(word, words))]
    return [firsts[word] for word in wanted if word in firsts]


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
