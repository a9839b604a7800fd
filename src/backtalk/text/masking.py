"""Making the plain sentence that a model reads, and turning the model's output into the translation of the original.

Values and emoji are replaced by short tokens that models copy (`X1`, `X2`). Tags are taken out, and are put around the
corresponding words of the translation. Entities become characters, and the sentence gets ordinary case.
"""

import html
import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import regex

from backtalk.text.casing import is_in_capitals, ordinary_case
from backtalk.text.markup_patterns import COUNT_NAME, INTEGER_FORMAT, PRINTF, UNNUMBERED
from backtalk.text.missing_letters import MISSING
from backtalk.text.placeholders import Placeholder, placeholders_within
from backtalk.text.tag_projection import InlineTag, Support, project_tags

MASK_TOKEN = re.compile(r"X\d+")
_ENDS_WITH_COMMA = re.compile(r",(?:\s|<[^<>]*>)*\Z")
_NAMELESS, _PLURAL_NOUN = re.compile(r"%(?:\d\$)?[s@]|%\d|\{\d*\}"), re.compile(r"[a-z]+[^\Wsui]s\b")
# The second part of a compound that has only two parts.
_JOINED_NOUN = regex.compile(r"-\p{Lu}\p{Ll}++(?![\w-])")
_TWO_WORDS = regex.compile(r"[\p{Ll}:][\p{Lu}\d]|\d\p{Lu}\p{Ll}")
_NO_BREAK_SPACE = re.compile(r"([^\s&;>]{1,40}+)(&nbsp;|&#160;|[\xa0\u202f])([^\s&<]{1,40})")


@dataclass(frozen=True)
class Mask:
    """A token that replaces a placeholder. `padded` says whether a space was added before it, and after it."""

    token: str
    placeholder: Placeholder
    padded: tuple[bool, bool]


