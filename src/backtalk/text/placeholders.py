"""Finding the parts of a text that must pass through translation unchanged."""

import html
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal

import regex

from backtalk.text import markup_patterns as patterns
from backtalk.text.words import GRAPHEME

Kind = Literal["value", "emoji", "tag", "entity", "accelerator"]

# A word with a character that the model cannot encode is protected whole. In scripts without spaces, only that
# character is protected.
_WORD_OR_SYMBOL = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}]+|(?![\s\p{Pi}\p{Pf}\p{Pd}\p{C}])" + GRAPHEME)
_ELEMENT_NAME = regex.compile(r"</?([\w:.-]++)")


@dataclass(frozen=True)
class Placeholder:
    """A part of a text that must not be translated.

    A `value` stands for a word. A `tag` is a tag of HTML or XLIFF, or a sign of Markdown; `partner` is the start of the
    tag that it opens or closes. An `entity` stands for a character, and an `accelerator` marks a keyboard shortcut.
    """

    start: int
    end: int
    text: str
    kind: Kind
    partner: int | None = None

    @property
    def element(self) -> str:
        """The name of the HTML or XML element that this starts with, in lower case, or else an empty string."""
        name = _ELEMENT_NAME.match(self.text)
        return name[1].lower() if name else ""


def placeholders_within(placeholders: Sequence[Placeholder], start: int, end: int) -> Sequence[Placeholder]:
    first, last = (bisect_left(placeholders, place, key=attrgetter("start")) for place in (start, end))
    return placeholders[first:last]


class PlaceholderFinder:
    """Finds markup, emoji, variables, addresses and paths, and any text that a given model would corrupt.

    Args:
        control_tokens: the model's special tokens, which must not reach it as text.
        can_read: says whether the model's tokenizer can encode a text.
    """

    def __init__(self, control_tokens: Iterable[str] = (), can_read: Callable[[str], bool] | None = None):
        self._can_read, control = can_read, [token for token in control_tokens if token.strip()] or ["</s>"]
        self._has_plain_control = not all(map(patterns.NOT_PLAIN.search, control))
        self._pattern = regex.compile(
            rf"(?P<tag>{patterns.TAG})|\L<control>|(?P<emoji>{patterns.EMOJI})|(?P<entity>{patterns.ENTITY})"
            rf"|(?P<mark>{patterns.MARKDOWN_MARK})|(?P<opener>{patterns.MARKDOWN_OPENER})"
            rf"|(?P<closer>{patterns.MARKDOWN_CLOSER})|{patterns.VALUE}",
            control=control,
        )

    def __call__(self, text: str) -> list[Placeholder]:
        """Return the placeholders of `text`, in order."""
        found: list[Placeholder] = []
        for placeholder in _keep_elements_whole(text, self._paired(text)):
            found += self._unreadable(text, found[-1].end if found else 0, placeholder.start)
            found.append(placeholder)
        return found + self._unreadable(text, found[-1].end if found else 0, len(text))

    def _matches(self, text: str) -> Iterator[tuple[Placeholder, str, int]]:
        """Yield each match, the name by which it finds its partner, and 1 if it opens, -1 if it closes, or else 0."""
        if not (self._has_plain_control or patterns.NOT_PLAIN.search(f" {text}")):
            return
        accelerator = patterns.find_accelerator(text)
        for match in self._pattern.finditer(
            text if accelerator is None else f"{text[:accelerator]}a{text[accelerator + 1 :]}"
        ):
            if accelerator is not None and accelerator < match.end():
                if accelerator < match.start():
                    yield Placeholder(accelerator, accelerator + 1, text[accelerator], "accelerator"), "", 0
                accelerator = None
            found = Placeholder(*match.span(), text[match.start() : match.end()], self._kind(match))
            if match["tag"]:
                yield found, found.element, -1 if match[0][1] == "/" else int(not match[0].endswith(("/>", "-->")))
            else:
                name = "[" if match[0].startswith(("[", "![", "]")) else match[0]
                yield found, name, 1 if match["opener"] else -bool(match["closer"])
        if accelerator is not None:
            yield Placeholder(accelerator, accelerator + 1, text[accelerator], "accelerator"), "", 0

    def _kind(self, match: regex.Match[str]) -> Kind:
        if match["entity"]:
            character = html.unescape(match[0])
            is_text = len(character) == 1 and character not in "<>" and (character.isprintable() or character.isspace())
            return "entity" if is_text and (self._can_read is None or self._can_read(character)) else "value"
        if match["tag"] or match["mark"] or match["opener"] or match["closer"]:
            return "tag"
        return "emoji" if match["emoji"] else "value"

    def _paired(self, text: str) -> list[Placeholder]:
        """Return the matches, with the partners of properly nested tags. Markdown's signs need a partner to count."""
        found: list[Placeholder] = []
        stack: list[tuple[str, int]] = []
        open_names, needs_partner = Counter[str](), set()
        for placeholder, name, direction in self._matches(text):
            if direction and not placeholder.element and not placeholder.text.startswith("]("):
                needs_partner.add(placeholder.start)
            if direction > 0:
                stack.append((name, len(found)))
                open_names[name] += 1
            while direction < 0 and open_names[name] and placeholder.partner is None:
                opened, at = stack.pop()
                open_names[opened] -= 1
                if opened == name:
                    found[at] = replace(found[at], partner=placeholder.start)
                    placeholder = replace(placeholder, partner=found[at].start)
            found.append(placeholder)
        return [each for each in found if each.partner is not None or each.start not in needs_partner]

    def _unreadable(self, text: str, start: int, end: int) -> list[Placeholder]:
        if self._can_read is None or self._can_read(text[start:end]):
            return []
        pieces = _WORD_OR_SYMBOL.finditer(text, start, end)
        return [Placeholder(*piece.span(), piece[0], "value") for piece in pieces if not self._can_read(piece[0])]


