"""The words of a text, in scripts with and without spaces."""

import regex

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]\p{M}*|[\p{L}\p{M}\p{N}]+")
_WORD_OR_SIGN = regex.compile(rf"{_WORD.pattern}|(?!\s)\X")


def find_words(text: str, *, signs: bool = False) -> list[regex.Match[str]]:
    """Return the words; with `signs`, punctuation and emoji too."""
    return list((_WORD_OR_SIGN if signs else _WORD).finditer(text))


def distinct_words(text: str) -> set[str]:
    """Return the words without their case."""
    return {word[0].casefold() for word in find_words(text)}
