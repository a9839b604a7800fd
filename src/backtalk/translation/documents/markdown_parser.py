"""CommonMark with the usual extensions. Inline tokens remember their source, so that it can be written back."""

import re
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, autolink, backtick, image, link
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.dollarmath.index import math_inline_dollar
from mdit_py_plugins.footnote import footnote_plugin

MAX_NESTING = 32
"""The parser skips what is nested more deeply. A list counts twice, for itself and for its item."""

# The syntax of site generators: containers, alerts, a table of contents, template tags, attributes and MDX's imports.
_KEPT_LINE = re.compile(
    r":{3,}.*|\[![A-Z]+\]|\[\[?_?(?:TOC|toc)_?\]\]?|\{%[^{}]*%\}|\{\{[<%][^{}]*[>%]\}\}|\{:[^{}]*\}"
    r"""|import\s.*\sfrom\s+["'][^"']+["'];?"""
)
_KEPT_INLINE = re.compile(
    r"\{\{[^\n]{1,300}?\}\}|\{%[^\n]{1,300}?%\}|\{[#.:][^{}\n]{1,200}\}|\[\^[^\s\[\]]{1,50}\]|\[\[[^\[\]\n]{1,200}\]\]"
    r"|\A\[[ xX]\] |(?<!\S):[a-z0-9_+-]{2,40}:(?!\w)"
)
_SCHEME = re.compile(r"(?<![a-z])(?:https?|ftp)\Z")
_AFTER_SCHEME = re.compile(r"""://(?:\([^\s<>()]*+\)|[^\s<>()\[\]`"“”])+(?<![.,;:!?'’*_~])""")


def _kept_line(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    text = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].rstrip()
    if state.is_code_block(line) or len(text) > 1000 or not _KEPT_LINE.fullmatch(text):
        return False
    if not silent:
        state.line = line + 1
        state.push("kept", "", 0).content = text
    return True


def _kept_inline(state: StateInline, silent: bool) -> bool:
    if not (found := _KEPT_INLINE.match(state.src, state.pos, state.posMax)):
        return False
    # `[x] ` may start a task, but `[^1](url)` is a link.
    if found[0].endswith("]") and state.src.startswith("(", found.end()):
        return False
    if not silent:
        state.push("kept", "", 0).meta["source"] = found[0]
    state.pos = found.end()
    return True


def _bare_address(state: StateInline, silent: bool) -> bool:
    """Keep an address whole, as GitHub does. The parser stops at the colon, when the scheme is already pending text."""
    scheme = None if silent else _SCHEME.search(state.pending[-6:])
    if not (scheme and (rest := _AFTER_SCHEME.match(state.src, state.pos, state.posMax))):
        return False
    state.pending = state.pending.removesuffix(scheme[0])
    state.push("kept", "", 0).meta["source"] = scheme[0] + rest[0]
    state.pos = rest.end()
    return True


def _recording(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """Make a rule store its source in its last token. For a link or an image, also store where the label ends."""

    def record(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if not silent and len(state.tokens) > count:
            state.tokens[-1].meta["source"] = state.src[start : state.pos]
            if rule in (link, image):
                bracket = start + (rule is image)
                state.tokens[-1].meta["label_end"] = state.md.helpers.parseLinkLabel(state, bracket) - start
        return True

    return record


@cache
def _parser() -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable(["table", "strikethrough"])
    # A block's content is parsed only after its length has been checked.
    markdown.core.ruler.disable(["inline", "text_join"])
    markdown.use(footnote_plugin, inline=False, move_to_end=False).use(admon_plugin)
    markdown.use(dollarmath_plugin, allow_blank_lines=False)
    # Nothing is rendered, so no target is unsafe.
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]
    markdown.block.ruler.before("table", "kept_line", _kept_line, {"alt": ["paragraph"]})
    markdown.inline.ruler.before("link", "kept_inline", _kept_inline)
    markdown.inline.ruler.before("link", "bare_address", _bare_address)
    markdown.inline.ruler.disable("footnote_ref")
    math = math_inline_dollar(allow_space=False, allow_digits=False, allow_double=True)
    rules = {"link": link, "image": image, "autolink": autolink, "backticks": backtick, "math_inline": math}
    for name, rule in rules.items():
        markdown.inline.ruler.at(name, _recording(rule))
    return markdown


def parse_blocks(text: str) -> tuple[list[Token], dict[str, Any]]:
    """Return the tokens of the blocks, without children, and the links' references."""
    environment: dict[str, Any] = {}
    return _parser().parse(text, environment), environment.get("references", {})


def parse_inline(content: str, references: dict[str, Any]) -> list[Token]:
    return _parser().inline.parse(content, _parser(), {"references": references}, [])
