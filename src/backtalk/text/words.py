"""The words of a text, in scripts with and without spaces."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby

import regex

Stretch = tuple[int, int]
"""A start and an end in a text."""

GRAPHEME = r"(?:\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})|\X)"
"""A pattern that matches what `\\X` does. At each flag, `\\X` alone counts all the flags before it."""

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]\p{M}*|[\p{L}\p{M}\p{N}]+")
_WORD_OR_SIGN = regex.compile(rf"{_WORD.pattern}|(?!\s){GRAPHEME}")


def find_words(text: str, *, signs: bool = False) -> list[regex.Match[str]]:
    """Return the words; with `signs`, punctuation and emoji too."""
    return list((_WORD_OR_SIGN if signs else _WORD).finditer(text))


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def mark_words(text: str, stretches: Sequence[Stretch]) -> list[tuple[regex.Match[str], bool]]:
    """Return each word and sign, with whether one of the stretches reaches into it."""
    ordered = sorted(stretches)
    starts = [start for start, _ in ordered]
    # For each count of stretches from the left, the furthest that one of them reaches.
    reach = list(accumulate((end for _, end in ordered), max, initial=0))
    return [(word, reach[bisect_left(starts, word.end())] > word.start()) for word in find_words(text, signs=True)]


def join_marked(words: Sequence[tuple[regex.Match[str], bool]]) -> list[Stretch]:
    """Return a stretch for each run of marked words."""
    runs = (list(run) for marked, run in groupby(words, key=lambda each: each[1]) if marked)
    return [(run[0][0].start(), run[-1][0].end()) for run in runs]


def distinct_words(text: str) -> set[str]:
    """Return the words without their case."""
    return {word[0].casefold() for word in find_words(text)}
