"""Detecting defective translations. These checks filter the feedback, and can block the promotion of a version."""

import html
import unicodedata
from collections import Counter
from functools import cache
from itertools import groupby
from typing import Any

import regex

from backtalk.text.languages import base_language
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.source_keys import normalise

_find_placeholders = PlaceholderFinder()
_MIN_LETTERS_TO_IDENTIFY = 16
_LANGUAGE_MARGIN = 20.0
_REPETITION = regex.compile(r"(?|(\p{L})\1{4,}+|(\p{L}.{1,59}?)\1{3,}+)")
_EXTRA_REPEATS = 2


def _without_placeholders(text: str) -> str:
    """Return the text without its placeholders, and with characters in place of entities."""
    pieces, position = [], 0
    for placeholder in _find_placeholders(text):
        filler = {"entity": html.unescape(placeholder.text), "accelerator": ""}.get(placeholder.kind, " ")
        pieces += [text[position : placeholder.start], filler]
        position = placeholder.end
    return "".join([*pieces, text[position:]])


def is_empty(source: str, translation: str) -> bool:
    """Whether the source has words and the translation has none."""
    return any(map(str.isalpha, _without_placeholders(source))) and not any(
        map(str.isalnum, _without_placeholders(translation))
    )


def is_copy(source: str, translation: str) -> bool:
    """Whether the translation repeats the source. A single word or a name may be copied, and does not count."""
    # A model that copies a repeated word may not copy it as often.
    first, second = ([word for word, _ in groupby(normalise(text).split())] for text in (source, translation))
    if first != second:
        return False
    prose = _without_placeholders(source)
    words = regex.findall(r"\p{L}+", prose)
    uncased = len(regex.findall(r"\p{Lo}", prose))
    return any(word.islower() for word in words[1:]) or len(words) > 5 or uncased > 5


def _most_repeats(text: str) -> int:
    """Return how often a letter or a phrase occurs in a row, or 0 if no letter does five times and no phrase four."""
    runs = _REPETITION.finditer(normalise(_without_placeholders(text)) + " ")
    return max((len(run[0]) // len(run[1]) for run in runs), default=0)


def is_repeating(source: str, translation: str) -> bool:
    """Whether the translation repeats a letter or a phrase, and the source does so clearly less often or not at all."""
    if not (repeats := _most_repeats(translation)):
        return False
    in_source = _most_repeats(source)
    return not in_source or repeats > in_source + _EXTRA_REPEATS


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def is_wrong_language(translation: str, language: str) -> bool:
    """Whether another language is far more likely. False for short texts, and for languages that py3langid lacks."""
    prose = _without_placeholders(translation)
    if sum(map(str.isalpha, prose)) < _MIN_LETTERS_TO_IDENTIFY:
        return False
    scores: dict[str, float] = dict(_identifier().rank(prose))
    best = max(scores.values())
    return best - scores.get(base_language(language), best) > _LANGUAGE_MARGIN


def _numbers(text: str) -> set[str]:
    """Return each run of digits, without the thousands separators and leading zeros that differ between locales."""
    digits = regex.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0], 0)), _without_placeholders(text))
    ungrouped = regex.sub(r"(?<=\d)[.,'’\s](?=\d{3}(?!\d))", "", digits)
    return {run.lstrip("0") for run in regex.findall(r"\d+", ungrouped)} - {""}


def loses_numbers(source: str, translation: str) -> bool:
    """Whether a number of the source is missing. Numbers up to 12 may be spelt out or converted to a 24-hour clock."""
    return any(len(number) > 2 or int(number) > 12 for number in _numbers(source) - _numbers(translation))


def loses_placeholders(source: str, translation: str) -> bool:
    """Whether a tag, variable, URL, e-mail address or emoji of the source is missing from the translation.

    Tags are compared by name, since some attributes are translated.
    """
    wanted, present = (
        Counter(
            each.element or each.text.strip()
            for each in _find_placeholders(text)
            if each.kind not in ("entity", "accelerator")
        )
        for text in (source, translation)
    )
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