def _keep_elements_whole(text: str, found: list[Placeholder]) -> Iterator[Placeholder]:
    """Make one placeholder of each element whose content stays, and make a value of each tag that stands for a word."""
    ends, done = {each.start: each.end for each in found}, 0
    for each in found:
        if each.start < done:
            continue
        if each.kind == "tag" and (name := each.element):
            if each.partner is None:
                each = replace(each, kind="value") if _stands_for_word(text, each, name) else each
            elif each.partner > each.start and (kind := _kind_of_kept(text, each, each.partner, name)):
                each = Placeholder(each.start, ends[each.partner], text[each.start : ends[each.partner]], kind)
        done = each.end
        yield each


def _kind_of_kept(text: str, tag: Placeholder, content_end: int, name: str) -> Kind | None:
    """Return the kind of an element whose content is not translated, or None for any other element."""
    if name in patterns.KEPT_ELEMENTS or patterns.NOT_TO_TRANSLATE.search(tag.text):
        return "tag" if name in patterns.BLOCK_ELEMENTS or name == "svg" else "value"
    is_footnote = name == "sup" and content_end - tag.end < 5 and not any(map(str.isalpha, text[tag.end : content_end]))
    return "tag" if is_footnote else None


def _stands_for_word(text: str, tag: Placeholder, name: str) -> bool:
    """Whether a tag without a partner, such as `<x id="1"/>` or `<file>`, is placed as a word would be."""
    if tag.text[1] == "/" or name in patterns.BLOCK_ELEMENTS or name in patterns.FORMATTING_ELEMENTS:
        return False
    after = text[tag.end : tag.end + 2]
    if tag.start == 0 and after.strip()[:1].isupper():
        return False
    return not after[:1].isalnum() and not regex.match(
        r"[\w.,;!?)]", text[tag.start - 1 : tag.start] if tag.start else ""
    )
