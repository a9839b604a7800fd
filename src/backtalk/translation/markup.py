"""`format=html`: keeping code as it is, and keeping the model's text from becoming markup."""

import html
import re
from collections.abc import Sequence

_KEPT = re.compile(
    r"<(script|style|pre|textarea)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<[!?][^<>]*>", re.IGNORECASE | re.DOTALL
)
_MARKUP = re.compile(r"(<[^<>]*>|&#?\w+;)")


def cut_html(text: str) -> list[str]:
    """Return the stretches to translate, at the even places, and those to keep between them."""
    pieces, done = [], 0
    for kept in _KEPT.finditer(text):
        pieces += [text[done : kept.start()], kept[0]]
        done = kept.end()
    return [*pieces, text[done:]]


def join_html(pieces: Sequence[str], translations: Sequence[str]) -> str:
    """Put the translations in their places. Only tags and entities that the source has stay markup."""
    joined = list(pieces)
    for at, translation in zip(range(0, len(pieces), 2), translations, strict=True):
        known = set(_MARKUP.findall(pieces[at]))
        joined[at] = "".join(
            part if part in known else html.escape(part, quote=False) for part in _MARKUP.split(translation)
        )
    return "".join(joined)
