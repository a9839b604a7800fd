"""How much one record approves of the translations in it, from 0 to 1."""

import regex

from backtalk.feedback.record import Kind, Record

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}\p{N}]+")


def query_recall(query: str, translation: str) -> float:
    """Return the share of the query's distinct words that the translation holds, ignoring case."""
    wanted, present = (set(_WORD.findall(text.casefold())) for text in (query, translation))
    return len(wanted & present) / len(wanted) if wanted else 0.0


def approvals(record: Record, kind: Kind) -> list[tuple[str, float]]:
    """Return each translation that the record's rating, preference or query judges, with its approval."""
    translation = record.translation or ""
    if kind == "rating":
        return [(translation, record.unit_rating or 0.0)]
    if kind == "query":
        return [(translation, query_recall(record.query or "", translation))]
    won = {"translation": 1.0, "other": 0.0}.get(record.preferred or "tie", 0.5)
    return [(translation, won), (record.other or "", 1 - won)]
