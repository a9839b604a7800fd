"""The words of a text, in scripts with and without spaces."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby

import regex

CharRange = tuple[int, int]
"""The start and the exclusive end of a range of characters in a text."""

GRAPHEME = r"(?:\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})|\X)"
"""A pattern equivalent to `\\X`, which by itself takes quadratic time on a long run of flag emoji."""

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]\p{M}*|[\p{L}\p{M}\p{N}]+")
_WORD_OR_SYMBOL = regex.compile(rf"{_WORD.pattern}|(?!\s){GRAPHEME}")


def find_words(text: str, *, signs: bool = False) -> list[regex.Match[str]]:
    """Return the words of the text. With `signs`, punctuation marks and emoji count as words too."""
    return list((_WORD_OR_SYMBOL if signs else _WORD).finditer(text))


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def mark_words(text: str, ranges: Sequence[CharRange]) -> list[tuple[regex.Match[str], bool]]:
    """Return each word, punctuation mark and emoji of the text, with whether one of the ranges overlaps it."""
    ordered = sorted(ranges)
    starts = [start for start, _ in ordered]
    # reach[n] is the furthest end among the first n ranges.
    reach = list(accumulate((end for _, end in ordered), max, initial=0))
    return [(word, reach[bisect_left(starts, word.end())] > word.start()) for word in find_words(text, signs=True)]


def join_marked(words: Sequence[tuple[regex.Match[str], bool]]) -> list[CharRange]:
    """Return a range for each run of consecutive marked words."""
    runs = (list(run) for marked, run in groupby(words, key=lambda each: each[1]) if marked)
    return [(run[0][0].start(), run[-1][0].end()) for run in runs]


def distinct_words(text: str) -> set[str]:
    """Return the set of the text's words, case-folded."""
    return {word[0].casefold() for word in find_words(text)}
