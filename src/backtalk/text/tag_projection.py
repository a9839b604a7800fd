"""Putting the inline tags of a sentence around the corresponding words of its translation.

A word of the translation belongs to an element if the element's content explains that word better than the rest of the
source does. Each element gets the run of words with the most such evidence, inside its parent and beside its siblings.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, takewhile
from statistics import fmean

import regex

from backtalk.text.placeholders import Placeholder
from backtalk.text.words import CharRange, has_words

Support = Callable[[str], Sequence[float]]
"""Takes a part of the source, and returns how well it explains each character of the translation, in nats."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTER = rf"(?:(?![{_UNSPACED}]|X\d)[\p{{L}}\p{{M}}\p{{N}}])"
_LETTERS = regex.compile(rf"{_LETTER}++")
_WORD = regex.compile(rf"X\d++|[{_UNSPACED}]\p{{M}}*+|{_LETTER}++(?:[-.,:/'’]{_LETTER}++)*+")
# A word's evidence is limited, so that one long word cannot outweigh its neighbours.
_SATURATION_NATS = 6.0
_POSITION_WEIGHT, _COPY_WEIGHT, _MIN_EVIDENCE, _CERTAIN = 0.1, 2.0, 0.05, 100.0
MAX_ALIGNED_TAGS = 60
"""With more tags in a sentence, they are placed by position alone. Each element costs three passes of the model."""


@dataclass(frozen=True)
class InlineTag:
    """A tag at its `offset` in the plain sentence.

    If it is `padded`, a space was put in its place. If it stood `between_spaces`, the second space was removed.
    """

    placeholder: Placeholder
    offset: int
    padded: bool = False
    between_spaces: bool = False


@dataclass
class _Node:
    """An element with text, or else one tag that only has a position. `closer` is None for the latter."""

    opener: InlineTag
    closer: InlineTag | None = None
    children: list["_Node"] = field(default_factory=list)

    @property
    def span(self) -> CharRange:
        """The element's content, or all that comes before the single tag."""
        return (self.opener.offset, self.closer.offset) if self.closer else (0, self.opener.offset)


def _tree(source: str, tags: Sequence[InlineTag]) -> list[_Node]:
    by_start = {tag.placeholder.start: tag for tag in tags}
    top: list[_Node] = []
    stack: list[_Node] = []
    for tag in tags:
        if stack and stack[-1].closer is tag:
            stack.pop()
            continue
        siblings, partner = stack[-1].children if stack else top, tag.placeholder.partner
        closer = by_start.get(partner) if partner is not None and partner > tag.placeholder.start else None
        has_text = closer and has_words(source[tag.offset : closer.offset])
        siblings.append(_Node(tag, closer if has_text else None))
        stack += siblings[-1:] if has_text else []
    return top


def _is_sign(character: str) -> bool:
    return not character.isalnum()


def _parts(source: str, span: CharRange) -> tuple[str, str, str]:
    """Return the text inside a span, the source without that text, and the source with a placeholder in its place."""
    (start, end), content = span, source[slice(*span)]
    hole = content.replace(content.strip(), "X0", 1)
    return content.strip(), " ".join(f"{source[:start]} {source[end:]}".split()), source[:start] + hole + source[end:]


def needed_parts(source: str, tags: Sequence[InlineTag]) -> set[str]:
    """Return the parts of the source whose `Support` is needed to project its tags."""

    def visit(nodes: list[_Node]) -> Iterator[str]:
        for node in nodes:
            if all(map(has_words, parts := _parts(source, node.span))):
                yield from parts
            yield from visit(node.children)

    return set(visit(_tree(source, tags))) if len(tags) <= MAX_ALIGNED_TAGS else set()


