"""A Word paragraph as text with inline codes, and back. Whatever is not text is moved, and never rebuilt."""

from collections.abc import Hashable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

from lxml import etree

from backtalk.formats.files.xml import FORBIDDEN, SPACE, Element, name_of
from backtalk.translation.documents.inline import Code, Node, Run, group_runs
from backtalk.translation.documents.office_package import sibling_tag

_CONTAINERS = frozenset(["hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo", "sdt"])
_PROPERTIES = frozenset(["pPr", "rPr", "smartTagPr", "customXmlPr"])
# Word computes these again: the marks of the spelling checker and of the last layout, and optional hyphens.
_DROPPED = frozenset(["proofErr", "lastRenderedPageBreak", "softHyphen"])
_BREAKS = frozenset(["br", "cr", "tab", "ptab"])
_WORD_LIKE = frozenset(["sym", "oMath", "fldSimple", "sdt", "object", "ruby", "pgNum"])
# The text of such a content control comes from its data.
_COMPUTED_CONTROLS = frozenset(["dataBinding", "date", "dropDownList", "comboBox", "checkbox", "citation"])
_INVISIBLE_PROPERTIES = frozenset(["lang", "noProof", "webHidden"])
_NO_BREAK_HYPHEN = "\u2011"
_MAX_FIELD_DEPTH = 20


class _Part(NamedTuple):
    """A child of a paragraph; or a child of a run, with that run."""

    element: Element
    run: Element | None = None

    @property
    def field_mark(self) -> str | None:
        """`begin`, `separate` or `end`, if this is one of the three marks of a field."""
        is_mark = name_of(self.element) == "fldChar"
        return self.element.get(sibling_tag(self.element, "fldCharType")) if is_mark else None


@dataclass(frozen=True)
class _Wrapper:
    """An element around runs, such as a link; or the parts before and after the text of a field."""

    usual: Run | None
    element: Element | None = None
    before: Sequence[_Part] = ()
    after: Sequence[_Part] = ()


def read_paragraph(paragraph: Element) -> tuple[Run | None, list[Node]]:
    """Return a run in the paragraph's usual format, and the paragraph's content."""
    return group_runs(list(_items(list(_parts(paragraph)), 0)))


def _parts(parent: Element) -> Iterator[_Part]:
    for child in parent.iterchildren(etree.Element):
        is_run = child.tag == sibling_tag(parent, "r")
        for element in child.iterchildren(etree.Element) if is_run else [child]:
            if name_of(element) not in _PROPERTIES | _DROPPED:
                yield _Part(element, child if is_run else None)


def _content(element: Element) -> Element | None:
    """Return the element that holds a container's runs, or None if the element has no text to translate."""
    if name_of(element) == "sdt":
        is_computed = any(name_of(each) in _COMPUTED_CONTROLS for each in element.iterfind("{*}sdtPr/*"))
        return None if is_computed else element.find("{*}sdtContent")
    is_link = name_of(element) == "fldSimple" and _is_link(element.get(sibling_tag(element, "instr"), ""))
    return element if is_link or name_of(element) in _CONTAINERS else None


def _is_link(instruction: str) -> bool:
    return instruction.upper().split()[:1] == ["HYPERLINK"]


def _items(parts: Sequence[_Part], depth: int) -> Iterator[Run | Code]:
    fields, at = _fields(parts), 0
    while at < len(parts):
        (element, run), name = parts[at], name_of(parts[at].element)
        if at in fields:
            separator, end = fields[at]
            yield _field(
                parts[at : separator + 1], parts[separator + 1 : end], parts[max(end, separator + 1) : end + 1], depth
            )
            at = end
        elif run is not None and name in ("t", "noBreakHyphen"):
            if text := (element.text or "").replace("\n", " ") if name == "t" else _NO_BREAK_HYPHEN:
                yield Run(text, _look(run), run)
        elif run is None and (content := _content(element)) is not None:
            usual, nodes = read_paragraph(content)
            yield Code("g", _Wrapper(usual, element), nodes) if nodes else Code("wbr", [parts[at]])
        else:
            is_word = name in _WORD_LIKE or (name == "drawing" and element.find("{*}inline") is not None)
            yield Code("br" if name in _BREAKS else "x" if is_word else "wbr", [parts[at]])
        at += 1


