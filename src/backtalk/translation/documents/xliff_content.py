"""The content of an XLIFF source as a text with simple tags, and a translation of that text as content again."""

import re
from collections.abc import Iterator
from copy import deepcopy
from itertools import count

from lxml import etree

from backtalk.formats.bilingual.inline_codes import MAX_DEPTH
from backtalk.formats.files import xml

_CONTAINERS = ("g", "pc", "mrk")
_OPENERS = {"ept": "bpt", "ex": "bx", "ec": "sc", "em": "sm"}
_TAG = re.compile(r'(<g id="\d+">|</g>|<x id="\d+"/>)')


class Content:
    """A source's `text`, in which paired codes are `<g id="1">…</g>` and all others are `<x id="2"/>`.

    Raises ValueError if the codes are nested too deeply.
    """

    def __init__(self, source: xml.Element):
        self._numbers = count(1)
        # Each tag has its element, and the element that closes it if the pair is two elements.
        self._codes: dict[str, tuple[xml.Element, xml.Element | None]] = {}
        self._lookalikes: dict[str, str] = {}
        self.text = "".join(self._parts(source, 0))

    def _parts(self, parent: xml.Element, depth: int) -> Iterator[str]:
        if depth > MAX_DEPTH:
            raise ValueError(f"has tags nested over {MAX_DEPTH} deep")
        closers = _closers(parent)
        closing = set(closers.values())
        yield _TAG.sub(self._hide, parent.text or "")
        for child in parent:
            if child in closing:
                yield "</g>"
            elif child.tag not in (etree.Comment, etree.PI):
                kept = child.get("translate") == "no" or child.get("mtype") == "protected"
                holds_text = isinstance(child.tag, str) and xml.name_of(child) in _CONTAINERS and not kept
                number = next(self._numbers)
                tag = f'<g id="{number}">' if holds_text or child in closers else f'<x id="{number}"/>'
                self._codes[tag] = child, closers.get(child)
                yield tag
                yield from [*self._parts(child, depth + 1), "</g>"] if holds_text else []
            yield _TAG.sub(self._hide, child.tail or "")

    def _hide(self, lookalike: re.Match[str]) -> str:
        """Make a code of text that looks like one of these tags."""
        self._lookalikes[tag := f'<x id="{next(self._numbers)}"/>'] = lookalike[0]
        return tag

    def fill(self, target: xml.Element, translation: str) -> bool:
        """Make the translation the content of an element. Return False if it does not have the source's codes."""
        parts = _TAG.split(xml.FORBIDDEN.sub("", translation))
        if set(parts[1::2]) - {"</g>"} != {*self._codes, *self._lookalikes}:
            return False
        built = target.makeelement(target.tag)
        # For each open tag: the element to return to, and the code that closes the tag.
        parent, stack = built, list[tuple[xml.Element, xml.Element | None]]()
        for part in parts:
            if part in self._codes:
                element, closer = self._codes[part]
                is_container = part.startswith("<g") and closer is None
                parent.append(element.makeelement(element.tag, element.attrib) if is_container else _copy(element))
                stack += [(parent, closer)] * part.startswith("<g")
                parent = parent[-1] if is_container else parent
            elif part != "</g>":
                _append_text(parent, self._lookalikes.get(part, part))
            elif stack:
                parent, closer = stack.pop()
                parent.extend([] if closer is None else [_copy(closer)])
            else:
                return False
        if not stack:
            target.text, target[:] = built.text, list(built)
        return not stack


def _closers(parent: xml.Element) -> dict[xml.Element, xml.Element]:
    """Return the closing code of each opening code, among the children that are properly nested."""
    found, stack = {}, list[tuple[tuple[str, str], xml.Element]]()
    for child in parent.iterchildren("{*}*"):
        name, id = xml.name_of(child), child.get("startRef") or child.get("rid") or child.get("id")
        if name in _OPENERS.values():
            stack.append(((name, id), child))
        elif name in _OPENERS and stack and stack[-1][0] == (_OPENERS[name], id):
            found[stack.pop()[1]] = child
    return found


def _copy(element: xml.Element) -> xml.Element:
    copy = deepcopy(element)
    copy.tail = None
    return copy


def _append_text(parent: xml.Element, text: str) -> None:
    last = next(parent.iterchildren(reversed=True), None)
    if last is None:
        parent.text = (parent.text or "") + text
    else:
        last.tail = (last.tail or "") + text