def project_tags(
    source: str, tags: Sequence[InlineTag], translation: str, support: Support | None
) -> list[tuple[int, InlineTag]]:
    """Return each tag with its offset in the translation, in the order in which they are to be written."""
    if not tags or len(tags) > MAX_ALIGNED_TAGS:
        gaps = [0, *(gap.end() for gap in regex.finditer(" ", translation))] if tags else []
        places = (tag.offset * len(translation) // len(source) for tag in tags)
        return [(gaps[bisect_right(gaps, place) - 1], tag) for place, tag in zip(places, tags, strict=True)]
    projection = _Projection(source, translation, support)
    placed = list(projection.place(_tree(source, tags), (0, len(source)), (0, len(translation))))
    offsets = accumulate((offset for offset, _ in placed), max)
    return list(zip(offsets, (tag for _, tag in placed), strict=True))


@dataclass(frozen=True)
class _Projection:
    source: str
    translation: str
    support: Support | None

    def place(self, nodes: list[_Node], source: CharRange, target: CharRange) -> Iterator[tuple[int, InlineTag]]:
        """Place sibling nodes. Single tags keep their order, and the elements between two of them may be reordered."""
        (source_start, source_end), (start, end) = source, target
        elements: list[_Node] = []
        for node in nodes:
            if node.closer:
                elements.append(node)
                continue
            offset = self._boundary(node, (source_start, source_end), (start, end))
            yield from self._place_elements(elements, (source_start, node.opener.offset), (start, offset))
            yield offset, node.opener
            elements, source_start, start = [], node.opener.offset, offset
        yield from self._place_elements(elements, (source_start, source_end), (start, end))

    def _words(self, target: CharRange, at_least: int) -> list[CharRange]:
        """Return the words in a range. If there are too few, the longest are halved, as a compound may need."""
        words = [word.span() for word in _WORD.finditer(self.translation, *target)]
        while len(words) < at_least:
            divisible = [(end - start, start, end) for start, end in words if self.translation[start:end].isalpha()]
            length, start, end = max(divisible, default=(0, 0, 0))
            if length < 2:
                break
            at = words.index((start, end))
            words[at : at + 1] = [(start, start + length // 2), (start + length // 2, end)]
        return words

    def _evidence(self, span: CharRange, words: Sequence[CharRange]) -> list[float]:
        """Return for each word a score, which is positive if the word translates the source's span."""
        parts = _parts(self.source, span)
        inside, outside = ({word.casefold() for word in _WORD.findall(part)} for part in parts[:2])
        supports = [self.support(part) for part in parts] if self.support and all(map(has_words, parts)) else None
        low, high = (offset / max(1, len(self.source)) for offset in span)
        scores = []
        for start, end in words:
            word, position = self.translation[start:end], (start + end) / 2 / len(self.translation)
            score = _POSITION_WEIGHT * math.tanh(4 * min(position - low, high - position))
            is_name_or_number = len(word) > 3 or not word.isalpha()
            score += _COPY_WEIGHT * is_name_or_number * ((word.casefold() in inside) - (word.casefold() in outside))
            if supports:
                content, *rest = (sum(each[start:end]) for each in supports)
                score += math.tanh((content - fmean(rest)) / _SATURATION_NATS) - _MIN_EVIDENCE
            scores.append(score)
        return scores

    def _boundary(self, node: _Node, source: CharRange, target: CharRange) -> int:
        """Return the offset of a single tag. If it has words on both sides in the source, it gets words on both."""
        before, after = self.source[source[0] : node.opener.offset], self.source[node.opener.offset : source[1]]
        words = self._words(target, 2 if has_words(before) and has_words(after) else 0)
        if not words or not has_words(before):
            return self._between((target[0], words[0][0] if words else target[1]), before, after)
        if not has_words(after) or len(words) < 2:
            return self._between((words[-1][1], target[1]), before, after)
        totals = list(accumulate(self._evidence(node.span, words)))[:-1]
        if before[-1].isalnum():
            # A tag that touches a word, as a footnote does, stays with that word if the word was copied.
            touched = before.split()[-1]
            totals = [
                total + _COPY_WEIGHT * (self.translation[slice(*word)] == touched)
                for total, word in zip(totals, words, strict=False)
            ]
        last = totals.index(max(totals))
        return self._between((words[last][1], words[last + 1][0]), before, after)

    def _between(self, gap: CharRange, before: str, after: str) -> int:
        """Return the offset in a gap between two words that is most like the tag's place in the source's gap."""
        left, right = "".join(takewhile(_is_sign, reversed(before))), "".join(takewhile(_is_sign, after))
        text = self.translation[slice(*gap)]

        def unlikeness(at: int) -> int:
            signs = sum(
                abs(len(a.replace(" ", "")) - len(b.replace(" ", "")))
                for a, b in ((left, text[:at]), (right, text[at:]))
            )
            spaces = ((" " in left) != (" " in text[:at])) + ((" " in right) != (" " in text[at:]))
            return signs + 2 * spaces

        return gap[0] + min(range(min(len(text), 20) + 1), key=unlikeness)

    def _place_elements(
        self, nodes: list[_Node], source: CharRange, target: CharRange
    ) -> Iterator[tuple[int, InlineTag]]:
        if not nodes:
            return
        copies = [self._copied_part(node.span, target) for node in nodes]
        cuts = sorted({offset for copy in copies if copy for offset in copy})
        words = [
            part
            for start, end in self._words(target, len(nodes) - sum(map(bool, copies)))
            for part in pairwise([start, *(cut for cut in cuts if start < cut < end), end])
        ]
        evidence = [
            [_CERTAIN if copy[0] <= start < copy[1] else -_CERTAIN for start, _ in words]
            if copy
            else self._evidence(node.span, words)
            for node, copy in zip(nodes, copies, strict=True)
        ]
        edges = [source[0], *(offset for node in nodes for offset in node.span), source[1]]
        all_covered = not any(
            has_words(self.source[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)
        )
        runs = _choose_runs(evidence, len(words), all_covered)
        for (first, last), node in sorted(zip(runs, nodes, strict=True), key=lambda each: each[0]):
            assert node.closer
            (start, end), content = (target[1], target[1]), self.source[slice(*node.span)]
            if first < last:
                left = words[first - 1][1] if first else target[0], words[first][0]
                right = words[last - 1][1], words[last][0] if last < len(words) else target[1]
                start = self._edge(left, self.source[source[0] : node.span[0]], content, opens=True)
                end = self._edge(right, content, self.source[node.span[1] : source[1]], opens=False)
            yield start, node.opener
            yield from self.place(node.children, node.span, (start, end))
            yield end, node.closer

    def _copied_part(self, span: CharRange, target: CharRange) -> CharRange | None:
        """If the span is a part of a word that the translation copies, as in H<sub>2</sub>O, return its range there."""
        words = list(_LETTERS.finditer(self.source))
        word = next((each for each in words if each.start() <= span[0] and span[1] <= each.end()), None)
        if word is None or word.span() == span:
            return None
        starts = [each.start() for each in _LETTERS.finditer(self.translation) if each[0] == word[0]]
        same = [each.start() for each in words if each[0] == word[0]]
        if len(starts) != len(same):
            return None
        start, end = (starts[same.index(word.start())] + offset - word.start() for offset in span)
        return (start, end) if target[0] <= start and end <= target[1] else None

    def _edge(self, gap: CharRange, before: str, after: str, *, opens: bool) -> int:
        """An element gets punctuation or space at its edge only if it has some there in the source."""
        if (after[0] if opens else before[-1]).isalnum():
            return gap[1] if opens else gap[0]
        return self._between(gap, before, after)


def _choose_runs(evidence: Sequence[Sequence[float]], count: int, all_covered: bool) -> list[tuple[int, int]]:
    """Return a run of words for each element, the clearest element first. No two runs overlap.

    Each element gets a word, unless there are too few. With `all_covered`, every word goes to an element.
    """
    owners: list[int | None] = [None] * count
    runs = [(count, count)] * len(evidence)
    clearest = sorted(range(len(evidence)), key=lambda at: -max(evidence[at], default=0))[:count]
    for done, element in enumerate(clearest):
        longest = owners.count(None) - (len(clearest) - done - 1)
        # A word that another element explains better counts against this one.
        rivals = [evidence[at] for at in clearest[done + 1 :]]
        scores = [min([score, *(score - each[at] for each in rivals)]) for at, score in enumerate(evidence[element])]
        best = -math.inf
        for first in range(count):
            total = 0.0
            for last in range(first, min(count, first + longest)):
                if owners[last] is not None:
                    break
                if (total := total + scores[last]) > best:
                    best, runs[element] = total, (first, last + 1)
        owners[slice(*runs[element])] = [element] * (runs[element][1] - runs[element][0])
    if all_covered:
        in_order = sorted(clearest, key=runs.__getitem__)
        starts = [0, *(runs[element][0] for element in in_order[1:])]
        for element, start, end in zip(in_order, starts, [*starts[1:], count], strict=False):
            runs[element] = start, end
    return runs
