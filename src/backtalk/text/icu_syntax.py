"""Parsing and writing ICU MessageFormat."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

MAX_DEPTH = 8
CHOICE = re.compile(
    r"\{\s*+(?P<name>[\w.-]++)\s*+,\s*+(?P<kind>plural|selectordinal|select)\s*+,(?:\s*+offset:\s*+(?P<offset>\d{1,6}+))?"
)
_SELECTOR = re.compile(r"(\s*+)([^\s{}]++)(\s*+)\{")
_END = re.compile(r"\s*+\}")
# Angular writes variables in double braces, and FormatJS quotes a tag that is meant as text.
_ARGUMENT = re.compile(
    r"\{\s*+(?P<name>[\w.-]++)\s*+(?:,(?:[^{}']++|'[^']*+')*+)?\}|\{\{[^{}]*+\}\}|'<[^'<>{}]*+>'(?!')"
)
_QUOTED = re.compile(r"'((?:[^']++|'')*+)(?:'|\Z)")
_PLAIN = re.compile(r"[^{}#']++|''|.", re.DOTALL)


@dataclass(frozen=True)
class Argument:
    """A variable such as `{name}` or `{total, number}`, as it is written."""

    written: str
    name: str


@dataclass(frozen=True)
class Quoted:
    """Text that was quoted because it has braces or `#`."""

    text: str


@dataclass(frozen=True)
class Count:
    """The `#` of the plural with this variable and offset."""

    name: str
    offset: int


@dataclass(frozen=True)
class Choice:
    """A `plural`, `selectordinal` or `select`. `layout` is its opening and its spacing, as they are written."""

    name: str
    kind: str
    offset: int
    branches: dict[str, "Message"]
    layout: tuple[str, str, str, str, str] = field(compare=False)

    @property
    def count(self) -> Count | None:
        return None if self.kind == "select" else Count(self.name, self.offset)


Node = str | Argument | Quoted | Count | Choice
Message = tuple[Node, ...]


def parse(text: str) -> Message:
    """Raises ValueError if the text is not valid, or is nested over `MAX_DEPTH` deep."""
    message, end = _message(text, 0, None, 0)
    if end < len(text):
        raise ValueError("it has a `}` too many")
    return message


def _message(text: str, at: int, count: Count | None, depth: int) -> tuple[Message, int]:
    nodes: list[Node] = []
    while at < len(text) and text[at] != "}":
        if opening := CHOICE.match(text, at):
            choice, at = _choice(text, opening, count, depth + 1)
            nodes.append(choice)
            continue
        if found := _ARGUMENT.match(text, at):
            nodes.append(Argument(found[0], found["name"] or "value"))
        elif text[at] == "{":
            raise ValueError("it has a `{` that starts no variable")
        elif text.startswith(("'{", "'}", "'#") if count else ("'{", "'}"), at) and (found := _QUOTED.match(text, at)):
            nodes.append(Quoted(found[1].replace("''", "'")))
        elif found := _PLAIN.match(text, at):
            nodes.append(count if count and found[0] == "#" else found[0].replace("''", "'"))
        at = found.end() if found else len(text)
    return tuple(nodes), at


def _choice(text: str, opening: re.Match[str], count: Count | None, depth: int) -> tuple[Choice, int]:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")
    name, kind, offset = opening["name"], opening["kind"], int(opening["offset"] or 0)
    at, branches, selectors = opening.end(), dict[str, Message](), []
    while selector := _SELECTOR.match(text, at):
        message, at = _message(text, selector.end(), count if kind == "select" else Count(name, offset), depth)
        branches.setdefault(selector[2], message)
        selectors.append(selector)
        at += 1
    if not (branches and at <= len(text) and (end := _END.match(text, at))):
        raise ValueError(f"its {kind} for `{name[:40]}` has no branches, or is not closed")
    between = selectors[-1][1] if len(selectors) > 1 else selectors[0][1] or " "
    layout = opening[0], selectors[0][1], between, selectors[0][3], end[0]
    return Choice(name, kind, offset, branches, layout), end.end()


def write(message: Iterable[Node], double_apostrophes: bool, parent: Choice | None = None, plural: bool = False) -> str:
    """Return a message's text. An apostrophe is doubled only where it must be, unless `double_apostrophes` is set."""
    parts = []
    for is_text, nodes in groupby(message, lambda node: isinstance(node, str | Quoted)):
        if is_text:
            text = "".join(node.text if isinstance(node, Quoted) else str(node) for node in nodes)
            parts.append(_escaped(text, "{}#" if plural else "{}", double_apostrophes))
        else:
            parts += (_written(node, double_apostrophes, parent, plural) for node in nodes)
    return "".join(parts)


def _written(node: Node, double_apostrophes: bool, parent: Choice | None, plural: bool) -> str:
    if isinstance(node, Choice):
        opening, first, between, before_brace, closing = node.layout
        branches = (
            f"{selector}{before_brace}{{{write(message, double_apostrophes, node, plural or bool(node.count))}}}"
            for selector, message in node.branches.items()
        )
        return opening + first + between.join(branches) + closing
    if isinstance(node, Count):
        if parent and parent.count == node:
            return "#"
        # `#` means the number only directly inside its plural.
        return (
            f"{{{node.name}, plural, offset:{node.offset} other {{#}}}}" if node.offset else f"{{{node.name}, number}}"
        )
    return node.written if isinstance(node, Argument) else ""


def _escaped(text: str, special: str, double_apostrophes: bool) -> str:
    def escape(found: re.Match[str]) -> str:
        doubled = found[0].replace("'", "''")
        return doubled if found[0][0] == "'" else f"'{doubled}'"

    apostrophes = "'++" if double_apostrophes else r"''++|'(?=[{}#<>|]|\Z)"
    return re.sub(f"[{special}][{special}']*+|{apostrophes}", escape, text)