@dataclass(frozen=True)
class MaskedText:
    """A part of a line as the model sees it.

    Attributes:
        origins: for each character of `text`, the position in the line that it came from.
        original: that part of the line as it was written.
        tags: the tags that were taken out.
        others: the entities and the accelerator of the original.
        capitals: the original was all in capitals.
    """

    text: str
    masks: tuple[Mask, ...]
    origins: tuple[int, ...]
    original: str
    tags: tuple[InlineTag, ...] = ()
    others: tuple[Placeholder, ...] = ()
    capitals: bool = False

    @cached_property
    def ordered_tokens(self) -> list[str]:
        """The tokens of variables such as `%s`, which are filled in by position and so must keep their order."""
        return [mask.token for mask in self.masks if UNNUMBERED.fullmatch(mask.placeholder.text)]

    def repair(self, output: str) -> str:
        """Return the model's output with each token exactly once, and with the `ordered_tokens` in their order.

        The signs for missing letters are removed.
        """
        output = output.replace(MISSING, "")
        if not self.masks:
            return output
        unplaced = {mask.token: mask for mask in self.masks}
        tokens = set(unplaced)

        def first_only(token: re.Match[str]) -> str:
            return "" if token[1] in tokens and unplaced.pop(token[1], None) is None else token[0]

        text = re.sub(rf" ?({MASK_TOKEN.pattern})", first_only, output)
        for mask in unplaced.values():
            place = self._likely_place(mask, text)
            text = f"{text[:place]} {mask.token}{text[place:]}" if place else f"{mask.token} {text}"
        ordered, positional = iter(self.ordered_tokens), set(self.ordered_tokens)
        return MASK_TOKEN.sub(lambda token: next(ordered) if token[0] in positional else token[0], text).strip()

    def restore(self, output: str, support: Support | None = None) -> tuple[str, bool]:
        """Return the translation of the original, and whether the model's output needed a `repair`.

        Without `support`, the tags are placed by their position in the sentence alone.
        """
        if output == self.text:
            return self.original, False
        text = self.repair(output)
        output = output.replace(MISSING, "")
        edits = sorted([*self._tag_edits(text, support), *self._token_edits(text)], key=lambda edit: edit[:2])
        pieces, done = [], 0
        for start, end, markup in edits:
            pieces += [self._written(text[done : max(done, start)]), markup]
            done = max(done, end)
        pieces.append(self._written(text[done:]))
        return self._with_no_break_spaces("".join(self._with_accelerator(pieces))), text.strip() != output.strip()

    def _likely_place(self, mask: Mask, output: str) -> int:
        """Return the gap between words whose relative position in the output is closest to the mask's in the source."""
        share = bisect_left(self.origins, mask.placeholder.start) / len(self.text)
        place = share * len(output)
        around = output.rfind(" ", 0, int(place) + 1), output.find(" ", int(place) + 1)
        gaps = [0, *(gap for gap in around if gap >= 0), len(output.rstrip(".!?。"))]
        return min(gaps, key=lambda gap: abs(gap - place))

    def _tag_edits(self, text: str, support: Support | None) -> Iterator[tuple[int, int, str]]:
        """Yield the start and end of a part of the output, and the markup that replaces that part."""
        for offset, tag in project_tags(self.text, self.tags, text, support):
            before, after = text[offset - 1 : offset] if offset else "", text[offset : offset + 1]
            yield offset, offset, tag.placeholder.text + " " * (tag.between_spaces and before == " " != after)
            if tag.padded and after == " ":
                yield offset, offset + 1, ""

    def _token_edits(self, text: str) -> Iterator[tuple[int, int, str]]:
        masks = {mask.token: mask for mask in self.masks}
        for token in MASK_TOKEN.finditer(text):
            if mask := masks.get(token[0]):
                start, end = token.span()
                yield start, end, mask.placeholder.text
                spaces = [start - 1] * mask.padded[0] + [end] * mask.padded[1]
                yield from ((at, at + 1, "") for at in spaces if at >= 0 and text[at : at + 1] == " ")
                if _JOINED_NOUN.match(text, end) and self._counts_next_word(mask):
                    yield end, end + 1, " "

    def _counts_next_word(self, mask: Mask) -> bool:
        """Whether the variable is a number, as in `%d items`. A model takes its token for a name: `X1-Elemente`."""
        variable, following = mask.placeholder.text, self.text.partition(f"{mask.token} ")[2]
        if mask.padded[1] or not following or not variable.startswith(("%", "{", "$", ":", "#{")):
            return False
        if COUNT_NAME.search(variable) or INTEGER_FORMAT.search(variable):
            return True
        return bool(_NAMELESS.fullmatch(variable) and _PLURAL_NOUN.match(following))

    @cached_property
    def _escapes(self) -> dict[int, str]:
        """How to write characters of the output: as the original's entities do, and so that a format stays valid."""
        plain = self.original
        for each in (*(mask.placeholder for mask in self.masks), *(tag.placeholder for tag in self.tags), *self.others):
            plain = plain.replace(each.text, "", 1)
        escapes = {html.unescape(each.text): each.text for each in self.others if each.kind == "entity"}
        escapes = {character: entity for character, entity in escapes.items() if not character.isspace()}
        values = [mask.placeholder.text for mask in self.masks]
        escapes |= {"%": "%%"} if any(map(PRINTF.match, values)) else {}
        escapes |= {"{": "(", "}": ")"} if any(value.endswith("}") for value in values) else {}
        return {ord(character): written for character, written in escapes.items() if character not in plain}

    def _written(self, text: str) -> str:
        return (text.upper() if self.capitals else text).translate(self._escapes)

    def _with_accelerator(self, pieces: list[str]) -> list[str]:
        """Mark the same letter if a word of the translation starts with it, and otherwise the first letter."""
        for sign in (each for each in self.others if each.kind == "accelerator"):
            letter = self.text[bisect_left(self.origins, sign.end)]
            for pattern in (rf"(?i)(?<!\S){re.escape(letter)}", r"(?<![\w&#])[^\W_]"):
                for at in range(0, len(pieces), 2):
                    if found := re.search(pattern, pieces[at]):
                        marked = pieces[at][: found.start()] + sign.text + pieces[at][found.start() :]
                        return [*pieces[:at], marked, *pieces[at + 1 :]]
        return pieces

    def _with_no_break_spaces(self, text: str) -> str:
        """Put each no-break space back, if the words on both sides of it were copied or a number comes before it."""
        for before, space, after in _NO_BREAK_SPACE.findall(self.original)[:100]:
            after = "" if before[-1].isdigit() else after.rstrip(".,;:!?")
            if found := re.search(rf"(?<!\w){re.escape(before)}( ){re.escape(after)}(?![^<>]*>)", text):
                text = text[: found.start(1)] + space + text[found.end(1) :]
        return text


