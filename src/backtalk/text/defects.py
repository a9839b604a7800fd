"""Signs that a text is no translation of its source. They screen feedback, and guard promotions."""

import unicodedata
from collections import Counter
from functools import cache
from typing import Any

import regex

from backtalk.text.languages import base_language
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.source_keys import normalise

_placeholders = PlaceholderFinder()
_MIN_LETTERS_TO_IDENTIFY = 16
_LANGUAGE_MARGIN = 20.0


def _prose(text: str) -> str:
    pieces, done = [], 0
    for placeholder in _placeholders(text):
        pieces.append(text[done : placeholder.start])
        done = placeholder.end
    return " ".join([*pieces, text[done:]])


def is_empty(source: str, translation: str) -> bool:
    """The source has words and the translation has none."""
    return any(map(str.isalpha, _prose(source))) and not any(map(str.isalnum, _prose(translation)))


def is_copy(source: str, translation: str) -> bool:
    """The source came back unchanged, and is more than a word or a name, which may rightly be copied."""
    if normalise(source) != normalise(translation):
        return False
    prose = _prose(source)
    words = regex.findall(r"\p{L}+", prose)
    uncased = len(regex.findall(r"\p{Lo}", prose))
    return any(word.islower() for word in words[1:]) or len(words) > 5 or uncased > 5


def _loops(text: str) -> bool:
    words = normalise(_prose(text))
    return bool(regex.search(r"(\p{L})\1{4}|(\p{L}.{1,59}?)\2{3}", words + " "))


def is_repeating(source: str, translation: str) -> bool:
    """A letter comes five times in a row, or a phrase four times, and the source does no such thing."""
    return _loops(translation) and not _loops(source)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def is_wrong_language(translation: str, language: str) -> bool:
    """Another language is far more likely. Short texts, and languages the identifier lacks, always pass."""
    prose = _prose(translation)
    if sum(map(str.isalpha, prose)) < _MIN_LETTERS_TO_IDENTIFY:
        return False
    scores: dict[str, float] = dict(_identifier().rank(prose))
    best = max(scores.values())
    return best - scores.get(base_language(language), best) > _LANGUAGE_MARGIN


def _numbers(text: str) -> set[str]:
    """Return each run of digits, without the separators and zeros in which conventions differ."""
    digits = regex.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0], 0)), _prose(text))
    ungrouped = regex.sub(r"(?<=\d)[.,'’\s](?=\d{3}(?!\d))", "", digits)
    return {run.lstrip("0") for run in regex.findall(r"\d+", ungrouped)} - {""}


def loses_numbers(source: str, translation: str) -> bool:
    """A number of the source is missing. Those up to 12 may be spelt out, or moved to a 24-hour clock."""
    return any(len(number) > 2 or int(number) > 12 for number in _numbers(source) - _numbers(translation))


def loses_placeholders(source: str, translation: str) -> bool:
    """A tag, variable, URL, e-mail address or emoji of the source is missing."""
    wanted, present = (Counter(found.text for found in _placeholders(text)) for text in (source, translation))
    return bool(wanted - present)


def find_defect(source: str, translation: str, language: str) -> str | None:
    """Return why a text cannot serve as a reference for its source, or None if it can."""
    if is_empty(source, translation) or not translation.strip():
        return "is empty"
    if is_copy(source, translation):
        return "is a copy of the source"
    if is_repeating(source, translation):
        return "repeats itself"
    if is_wrong_language(translation, language):
        return "is in the wrong language"
    if max(len(source), len(translation)) > 8 * min(len(source), len(translation)) + 20:
        return "is far too short or long for its source"
    return None
