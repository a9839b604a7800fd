"""A paragraph with formatting, as text with XLIFF's inline tags. The pipeline puts those around the right words."""

import html
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import regex

from backtalk.text.markup_patterns import TAG
from backtalk.translation.documents.document import Segment

_ANY_TAG = regex.compile(f"({TAG})")
_OUR_TAG = re.compile(r'</g>|<(?:g|x|wbr|br) id="(\d+)"/?>')


@dataclass
class Code:
    """A part of a paragraph that is not text. `value` is whatever the format needs to write it again.

    A `g` is around its `children`. An `x` may stand for a word, a `wbr` only has a position, and a `br` ends a
    sentence. The value of an `html` is a tag of the source, which the pipeline sees as it is.
    """

    tag: Literal["g", "x", "wbr", "br", "html"]
    value: Any
    children: list["Node"] = field(default_factory=list)


Node = str | Code


def html_code(markup: str) -> Code:
    return Code("html" if _ANY_TAG.fullmatch(markup) and not _OUR_TAG.match(markup) else "x", markup)


def text_of(nodes: Sequence[Node]) -> str:
    return "".join(node if isinstance(node, str) else text_of(node.children) for node in nodes)


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


class Paragraph:
    """Turns nodes into a segment, and its translation into nodes. Codes at the two ends are not in the segment."""

    def __init__(self, nodes: Sequence[Node], place: str):
        inner = [at for at, node in enumerate(nodes) if isinstance(node, str) or node.tag not in ("wbr", "br")]
        start, end = (inner[0], inner[-1] + 1) if inner else (0, 0)
        self._before, self._after, nodes = nodes[:start], nodes[end:], nodes[start:end]
        self._codes: list[Code] = []
        self._has_html = False
        is_markup = any(isinstance(node, Code) for node in nodes)
        self.segment = Segment("".join(self._markup(nodes)) if is_markup else text_of(nodes), place, is_markup)

    def _markup(self, nodes: Sequence[Node]) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, str):
                yield html.escape(node, quote=False)
            elif node.tag == "html":
                self._has_html = True
                yield node.value
            else:
                self._codes.append(node)
                yield f'<{node.tag} id="{len(self._codes)}"{"/" * (node.tag != "g")}>'
                yield from (*self._markup(node.children), "</g>") if node.tag == "g" else ()

    def restore(self, translation: str, warnings: list[str]) -> list[Node] | None:
        """Return the translation's nodes, or None if the paragraph is to stay as it is."""
        if translation.split() == self.segment.text.split():
            return None
        nodes = self._parse(translation) if self.segment.html else list[Node]([translation])
        if nodes is None:
            warnings.append(f"{self.segment.place}: The translation lost its formatting, so the source was kept.")
            return None
        return [*self._before, *nodes, *self._after]

    def _parse(self, translation: str) -> list[Node] | None:
        """Return None unless each code occurs exactly once, and the tags are well nested."""
        unused = {str(number): code for number, code in enumerate(self._codes, 1)}
        stack: list[list[Node]] = [[]]
        for at, part in enumerate(_ANY_TAG.split(translation)):
            if not (ours := at % 2 and _OUR_TAG.fullmatch(part)):
                stack[-1] += [Code("html", part) if at % 2 and self._has_html else html.unescape(part)] if part else []
            elif part == "</g>" and len(stack) > 1:
                stack.pop()
            elif code := unused.pop(ours[1], None):
                stack[-1].append(new := replace(code, children=[]))
                stack += [new.children] if code.tag == "g" else []
            else:
                return None
        return None if unused or len(stack) > 1 else stack[0]


@dataclass(frozen=True)
class Run:
    """Text in one format. Runs with the same `key` look the same, though their `format` may differ in details."""

    text: str
    key: Hashable
    format: Any


def group_runs(items: Sequence[Run | Code]) -> tuple[Run | None, list[Node]]:
    """Return a run in the format that most of the text has, and nodes with a `g` around the text in any other format.

    The value of such a `g` is its first run. Neighbours with the same key are joined, since editors split runs freely.
    """
    runs, lengths = [item for item in items if isinstance(item, Run)], Counter[Hashable]()
    for run in runs:
        lengths[run.key] += len(run.text.strip())
    usual = max(runs, key=lambda run: lengths[run.key], default=None)
    nodes: list[Node] = []
    group: Code | None = None
    pending: list[Node] = []
    for item in items:
        if isinstance(item, Code) and item.tag in ("g", "br"):
            nodes, group, pending = _joined(nodes, [*pending, item]), None, []
        elif isinstance(item, Code) or item.text == " ":
            # These are inside a group only if the group goes on after them.
            pending.append(item if isinstance(item, Code) else item.text)
        elif group and item.key == group.value.key:
            group.children, pending = _joined(group.children, [*pending, item.text]), []
        else:
            group = None if usual is None or item.key == usual.key else Code("g", item, [item.text])
            nodes, pending = _joined(nodes, [*pending, group or item.text]), []
    return usual, _joined(nodes, pending)


def _joined(nodes: list[Node], more: Sequence[Node]) -> list[Node]:
    """Add to the nodes, and join neighbouring texts."""
    for node in more:
        if nodes and isinstance(last := nodes[-1], str) and isinstance(node, str):
            nodes[-1] = last + node
        else:
            nodes.append(node)
    return nodes
