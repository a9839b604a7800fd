"""Translating HTML: scripts, styles and comments stay unchanged, and the model's output cannot become markup."""

import html
import re
from collections.abc import Sequence

_KEPT = re.compile(
    r"<(script|style|pre|textarea)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<[!?][^<>]*>", re.IGNORECASE | re.DOTALL
)
_MARKUP = re.compile(r"(<[^<>]*>|&#?\w+;)")


def cut_html(text: str) -> list[str]:
    """Split HTML into pieces. The pieces at even indices are translated, and those at odd indices are kept."""
    pieces, done = [], 0
    for kept in _KEPT.finditer(text):
        pieces += [text[done : kept.start()], kept[0]]
        done = kept.end()
    return [*pieces, text[done:]]


def join_html(pieces: Sequence[str], translations: Sequence[str]) -> str:
    """Join the pieces with their translations. Tags and entities that the source piece lacks are escaped."""
    joined = list(pieces)
    for at, translation in zip(range(0, len(pieces), 2), translations, strict=True):
        known = set(_MARKUP.findall(pieces[at]))
        joined[at] = "".join(
            part if part in known else html.escape(part, quote=False) for part in _MARKUP.split(translation)
        )
    return "".join(joined)
