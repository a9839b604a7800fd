"""CommonMark with the usual extensions. Inline tokens remember their source, so that it can be written back."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, autolink, backtick, image, link
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.dollarmath.index import math_inline_dollar
from mdit_py_plugins.footnote import footnote_plugin

# The syntax of site generators: containers, alerts, a table of contents, template tags, attributes and MDX's imports.
_KEPT_LINE = re.compile(
    r":{3,}.*|\[![A-Z]+\]|\[\[?_?(?:TOC|toc)_?\]\]?|\{%[^{}]*%\}|\{\{[<%][^{}]*[>%]\}\}|\{:[^{}]*\}"
    r"""|import\s.*\sfrom\s+["'][^"']+["'];?"""
)
_KEPT_INLINE = re.compile(
    r"\{\{[^\n]{1,300}?\}\}|\{%[^\n]{1,300}?%\}|\{[#.:][^{}\n]{1,200}\}|\[\^[^\s\[\]]{1,50}\]|\[\[[^\[\]\n]{1,200}\]\]"
    r"|\A\[[ xX]\] |(?<!\S):[a-z0-9_+-]{2,40}:(?!\w)"
)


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
def parser() -> MarkdownIt:
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
    markdown.use(footnote_plugin, inline=False, move_to_end=False).use(admon_plugin)
    markdown.use(dollarmath_plugin, allow_space=False, allow_digits=False)
    # Nothing is rendered, so no target is unsafe.
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]
    markdown.block.ruler.before("table", "kept_line", _kept_line, {"alt": ["paragraph"]})
    markdown.inline.ruler.before("link", "kept_inline", _kept_inline)
    markdown.inline.ruler.disable("footnote_ref")
    math = math_inline_dollar(allow_space=False, allow_digits=False, allow_double=True)
    rules = {"link": link, "image": image, "autolink": autolink, "backticks": backtick, "math_inline": math}
    for name, rule in rules.items():
        markdown.inline.ruler.at(name, _recording(rule))
    return markdown
