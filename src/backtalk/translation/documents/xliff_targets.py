"""Putting a proposed target into an XLIFF unit, in the places and with the states that the standard gives."""

from copy import deepcopy
from itertools import count

from lxml import etree

from backtalk.formats.bilingual.xliff import OWN_SYSTEM
from backtalk.formats.files import xml

_MATCHES = "urn:oasis:names:tc:xliff:matches:2.0"
_SUB_STATE = "backtalk:needs-review"


def needs_target(holder: xml.Element) -> bool:
    """Whether a `trans-unit` or `segment` has an empty target, or a copy of its source that is marked untranslated."""
    source, target = holder.find("{*}source"), holder.find("{*}target")
    if target is None or source is None:
        return True
    text = "".join(target.itertext())
    if not text.strip() and all(xml.name_of(each) in ("mrk", "g", "pc") for each in target.iterdescendants("{*}*")):
        return True
    untranslated = target.get("state") in ("new", "needs-translation") or holder.get("state") == "initial"
    return untranslated and holder.get("subState") != _SUB_STATE and text == "".join(source.itertext())


def propose(holder: xml.Element, translated: xml.Element, language: str, system: str, matches: "Matches") -> None:
    """Give a `trans-unit` or `segment` the content of `translated` as its target."""
    source, target = holder.find("{*}source"), holder.find("{*}target")
    if target is None:
        target = holder.makeelement(_beside(source, "target"))
        insert_after([*holder.iterchildren("{*}source", "{*}seg-source")][-1], target)
    target.text, target[:] = translated.text, list(translated)
    if source.get(xml.SPACE):
        target.set(xml.SPACE, source.get(xml.SPACE))
    if source.get(xml.LANGUAGE) or target.get(xml.LANGUAGE):
        target.set(xml.LANGUAGE, xml.inherited(holder, "target-language", "trgLang") or language)
    copies = [deepcopy(source), deepcopy(target)]
    for copy in copies:
        copy.tail = None
        copy.attrib.clear()
        copy.attrib.update({xml.SPACE: source.get(xml.SPACE)} if source.get(xml.SPACE) else {})
    if xml.name_of(holder) == "segment":
        holder.attrib.update({"state": "initial", "subState": _SUB_STATE})
        matches.add(holder, copies, system)
    else:
        target.set("state", "needs-review-translation")
        target.attrib.pop("state-qualifier", None)
        holder.attrib.pop("approved", None)
        _add_alternative(holder, copies, system)


def insert_after(sibling: xml.Element, element: xml.Element) -> None:
    """Insert an element with the indentation of its sibling."""
    previous = sibling.getprevious()
    before = (sibling.getparent().text if previous is None else previous.tail) or ""
    element.tail, sibling.tail = sibling.tail, before if before.isspace() else None
    sibling.addnext(element)


def _add_alternative(unit: xml.Element, copies: list[xml.Element], system: str) -> None:
    alternative = unit.makeelement(_beside(unit, "alt-trans"), origin=system)
    copies[1].set("state-qualifier", "mt-suggestion")
    # Elements of other namespaces must come last.
    insert_after([*unit.iterchildren(_beside(unit, "*"))][-1], alternative)
    alternative.extend(copies)
    for earlier in unit.findall("{*}alt-trans")[:-1]:
        if OWN_SYSTEM.fullmatch(earlier.get("origin", "")):
            unit.remove(earlier)


class Matches:
    """Records the proposals of XLIFF 2 in the module for translation candidates."""

    def __init__(self) -> None:
        self._unit: xml.Element = None

    def add(self, segment: xml.Element, copies: list[xml.Element], system: str) -> None:
        if segment.getparent() is not self._unit:
            self._start(segment.getparent())
        # A match refers to its segment by id.
        segment.set("id", segment.get("id") or next(self._free_ids))
        attributes = {"ref": f"#{segment.get('id')}", "type": "mt", "origin": system}
        match = etree.SubElement(self._matches, f"{{{_MATCHES}}}match", attributes)
        references = (each.items() for each in copies[0].iter("{*}*"))
        if used := {id for each in references for name, id in each if name.startswith("dataRef") and id in self._data}:
            data = etree.SubElement(match, _beside(segment, "originalData"))
            data.extend(deepcopy(self._data[id]) for id in sorted(used))
        match.extend(copies)

    def _start(self, unit: xml.Element) -> None:
        taken = {each.get("id") for each in unit.iter("{*}*")}
        self._unit, self._free_ids = unit, (id for id in map("s{}".format, count(1)) if id not in taken)
        self._data = {each.get("id"): each for each in unit.iterfind("{*}originalData/{*}data")}
        self._matches = unit.find(f"{{{_MATCHES}}}matches")
        if self._matches is None:
            self._matches = unit.makeelement(f"{{{_MATCHES}}}matches", nsmap={"mtc": _MATCHES})
            self._matches.tail = unit.text
            unit.insert(0, self._matches)


def _beside(element: xml.Element, name: str) -> str:
    """Return the tag with this name in the element's namespace."""
    return f"{{{etree.QName(element).namespace or ''}}}{name}"
