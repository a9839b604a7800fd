"""YAML message files. Only the scalars that change are written again, in their own style where that is safe."""

import json
import re
import textwrap
from collections.abc import Iterator
from functools import partial
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver

from backtalk.errors import InputError
from backtalk.formats.files.file import File, too_large
from backtalk.formats.files.textfile import TextFile
from backtalk.translation.documents.document import Document, DocumentOptions
from backtalk.translation.documents.message_tree import MAX_DEPTH, Entry, document_for
from backtalk.translation.documents.messages import newline_of

MAX_YAML_BYTES = 5 * 10**6
_RESOLVERS = [VersionedResolver(version) for version in ((1, 1), (1, 2))]
_PROPERTIES = re.compile(r"(?:[&!]\S*+(?:\s++|#[^\r\n]*+)++)*+")
_NEEDS_ESCAPE = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PLAIN = re.compile(r"[^\W\d_](?:[^:#]++|:(?=\S)|(?<=\S)#)*+(?<!\s)")
_BLOCK = re.compile(r"([|>][-+\d]*+)([^\r\n]*+)\r?\n?(.*)", re.DOTALL)


def read(file: File, options: DocumentOptions) -> Document:
    if len(file.start(MAX_YAML_BYTES + 1)) > MAX_YAML_BYTES:
        raise too_large(file.name, MAX_YAML_BYTES)
    text = TextFile(file, options.encoding).whole()
    try:
        roots = list(_roots(file.name, text))
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(
            f"{file.name}{f', line {mark.line + 1}:' if mark else ''} is not valid YAML: {cause}."
        ) from None
    return document_for(file.name, text, roots, options)


def _roots(name: str, text: str) -> Iterator[Entry]:
    """Yield the tree of each document. An alias is not followed, because its anchor's text is translated."""
    stream, newline, anchors = iter(YAML(typ="safe", pure=True).parse(text)), newline_of(text), set[str]()

    def node(event: Any, key: Any, flow: bool, depth: int) -> Entry:
        if depth > MAX_DEPTH:
            raise InputError(f"{name} is nested more than {MAX_DEPTH} levels deep, which is the limit.")
        entry = Entry(getattr(key, "value", None), event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent) and event.anchor not in anchors:
            raise InputError(f"{name}, line {entry.line}: is not valid YAML: `*{event.anchor[:40]}` has no anchor.")
        anchors.add(event.anchor)
        if isinstance(key, events.ScalarEvent):
            entry.key_span, entry.write_key = _span(key, text), partial(_inline, key.style, flow)
            gap = ", " if flow else newline + " " * key.start_mark.column
            entry.write_sibling = lambda new, value: (
                f"{_inline(key.style, flow, new)}: {_inline(event.style, flow, value)}{gap}"
            )
        if isinstance(event, events.ScalarEvent) and _is_text(event):
            # A character beyond U+FFFF may be escaped as two surrogates, as in JSON.
            entry.text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            entry.span = _span(event, text)
            is_block = event.style in ("|", ">")
            entry.write = (
                partial(_block, text[slice(*entry.span)], newline) if is_block else partial(_inline, event.style, flow)
            )
        elif isinstance(event, events.CollectionStartEvent):
            while not isinstance(first := next(stream), events.CollectionEndEvent):
                child = node(first, None, bool(event.flow_style), depth + 1)
                if isinstance(event, events.MappingStartEvent):
                    child = node(next(stream), first, bool(event.flow_style), depth + 1)
                entry.children.append(child)
        return entry

    for event in stream:
        if isinstance(event, events.NodeEvent):
            yield node(event, None, False, 0)


def _span(event: Any, text: str) -> tuple[int, int]:
    """Return the range of a scalar, without its anchor and tag."""
    start, end = event.start_mark.index, event.end_mark.index
    properties = _PROPERTIES.match(text, start, end) if event.anchor or event.tag else None
    return properties.end() if properties else start, end


def _is_text(event: Any) -> bool:
    if event.tag not in (None, "!", "tag:yaml.org,2002:str") or not event.value:
        return False
    # Ruby reads `:day` as a symbol. With a capital, `Yes` and `Off` are meant as labels.
    plain_text = _reads_as_text(event.value) and not re.fullmatch(r":\w+", event.value)
    return bool(event.style or event.tag or plain_text or event.value in ("Yes", "No", "On", "Off"))


def _reads_as_text(value: str) -> bool:
    """Whether both versions of YAML read a plain scalar as a string."""
    return all(str(each.resolve(ScalarNode, value, (True, False))).endswith(":str") for each in _RESOLVERS)


def _inline(style: str | None, flow: bool, text: str) -> str:
    if not _NEEDS_ESCAPE.search(text):
        if style == "'":
            return "'" + text.replace("'", "''") + "'"
        # Ruby reads `yes` and `null` in any letter case.
        is_plain = _PLAIN.fullmatch(text) and _reads_as_text(text) and _reads_as_text(text.lower())
        if not style and is_plain and not (flow and re.search(r"[,\[\]{}:?]", text)):
            return text
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def _block(written: str, newline: str, text: str) -> str:
    """Return a block scalar with the header and indentation of the `written` one, or else a quoted scalar."""
    header, comment, body = _BLOCK.fullmatch(written).groups()  # type: ignore[union-attr]
    old = [line for line in body.splitlines() if line.strip()]
    indentation = re.match(" *", old[0])[0] if old else ""  # type: ignore[index]
    ending = body[len(body.rstrip()) :].lstrip(" \t")
    lines = text.rstrip("\n").split("\n")
    if header[0] == ">":
        width = max(40, *(len(line.strip()) for line in old), 0)
        wrap = partial(textwrap.wrap, width=width, break_long_words=False, break_on_hyphens=False)
        lines = [part for at, line in enumerate(lines) for part in [""] * bool(at and line) + (wrap(line) or [""])]
    block = header + comment + "".join(newline + (line and indentation + line) for line in lines) + ending
    try:
        if YAML(typ="safe", pure=True).load(f"key: {block}") == {"key": text} and not re.search(r"\d", header):
            return str(block)
    except YAMLError:
        pass
    return _inline('"', False, text) + str(comment + ending)
