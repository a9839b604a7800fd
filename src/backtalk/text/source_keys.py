"""The keys that decide whether two sources are the same. Projects store the keys, so a change needs a migration."""

import hashlib
import unicodedata
from itertools import groupby

import regex

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# The two half-width sound marks of katakana are letters that decompose to combining marks.
_MANY_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{32,}")


def _in_canonical_order(marks: regex.Match[str]) -> str:
    """Decompose and sort combining marks as Unicode normalisation does, but without its quadratic sorting time."""
    decomposed = "".join(unicodedata.normalize("NFKD", mark) for mark in marks[0])
    runs = groupby(decomposed, key=lambda mark: unicodedata.combining(mark) > 0)
    return "".join(mark for _, run in runs for mark in sorted(run, key=unicodedata.combining))


def normalise(text: str) -> str:
    """Return the words of a text, without case, punctuation or spacing."""
    folded = unicodedata.normalize("NFKC", _MANY_MARKS.sub(_in_canonical_order, text)).casefold()
    return " ".join(_WORD.findall(folded)) or folded.strip()


def source_key(source: str) -> str:
    return hashlib.sha256(normalise(source).encode()).hexdigest()[:32]
