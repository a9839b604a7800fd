"""Undoing a browser's rewriting of HTML, in which `<br/>` becomes `<br>` and `&rsquo;` becomes `’`.

Training compares the exact text, so it would otherwise take such changes for corrections.
"""

import html
import re

_MARKUP = re.compile(r"(</?[A-Za-z][^<>]*>|&#?\w+;)")


def _canonical_form(markup: str) -> str:
    """Return a canonical form, which is the same for all ways of writing one tag or character."""
    if markup.startswith("&"):
        return html.unescape(markup)
    return re.sub(r"""[\s"'=]""", "", html.unescape(markup[:-1].removesuffix("/"))).lower() + ">"


def restore_markup(correction: str, translation: str) -> str:
    """Return the correction with its tags and entities written as the translation writes them."""
    written = _MARKUP.findall(translation)
    variants: dict[str, list[str]] = {}
    for markup in reversed(written):
        variants.setdefault(_canonical_form(markup), []).append(markup)
    entities = {ord(canonical): found[-1] for canonical, found in variants.items() if len(canonical) == 1}
    parts = _MARKUP.split(correction)
    for at, part in enumerate(parts):
        if at % 2 == 0:
            parts[at] = part.translate(entities)
        elif found := variants.get(_canonical_form(part)):
            parts[at] = found.pop() if len(found) > 1 else found[0]
    return "".join(parts)