def _replace(line: str, start: int, end: int, tokens: Sequence[tuple[Placeholder, str]]) -> MaskedText:
    """Replace each placeholder by its token. One without a token is removed, or decoded if it is an entity."""
    characters: list[str] = []
    origins: list[int] = []
    tags: list[InlineTag] = []
    masks, others, position = [], [], start

    def add(text: str, places: Sequence[int]) -> None:
        for character, place in zip(text, places, strict=True):
            if not character.isspace() or (characters and characters[-1] != " "):
                characters.append(" " if character.isspace() else character)
                origins.append(place)

    for index, (placeholder, token) in enumerate(tokens):
        add(line[position : placeholder.start], range(position, placeholder.start))
        position, before = placeholder.end, characters[-1] if characters else " "
        touches_next = index + 1 < len(tokens) and tokens[index + 1][0].start == position
        word_follows = not touches_next and position < end and line[position].isalnum()
        if token:
            masks.append(Mask(token, placeholder, padded := (before.isalnum(), word_follows)))
            token = " " * padded[0] + token + " " * padded[1]
        elif placeholder.kind in ("entity", "accelerator"):
            others.append(placeholder)
            token = html.unescape(placeholder.text).replace("’", "'") if placeholder.kind == "entity" else ""
        elif placeholder.kind == "tag":
            # A tag between two words, as in `1.<x/>Scope`, is read as a space. So is one that follows a token.
            separates = placeholder.partner is None and placeholder.element not in ("", "wbr") and before != " "
            if placeholder.partner is not None and tags and tags[-1].placeholder.end == placeholder.start:
                # So are the tags in `<span>Total</span><span>12 EUR</span>`, which a style sheet sets apart.
                follows_closer = tags[-1].placeholder.text.startswith("</") and tags[-1].offset == len(characters)
                separates = follows_closer and bool(_TWO_WORDS.match(before + line[position : position + 2]))
            after_token = bool(masks) and origins[-1] == masks[-1].placeholder.start and before != " "
            between_spaces = bool(characters) and before == " " and line[position:end][:1].isspace()
            padding = word_follows and (separates or after_token)
            tags.append(InlineTag(placeholder, len(characters), padding, between_spaces))
            token = " " * tags[-1].padded
        add(token, [placeholder.start] * len(token))
    add(line[position:end], range(position, end))
    text = "".join(characters).rstrip()
    tags = [replace(tag, offset=min(tag.offset, len(text))) for tag in tags]
    return MaskedText(text, tuple(masks), tuple(origins[: len(text)]), line[start:end], tuple(tags), tuple(others))


def mask_source(
    line: str, start: int, end: int, placeholders: Sequence[Placeholder], language: str | None = None
) -> MaskedText:
    """Mask `line[start:end]`, and give it ordinary case if its `language` is given.

    The rest of a sentence keeps its case: it follows a comma, or one space at the start of the line.
    Tokens that the text already contains, such as X1 in "BMW X1", are not used.
    """
    taken = set(MASK_TOKEN.findall(line, start, end))
    free = (token for number in count(1) if (token := f"X{number}") not in taken)
    tokens = [
        (each, next(free) if each.kind in ("value", "emoji") else "")
        for each in placeholders_within(placeholders, start, end)
    ]
    masked = _replace(line, start, end, tokens)
    before = line[max(0, start - 40) : start]
    goes_on = before == " " or _ENDS_WITH_COMMA.search(before)
    if language is None or (goes_on and not is_in_capitals(masked.text)):
        return masked
    return replace(masked, text=ordinary_case(masked.text, language), capitals=is_in_capitals(masked.text))


def mask_target(line: str, start: int, end: int, placeholders: Sequence[Placeholder], source: MaskedText) -> MaskedText:
    """Mask a translation with the tokens of its source. Its tags, and the emoji that the source lacks, are dropped."""
    source_tokens: defaultdict[str, deque[str]] = defaultdict(deque)
    for mask in source.masks:
        source_tokens[mask.placeholder.text].append(mask.token)
    tokens = []
    for placeholder in placeholders_within(placeholders, start, end):
        if unused := source_tokens[placeholder.text]:
            tokens.append((placeholder, unused.popleft()))
        elif placeholder.kind != "value" or placeholder.element:
            tokens.append((placeholder, ""))
    return _replace(line, start, end, tokens)
