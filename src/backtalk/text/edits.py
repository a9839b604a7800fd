"""The words in which two texts differ, and the runs of words that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import regex
from rapidfuzz.distance import Levenshtein

from backtalk.text.words import Stretch, find_words


def word_edits(before: str, after: str) -> list[tuple[Stretch, Stretch]]:
    """Return each stretch of `before` that differs, with the stretch of `after` in its place. One may be empty."""
    old, new = find_words(before, signs=True), find_words(after, signs=True)
    blocks = Levenshtein.opcodes([word[0] for word in old], [word[0] for word in new]).as_matching_blocks()

    def stretch(words: list[regex.Match[str]], first: int, last: int) -> Stretch:
        if first < last:
            return words[first].start(), words[last - 1].end()
        place = words[first - 1].end() if first else 0
        return place, place

    edits, i, j = [], 0, 0
    for block in blocks:
        if (i, j) != (block.a, block.b):
            edits.append((stretch(old, i, block.a), stretch(new, j, block.b)))
        i, j = block.a + block.size, block.b + block.size
    return edits


@dataclass(eq=False)
class _State:
    """The runs that end at the same places. `link` is the state of their longest suffix that ends at more places."""

    longest: int
    link: "_State | None" = None
    following: dict[str, "_State"] = field(default_factory=dict)


def _suffix_automaton(words: Sequence[str]) -> _State:
    """Return the start state. A path from it spells a run of the words."""
    start = last = _State(0)
    for word in words:
        state: _State | None = last
        last = _State(last.longest + 1, start)
        while state and word not in state.following:
            state.following[word] = last
            state = state.link
        if state is None:
            continue
        last.link = known = state.following[word]
        if known.longest > state.longest + 1:
            last.link = known.link = clone = _State(state.longest + 1, known.link, dict(known.following))
            while state and state.following[word] is known:
                state.following[word] = clone
                state = state.link
    return start


def common_run_lengths(words: Sequence[str], other: Sequence[str]) -> list[int]:
    """Return for each word the length of the longest run that ends with it and that `other` holds too."""
    state, length, lengths = _suffix_automaton(other), 0, []
    for word in words:
        while state.link and word not in state.following:
            state = state.link
            length = state.longest
        if word in state.following:
            state, length = state.following[word], length + 1
        lengths.append(length)
    return lengths
