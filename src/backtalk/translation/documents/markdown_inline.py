"""The content of a Markdown paragraph, heading or cell as text with inline codes, and back."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from markdown_it.token import Token

from backtalk.translation.documents.document import Segment
from backtalk.translation.documents.inline import Code, Node, Paragraph, has_letters, html_code, text_of
from backtalk.translation.documents.markdown_parser import MAX_NESTING, parse_inline

_SIGNS = re.compile(r"[\\`*\[\]<~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|!\Z")
_STARTS_BLOCK = re.compile(
    r"\A(\d{1,9}(?=[.)](?: |\Z))"
    r"|(?=[-+*](?: |\Z)|#{1,6}(?: |\Z)|[<>]|[-=_*|: ]+\Z|```|~~~|:::|!!!|\?\?\?|\$\$|\[.*\]:))"
)
_LINK_TITLE = re.compile(r"""(?<=\s")(?:[^"\\]|\\.)++(?="\s*\)\Z)""")


@dataclass
class _Markup:
    """The source before and after an element's content. `name` is that of the same element in HTML."""

    name: str
    opener: str
    closer: str


class InlineText:
    """`segments` has the text, and then the descriptions of its images and the titles of its links."""

    def __init__(self, content: str, place: str, references: dict[str, Any]):
        self._references, tokens = references, parse_inline(content, references)
        self._escapes: dict[int, str] = {}
        self._attributes: list[tuple[_Markup, str, str]] = []
        self._nodes = self._read(tokens)
        bare = "".join(token.content for token in tokens if token.type == "text")
        self._escapes = {code: written for code, written in self._escapes.items() if chr(code) not in bare}
        self._paragraph = Paragraph(self._nodes, place) if has_letters(text_of(self._nodes)) else None
        self.segments = [self._paragraph.segment] if self._paragraph else []
        self.segments += [Segment(text, place) for *_, text in self._attributes]

    def _read(self, tokens: Sequence[Token]) -> list[Node]:
        stack: list[list[Node]] = [[]]
        for token in tokens:
            if token.nesting and token.level >= MAX_NESTING and token.type.startswith(("em", "s")):
                continue
            if token.nesting > 0:
                stack.append([])
            elif token.nesting < 0:
                children = stack.pop()
                stack[-1].append(self._element(token, children))
            elif node := self._leaf(token):
                stack[-1].append(node)
        return stack[0]

    def _element(self, token: Token, children: list[Node]) -> Code:
        source, label_end = token.meta.get("source"), token.meta.get("label_end")
        if source is None:
            return Code("g", _Markup(token.tag, token.markup, token.markup), children)
        if label_end is None:
            return Code("x", _Markup("", source, ""))
        return Code("g", self._link("a", "[", source, label_end), children)

    def _link(self, name: str, opener: str, source: str, label_end: int) -> _Markup:
        """In `[label]` and `[label][]` the text is also the reference, which has to be stated once the text changes."""
        label, closer = source[source.index("[") + 1 : label_end], source[label_end:]
        markup = _Markup(name, opener, f"][{label}]" if closer in ("]", "][]") else closer)
        if (title := _LINK_TITLE.search(closer)) and has_letters(title[0]):
            self._attributes.append((markup, "title", html.unescape(re.sub(r"\\(\W)", r"\1", title[0]))))
        return markup

    def _leaf(self, token: Token) -> Node:
        if token.type == "text_special" and len(token.content) == 1 and not token.content.isspace():
            self._escapes[ord(token.content)] = token.markup
        if token.type in ("text", "text_special", "softbreak"):
            return " " if token.type == "softbreak" else token.content
        if token.type == "html_inline":
            return html_code(token.content)
        if token.type == "hardbreak":
            return Code("br", _Markup("", "  \n", ""))
        source = token.meta["source"]
        if token.type == "image":
            markup = self._link("", source[: token.meta["label_end"]], source, token.meta["label_end"])
            parts = token.children or []
            if has_letters(token.content) and all(each.type in ("text", "text_special") for each in parts):
                self._attributes.append((markup, "description", "".join(each.content for each in parts)))
            return Code("x", markup)
        is_mark = token.type == "kept" and re.match(r"\[\^|\[.\] |\{[#.:]", source)
        return Code("wbr" if is_mark else "x", _Markup("", source, ""))

    def write(self, translations: Sequence[str], warnings: list[str]) -> str | None:
        """Return the translated source, with as few escapes as will keep its text as text; or None if it stays."""
        nodes = self._paragraph.restore(translations[0], warnings) if self._paragraph else None
        changed = nodes is not None
        for (markup, kind, old), new in zip(self._attributes, translations[bool(self._paragraph) :], strict=True):
            if new != old:
                changed, new = True, _SIGNS.sub(r"\\\g<0>", " ".join(new.split()))
                if kind == "description":
                    markup.opener = f"![{new}"
                elif title := _LINK_TITLE.search(markup.closer):
                    escaped = new.replace('"', '\\"')
                    markup.closer = markup.closer[: title.start()] + escaped + markup.closer[title.end() :]
        if not changed:
            return None
        nodes = _tidied(self._nodes if nodes is None else nodes)
        for escape, as_html in ((False, False), (True, False), (True, True)):
            source = "".join(self._source(nodes, escape, as_html, True)).strip(" ")
            if as_html or _outline(InlineText(source, "", self._references)._nodes) == _outline(nodes):
                break
        return source

    def _source(self, nodes: Sequence[Node], escape: bool, as_html: bool, starts_line: bool) -> Iterator[str]:
        """Emphasis cannot start or end everywhere, as inside a word or next to punctuation. Then it becomes HTML."""
        for node in nodes:
            if isinstance(node, str):
                text = _SIGNS.sub(r"\\\g<0>", node) if escape else node.translate(self._escapes)
                yield _STARTS_BLOCK.sub(r"\1\\", text.lstrip(" ")) if starts_line else text
            elif isinstance(markup := node.value, str):
                yield markup
            else:
                is_html = as_html and markup.name in ("em", "strong", "s")
                yield f"<{markup.name}>" if is_html else markup.opener
                yield from self._source(node.children, escape, as_html, False)
                yield f"</{markup.name}>" if is_html else markup.closer
            starts_line = isinstance(node, Code) and node.tag == "br"


