"""Giving a sentence ordinary case. Models learn from edited text, and garble text in capitals or in lower case."""

import regex

from backtalk.text.languages import base_language

# Matches only words without digits, so that the tokens that stand for placeholders keep their case.
_WORD = regex.compile(r"\b[\p{L}\p{M}]+\b")
_FIRST_LETTER = regex.compile(r"""[\s"'„‚(¿¡\p{Pi}\p{Pd}]*+\K\p{Ll}(?=[\p{Ll}\p{M}]*+(?![\w@]|[.:/]+\w))""")
# Capitals are taken to be an abbreviation, unless they include a longer word with a vowel.
_LONGER_WORD = regex.compile(r"\b(?=\p{Lu}{4,}+\b)\p{Lu}*?[AEIOUY\P{ASCII}]")
_LOWER_CASE_START = regex.compile(r"(?:\A|[.!?] )\p{Ll}")
_MIN_WORDS = 3


def is_in_capitals(sentence: str) -> bool:
    return sentence.isupper() and _LONGER_WORD.search(sentence) is not None


def lacks_capital(text: str) -> bool:
    """Return whether any sentence of the text seems to start in lower case."""
    return _LOWER_CASE_START.search(text) is not None


def ordinary_case(sentence: str, language: str) -> str:
    """Return the sentence in ordinary case, with each character at its position.

    A word or two in lower case stay as they are, unless they end as a sentence does.
    """
    if is_in_capitals(sentence):
        sentence = _WORD.sub(lambda word: _same_length(word[0], word[0].lower()), sentence)
    elif len(sentence.split(maxsplit=_MIN_WORDS)) < _MIN_WORDS and not sentence.endswith((".", "?", "!")):
        return sentence
    if base_language(language) == "en":
        sentence = regex.sub(r"(?<!\S)i(?=['’][a-z]| [a-z])", "I", sentence)
    return capitalised(sentence, language)


def capitalised(sentence: str, language: str) -> str:
    """Capitalise the first word, if it is all in lower case and is no address or file name."""
    if (first := _FIRST_LETTER.match(sentence)) is None:
        return sentence
    capital = "İ" if first[0] == "i" and base_language(language) in ("tr", "az") else first[0].title()
    return sentence[: first.start()] + _same_length(first[0], capital) + sentence[first.end() :]


def _same_length(text: str, changed: str) -> str:
    return changed if len(changed) == len(text) else text
