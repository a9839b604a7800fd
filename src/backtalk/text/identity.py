"""What makes two sources the same. Projects store these keys, so changing them takes a migration."""

import hashlib
import unicodedata

import regex

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


def normalise(text: str) -> str:
    """Return the words of a text, without case, punctuation or spacing."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(_WORD.findall(folded)) or folded.strip()


def source_key(source: str) -> str:
    return hashlib.sha256(normalise(source).encode()).hexdigest()[:32]