def _tidied(nodes: Sequence[Node]) -> list[Node]:
    """Join neighbouring texts, move spaces out of the ends of elements, and drop emphasis that has no content."""
    flat: list[Node] = []
    for node in nodes:
        if isinstance(node, str) or node.tag != "g":
            flat.append(re.sub(r"[\r\n]+", " ", node) if isinstance(node, str) else node)
            continue
        children, spaces = _tidied(node.children), ["", ""]
        for at, strip in ((0, str.lstrip), (-1, str.rstrip)):
            if children and isinstance(edge := children[at], str) and strip(edge) != edge:
                children[at], spaces[at] = strip(edge), " "
        children = [child for child in children if child]
        flat += [spaces[0], *[Code("g", node.value, children)] * bool(children or node.value.name == "a"), spaces[1]]
    joined: list[Node] = []
    for node in filter(None, flat):
        if joined and isinstance(last := joined[-1], str) and isinstance(node, str):
            joined[-1] = last + (node.lstrip(" ") if last.endswith(" ") else node)
        else:
            joined.append(node)
    return joined


def _outline(nodes: Sequence[Node]) -> str:
    """Return the text and the elements, without white space, for comparing what was meant with what a parser reads."""
    parts = []
    for node in nodes:
        if isinstance(node, str):
            parts.append("".join(node.split()))
        elif isinstance(markup := node.value, str):
            parts.append(f"\0{markup}\0")
        else:
            target = markup.closer if markup.name in ("", "a") else ""
            parts.append(f"\0{markup.name or markup.opener}\0{_outline(node.children)}\0{target}\0")
    return "".join(parts)
