"""Parsing XML as a stream of elements, without resolving entities or using the network.

A character that XML forbids invalidates only the element that contains it, and not the whole file.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from secrets import token_hex
from typing import Any

from lxml import etree

from backtalk.errors import InputError
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, Row

LANGUAGE, SPACE = (f"{{http://www.w3.org/XML/1998/namespace}}{name}" for name in ("lang", "space"))
FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Element = Any
_ROOT = re.compile(r"(?s)(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\])?\s*>)*+<(?:\w+:)?(\w+)")
_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)(?:#(?:x([0-9a-fA-F]{1,20})|([0-9]{1,20}));)?")
_UNFINISHED_REFERENCE = re.compile(r"&[#\w]{0,22}\Z")
# This marker is put before anything that would stop the parser. It is valid XML, and is random so that no file contains
# it.
_MARK = f"\ufdd0{token_hex(8)}"
_MARK_AS_REFERENCE = _MARK.replace("\ufdd0", "&#xFDD0;")


def root_of(file: TextFile) -> str | None:
    """Return the name of the root element in lower case, or None if the file does not start like XML."""
    return root[1].lower() if (root := _ROOT.match(file.head)) else None


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def rows(
    file: TextFile, root: str, names: Iterable[str], read: Callable[[str, Element], Iterable[Row | BadRow]]
) -> Iterator[Row | BadRow]:
    """Yield the rows that `read(place, element)` returns for each element that has one of these names.

    If `read` raises ValueError, the element becomes a bad row.
    """
    for element in elements(file, root, names):
        place = f"{file.name}, line {element.sourceline}"
        try:
            found = list(read(place, element))
        except ValueError as error:
            found = [BadRow(place, str(error))]
        yield from found


def checked(text: str | None) -> str:
    """Return a text or an attribute value as the file has it. Raises ValueError if it holds anything XML forbids."""
    _, mark, after = (text or "").partition(_MARK)
    if mark:
        reference = re.match(r"[#\w]{1,22};", after)
        if not reference:
            raise ValueError("has a bare `&`; write it as `&amp;`")
        if reference[0].startswith("#"):
            raise ValueError(f"has the character &{reference[0]}, which XML forbids; remove it")
        raise ValueError(f"has the unknown entity &{reference[0]}; write the character itself")
    # In a CDATA section an ampersand is ordinary text, and references are not resolved.
    return (text or "").replace(_MARK_AS_REFERENCE, "&")


def elements(file: TextFile, root: str, names: Iterable[str]) -> Iterator[Element]:
    """Yield each element with one of these names, and then free it. Its ancestors keep their attributes."""
    if root_of(file) != root:
        raise InputError(f"{file.name} is not {root.upper()}: it does not begin with <{root}>. Check the --format.")
    if "<!ENTITY" in file.head[: len(_ROOT.match(file.head)[0])]:  # type: ignore[index]
        raise InputError(f"{file.name} declares XML entities, which are not read. Export it again without them.")
    safe_options = {
        "resolve_entities": False,
        "no_network": True,
        "load_dtd": False,
        "remove_comments": True,
        "remove_pis": True,
    }
    # `huge_tree` is needed because an XLIFF file may embed the whole original document as one text.
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{name}" for name in names], encoding="utf-8", huge_tree=True, **safe_options
    )
    begun = False
    try:
        for piece in _marked(file.pieces()):
            parser.feed((piece if begun else piece.lstrip()).encode())
            begun = begun or not piece.isspace()
            for _, element in parser.read_events():
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise InputError(f"{file.name} is not valid XML: {error.msg}. Export it again.") from None


def inherited(element: Element, *names: str) -> str | None:
    """Return the value of one of these attributes on the element, or else on its nearest ancestor that has one."""
    while element is not None:
        for name in names:
            if value := element.get(name):
                return checked(value)
        element = element.getparent()
    return None


def _marked(pieces: Iterable[str]) -> Iterator[str]:
    """Replace each forbidden character, and each `&` that does not begin an allowed reference, with the marker."""
    unfinished = ""
    for piece in pieces:
        piece = unfinished + piece
        cut = _UNFINISHED_REFERENCE.search(piece, max(0, len(piece) - 23))
        piece, unfinished = (piece[: cut.start()], cut[0]) if cut else (piece, "")
        if piece:
            yield FORBIDDEN.sub(lambda found: f"{_MARK}#x{ord(found[0]):X};", _AMPERSAND.sub(_marked_reference, piece))
    if unfinished:
        yield unfinished


def _marked_reference(found: re.Match[str]) -> str:
    number = int(found[1], 16) if found[1] else int(found[2] or 0)
    allowed = number <= 0x10FFFF and not FORBIDDEN.match(chr(number))
    return found[0] if allowed else _MARK_AS_REFERENCE + found[0][1:]
