"""Extracting the text of a TMX or XLIFF segment, without its inline formatting codes.

Paired codes are dropped. A standalone code becomes the variable or tag that it holds, or else `<x id="1"/>`.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from backtalk.formats.files import xml
from backtalk.text.placeholders import PlaceholderFinder

MAX_DEPTH = 100
MEMOQ = "{MQXliff}"
# Any number of codes may refer to the same original data, so a longer one would let a small file fill the memory.
_MAX_DATA_LENGTH = 1000
# These elements hold the original file's formatting, and no text: the paired codes, and the standalone codes.
_PAIRED, _STANDALONE = {"bpt", "ept", "it", "bx", "ex", "sc", "ec", "sm", "em"}, {"ph", "x", "ut"}
_find_placeholders = PlaceholderFinder()


class Code(NamedTuple):
    """A standalone code. `content` is what the code stands for in the original file.

    `shown` is the variable, tag or white space to put in the text, or None if the code does not hold one.
    """

    id: str
    content: str
    shown: str | None


Piece = str | Code


class Source:
    """A source segment with its `text`. Its codes are numbered by their id, or else by their position."""

    def __init__(self, pieces: Sequence[Piece]):
        codes = [piece for piece in pieces if isinstance(piece, Code)]
        self._ids, self._codes = {code.id for code in codes} - {""}, set(codes)
        numbers, self._without_id = [], []
        self._by_content: dict[str, list[str]] = {}
        for position, code in enumerate(codes, 1):
            numbers.append(code.id or (f"{position}_" if str(position) in self._ids else str(position)))
            self._by_content.setdefault(code.content, []).append(numbers[-1])
            if not (code.id or code.shown):
                self._without_id.append(numbers[-1])
        self._count, self.text = len(codes), _text(pieces, numbers)

    def translation(self, pieces: Sequence[Piece]) -> str:
        """Return a translation's text. Each code gets the number of the source's code with the same content.

        Codes with other content are matched by their id, or else in order.
        """
        codes, seen = [piece for piece in pieces if isinstance(piece, Code)], Counter[str]()
        matched = []
        for code in codes:
            same = self._by_content.get(code.content)
            if not same or (code.id and (code in self._codes or not code.content)):
                matched.append(code.id if code.id in self._ids or not self._without_id else "")
            else:
                matched.append(same[min(seen[code.content], len(same) - 1)])
                seen[code.content] += 1
        taken = set(matched)
        free = (number for number in self._without_id if number not in taken)
        numbers = [
            number or ("" if code.shown else next(free, code.id or str(self._count + position)))
            for position, (code, number) in enumerate(zip(codes, matched, strict=True), 1)
        ]
        return _text(pieces, numbers)


def original_data(unit: xml.Element) -> dict[str, str]:
    """Return the original codes of an XLIFF 2 unit, by id."""
    found = ((each.get("id"), each.text or "") for each in unit.iterfind("{*}originalData/{*}data"))
    return {id: text for id, text in found if id and len(text) <= _MAX_DATA_LENGTH}


def pieces_of(segment: xml.Element | None, data: Mapping[str, str] | None = None, gap: str = "") -> list[Piece]:
    """Return the segment's texts and standalone codes, in order. Raises ValueError if the segment is invalid.

    Args:
        data: the original codes of XLIFF 2, by id.
        gap: is inserted between two marked segments that have no space between them.
    """
    pieces: list[Piece] = []
    stack, segment_begins = [] if segment is None else [(segment, 0)], False
    while stack:
        element, depth = stack.pop()
        piece: Piece = ""
        if isinstance(element, str):
            piece = xml.checked(element)
        elif depth > MAX_DEPTH:
            raise ValueError(f"has tags nested over {MAX_DEPTH} deep")
        elif (name := xml.name_of(element)) in _STANDALONE:
            piece = _code(element, data or {})
        elif name == "cp":
            piece = _code_point(element.get("hex", ""))
        elif name not in _PAIRED and not _is_tracked_deletion(element):
            segment_begins = segment_begins or element.get("mtype") == "seg"
            for child in reversed(element):
                stack += [(child.tail or "", 0), (child, depth + 1)]
            stack.append((element.text or "", 0))
        if piece:
            pieces += [gap, piece] if gap and segment_begins and pieces and touch(pieces[-1], piece) else [piece]
            segment_begins = False
    return pieces


def touch(before: Piece, after: Piece) -> bool:
    """Whether there is no white space between two pieces."""
    last, first = (piece if isinstance(piece, str) else piece.shown or "<>" for piece in (before, after))
    return not (last[-1].isspace() or first[0].isspace())


def _text(pieces: Sequence[Piece], numbers: Sequence[str]) -> str:
    unused, texts = iter(numbers), []
    for piece in pieces:
        if isinstance(piece, Code):
            number = next(unused)
            piece = piece.shown or f'<x id="{number}"/>'
        texts.append(piece)
    return "".join(texts)


def _is_tracked_deletion(element: xml.Element) -> bool:
    """Whether the element is a deletion that Trados or memoQ keeps among its tracked changes."""
    return element.get("mtype") in ("x-sdl-deleted", "x-sdl-feedback-deleted") or element.get(f"{MEMOQ}tctype") == "del"


def _code(element: xml.Element, data: Mapping[str, str]) -> Code:
    given = [data.get(element.get("dataRef")), element.text, *map(element.get, ("equiv-text", "equiv", "disp"))]
    contents = [xml.checked(content) for content in given if content]
    showable = (
        content
        for content in contents
        if content.isspace() or [each.text for each in _find_placeholders(content)] == [content]
    )
    id = re.sub(r"\W", "", element.get("x") or element.get("id") or "")
    return Code(id[:100], next(iter(contents), ""), next(showable, None))


def _code_point(digits: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{1,8}", digits) or int(digits, 16) > 0x10FFFF:
        raise ValueError(f"has a <cp> whose `hex`, {digits[:20]!r}, is not a character")
    return chr(int(digits, 16))
