"""A browser rewrites HTML: `<br/>` becomes `<br>`, and `&rsquo;` becomes `’`. Training compares the exact text."""

import html
import re

_MARKUP = re.compile(r"(</?[A-Za-z][^<>]*>|&#?\w+;)")


def _meaning(markup: str) -> str:
    """Return a text that two spellings of one tag or character share."""
    if markup.startswith("&"):
        return html.unescape(markup)
    return re.sub(r"""[\s"'=]""", "", html.unescape(markup[:-1].removesuffix("/"))).lower() + ">"


def respell_markup(correction: str, translation: str) -> str:
    """Return the correction with its tags and entities spelt as the translation spells them."""
    written = _MARKUP.findall(translation)
    spellings: dict[str, list[str]] = {}
    for markup in reversed(written):
        spellings.setdefault(_meaning(markup), []).append(markup)
    entities = {ord(meaning): found[-1] for meaning, found in spellings.items() if len(meaning) == 1}
    parts = _MARKUP.split(correction)
    for at, part in enumerate(parts):
        if at % 2 == 0:
            parts[at] = part.translate(entities)
        elif found := spellings.get(_meaning(part)):
            parts[at] = found.pop() if len(found) > 1 else found[0]
    return "".join(parts)