def _fields(parts: Sequence[_Part]) -> dict[int, tuple[int, int]]:
    """Return by its start the separator and the end of each field that is whole. Without a separator, both are its end.

    A field that spans paragraphs, as a table of contents does, is not listed: its marks just keep their positions.
    """
    fields, begun = {}, list[list[int]]()
    for at, part in enumerate(parts):
        if (mark := part.field_mark) == "begin":
            begun.append([at])
        elif mark and begun:
            begun[-1].append(at)
            if mark == "end":
                start, separator, *_ = begun.pop()
                fields[start] = separator, at
    return fields


def _field(before: Sequence[_Part], result: Sequence[_Part], after: Sequence[_Part], depth: int) -> Code:
    """A link's text is translated. Any other result, such as a page number or a merge field, is Word's to compute."""
    instruction = "".join(part.element.text or "" for part in before if name_of(part.element) == "instrText")
    if result and _is_link(instruction) and depth < _MAX_FIELD_DEPTH:
        usual, nodes = group_runs(list(_items(result, depth + 1)))
        return Code("g", _Wrapper(usual, before=before, after=after), nodes)
    return Code("x" if result else "wbr", [*before, *result, *after])


def _look(run: Element) -> Hashable:
    """Return the run's properties, without those that a reader cannot see."""
    described = (
        (each.tag, tuple(sorted(pair for pair in each.items() if not pair[0].endswith("}hint"))))
        for each in run.iterfind("{*}rPr//*")
        if name_of(each) not in _INVISIBLE_PROPERTIES
    )
    return tuple(sorted(each for each in described if each[1] or not each[0].endswith("}rFonts")))


def write_paragraph(paragraph: Element, usual: Run | None, nodes: Sequence[Node]) -> None:
    """Replace the content of a paragraph, or of a container in one."""
    old = [child for child in paragraph if name_of(child) not in _PROPERTIES]
    # New elements are added first, so that an element that is moved never leaves its namespaces' scope.
    end = etree.SubElement(paragraph, "end")
    _append(paragraph, usual, nodes)
    unused = set(old).intersection(end.itersiblings(preceding=True))
    for child in (*unused, end):
        paragraph.remove(child)


def _append(parent: Element, usual: Run | None, nodes: Sequence[Node]) -> None:
    for node in nodes:
        if isinstance(node, str):
            _append_text(_new_run(parent, usual.format if usual else None), node)
        elif isinstance(node.value, Run):
            _append(parent, node.value, node.children)
        elif not isinstance(wrapper := node.value, _Wrapper):
            _move(parent, node.value)
        elif wrapper.element is None:
            _move(parent, wrapper.before)
            _append(parent, wrapper.usual or usual, node.children)
            _move(parent, wrapper.after)
        else:
            parent.append(wrapper.element)
            write_paragraph(_content(wrapper.element), wrapper.usual or usual, node.children)


def _new_run(parent: Element, model: Element | None) -> Element:
    run = etree.SubElement(parent, sibling_tag(parent, "r"), {} if model is None else dict(model.attrib))
    run.extend(map(deepcopy, () if model is None else model.iterfind("{*}rPr")))
    return run


def _append_text(run: Element, text: str) -> None:
    for number, line in enumerate(FORBIDDEN.sub("", text).replace("\r", "").split("\n")):
        if number:
            etree.SubElement(run, sibling_tag(run, "br"))
        for at, piece in enumerate(line.split(_NO_BREAK_HYPHEN)):
            if at:
                etree.SubElement(run, sibling_tag(run, "noBreakHyphen"))
            if piece:
                etree.SubElement(run, sibling_tag(run, "t"), {SPACE: "preserve"}).text = piece


def _move(parent: Element, parts: Sequence[_Part]) -> None:
    for element, run in parts:
        (parent if run is None else _new_run(parent, run)).append(element)
