"""The words in which two texts differ, and the runs of words that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import regex
from rapidfuzz.distance import Levenshtein

from backtalk.text.words import CharRange, find_words


def word_edits(before: str, after: str) -> list[tuple[CharRange, CharRange]]:
    """Return each range of `before` that was edited, with the range of `after` that replaced it. One may be empty."""
    old, new = find_words(before, signs=True), find_words(after, signs=True)
    blocks = Levenshtein.opcodes([word[0] for word in old], [word[0] for word in new]).as_matching_blocks()

    def char_range(words: list[regex.Match[str]], first: int, last: int) -> CharRange:
        if first < last:
            return words[first].start(), words[last - 1].end()
        place = words[first - 1].end() if first else 0
        return place, place

    edits, i, j = [], 0, 0
    for block in blocks:
        if (i, j) != (block.a, block.b):
            edits.append((char_range(old, i, block.a), char_range(new, j, block.b)))
        i, j = block.a + block.size, block.b + block.size
    return edits


@dataclass(eq=False)
class _State:
    """A state of a suffix automaton: the set of all runs of words that end at the same positions.

    `longest` is the length of the longest such run. `link` is the state of the longest suffix that ends at more
    positions.
    """

    longest: int
    link: "_State | None" = None
    transitions: dict[str, "_State"] = field(default_factory=dict)


def _suffix_automaton(words: Sequence[str]) -> _State:
    """Return the start state of the words' suffix automaton. Each path from that state is a run of the words."""
    start = last = _State(0)
    for word in words:
        state: _State | None = last
        last = _State(last.longest + 1, start)
        while state and word not in state.transitions:
            state.transitions[word] = last
            state = state.link
        if state is None:
            continue
        last.link = known = state.transitions[word]
        if known.longest > state.longest + 1:
            last.link = known.link = clone = _State(state.longest + 1, known.link, dict(known.transitions))
            while state and state.transitions[word] is known:
                state.transitions[word] = clone
                state = state.link
    return start


def common_run_lengths(words: Sequence[str], other: Sequence[str]) -> list[int]:
    """Return for each word the length of the longest run of words that ends there and also occurs in `other`."""
    state, length, lengths = _suffix_automaton(other), 0, []
    for word in words:
        while state.link and word not in state.transitions:
            state = state.link
            length = state.longest
        if word in state.transitions:
            state, length = state.transitions[word], length + 1
        lengths.append(length)
    return lengths
