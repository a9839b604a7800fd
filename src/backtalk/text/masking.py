"""Replacing placeholders with short tokens that models copy (`X1`, `X2`), and restoring them in the output."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from operator import attrgetter

from backtalk.text.placeholders import Placeholder

MASK_TOKEN = re.compile(r"X\d+")
_SLOT = "\0"


@dataclass(frozen=True)
class Mask:
    """A token that replaces a placeholder. `padded` says whether a space was added before it, and after it."""

    token: str
    placeholder: Placeholder
    padded: tuple[bool, bool]


@dataclass(frozen=True)
class MaskedText:
    """A part of a line as the model sees it, with tokens in place of the placeholders.

    `origins[i]` is the position in the line that character `i` of `text` came from.
    """

    text: str
    masks: tuple[Mask, ...]
    origins: tuple[int, ...]

    def restore(self, output: str) -> tuple[str, bool]:
        """Put the placeholders back into the model's output, each exactly once.

        Returns the text, and whether it had to be repaired because the model dropped or repeated a token.
        """
        if not self.masks:
            return output, False
        unplaced = {mask.token: mask for mask in self.masks}
        tokens = set(unplaced)
        order: list[Mask] = []
        repeated = False

        def to_slot(match: re.Match[str]) -> str:
            nonlocal repeated
            if match[2] not in tokens:
                return match[0]
            if match[2] not in unplaced:
                repeated = True
                return ""
            order.append(unplaced.pop(match[2]))
            return match[1] + _SLOT

        slotted = re.sub(rf"( ?)({MASK_TOKEN.pattern})", to_slot, output.replace(_SLOT, ""))
        for mask in unplaced.values():
            place = self._likely_place(mask, slotted)
            order.insert(slotted.count(_SLOT, 0, place), mask)
            slotted = f"{slotted[:place]} {_SLOT}{slotted[place:]}" if place else f"{_SLOT} {slotted}"
        return _fill(slotted, self._nested(order)).strip(), repeated or bool(unplaced)

    def _likely_place(self, mask: Mask, output: str) -> int:
        """Return the gap between words whose relative position in the output is closest to the mask's in the source."""
        share = bisect_left(self.origins, mask.placeholder.start) / len(self.text)
        place = share * len(output)
        around = output.rfind(" ", 0, int(place) + 1), output.find(" ", int(place) + 1)
        gaps = [0, *(gap for gap in around if gap >= 0), len(output.rstrip(".!?。"))]
        return min(gaps, key=lambda gap: abs(gap - place))

    def _nested(self, order: list[Mask]) -> list[Mask]:
        """Return `order` if its tags are properly nested. Otherwise put the tags back in the source's order."""
        open_elements: list[str] = []
        for mask in order:
            tag = re.match(r"<(/?)([\w:.-]++).*(?<!/)>", mask.placeholder.text, re.DOTALL)
            if tag and tag[1] and open_elements[-1:] == [tag[2]]:
                open_elements.pop()
            elif tag:
                open_elements.append(tag[1] + tag[2])
        if not open_elements:
            return order
        tags = (mask for mask in self.masks if mask.placeholder.kind == "tag")
        return [next(tags) if mask.placeholder.kind == "tag" else mask for mask in order]


def _fill(slotted: str, order: Sequence[Mask]) -> str:
    between = slotted.split(_SLOT)
    for index, mask in enumerate(order):
        if mask.padded[0]:
            between[index] = between[index].removesuffix(" ")
        if mask.padded[1]:
            between[index + 1] = between[index + 1].removeprefix(" ")
    return "".join(text + mask.placeholder.text for text, mask in zip(between, order, strict=False)) + between[-1]


def _replace(line: str, start: int, end: int, tokens: Sequence[tuple[Placeholder, str]]) -> MaskedText:
    text, masks, position = "", [], start
    origins: list[int] = []
    for index, (placeholder, token) in enumerate(tokens):
        text += line[position : placeholder.start]
        origins += range(position, placeholder.start)
        position = placeholder.end
        if not token:
            continue
        touches_next = index + 1 < len(tokens) and tokens[index + 1][0].start == position
        padded = (text[-1:].isalnum(), not touches_next and line[position:end][:1].isalnum())
        spaced = " " * padded[0] + token + " " * padded[1]
        text += spaced
        origins += [placeholder.start] * len(spaced)
        masks.append(Mask(token, placeholder, padded))
    return MaskedText(text + line[position:end], tuple(masks), (*origins, *range(position, end)))


def _within(placeholders: Sequence[Placeholder], start: int, end: int) -> Sequence[Placeholder]:
    first, last = (bisect_left(placeholders, place, key=attrgetter("start")) for place in (start, end))
    return placeholders[first:last]


def mask_source(line: str, start: int, end: int, placeholders: Sequence[Placeholder]) -> MaskedText:
    """Mask `line[start:end]`. Tokens that the text already contains, such as X1 in "BMW X1", are not used."""
    taken = set(MASK_TOKEN.findall(line, start, end))
    free = (token for number in count(1) if (token := f"X{number}") not in taken)
    return _replace(line, start, end, list(zip(_within(placeholders, start, end), free, strict=False)))


def mask_target(line: str, start: int, end: int, placeholders: Sequence[Placeholder], source: MaskedText) -> MaskedText:
    """Mask a translation with the tokens of its source. Tags and emoji that the source lacks are dropped."""
    source_tokens: defaultdict[str, deque[str]] = defaultdict(deque)
    for mask in source.masks:
        source_tokens[mask.placeholder.text].append(mask.token)
    tokens = []
    for placeholder in _within(placeholders, start, end):
        if unused := source_tokens[placeholder.text]:
            tokens.append((placeholder, unused.popleft()))
        elif placeholder.kind != "value":
            tokens.append((placeholder, ""))
    return _replace(line, start, end, tokens)
