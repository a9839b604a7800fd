"""Matching texts that differ only in their numbers and placeholders, and carrying those over to a translation."""

import unicodedata
from collections import Counter
from decimal import Decimal
from functools import cache
from typing import Any

import regex

from backtalk.text.languages import base_language
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.replacing import replace_ranges
from backtalk.text.words import CharRange

_NUMBER = regex.compile(r"[0-9]++(?:[.,:'/][0-9]++)*+")
_find_placeholders = PlaceholderFinder()


def _variables(text: str) -> list[tuple[CharRange, str]]:
    """Return the range and the kind of each placeholder and each number, in order."""
    found: list[tuple[CharRange, str]] = []
    done = 0
    for placeholder in (*_find_placeholders(text), None):
        end = len(text) if placeholder is None else placeholder.start
        found += [(number.span(), "number") for number in _NUMBER.finditer(text, done, end)]
        if placeholder is not None:
            found.append(((placeholder.start, placeholder.end), placeholder.kind))
            done = placeholder.end
    return found


def plain_spacing(text: str) -> str:
    """Return a text without the differences of spacing and Unicode composition that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def template(text: str) -> str:
    """Return the text with the kind of each number and placeholder in its place."""
    return plain_spacing(replace_ranges(text, ((*place, f"\0{kind}\0") for place, kind in _variables(text))))


def carry_over(old_source: str, old_translation: str, new_source: str, language: str) -> str | None:
    """Return the translation with the numbers and placeholders of a new source that has the same template.

    Return None if that is unsafe: a changed value is not found in the translation, is found ambiguously, or would
    need another plural form in the target `language`.
    """
    old_values, new_values = ([text[slice(*at)] for at, _ in _variables(text)] for text in (old_source, new_source))
    if old_values == new_values:
        return old_translation
    changes = {_digits(old): (old, new) for old, new in zip(old_values, new_values, strict=True)}
    if len(changes) < len(set(zip(old_values, new_values, strict=True))):
        return None
    changes = {key: (old, new) for key, (old, new) in changes.items() if old != new}
    written = [(place, old_translation[slice(*place)]) for place, _ in _variables(old_translation)]
    written = [(place, value) for place, value in written if _digits(value) in changes]
    if Counter(_digits(value) for _, value in written) != Counter(
        key for key in map(_digits, old_values) if key in changes
    ):
        return None
    replacements = {place: _rewrite(value, *changes[_digits(value)], language) for place, value in written}
    usable = [(*place, new) for place, new in replacements.items() if new is not None]
    return replace_ranges(old_translation, usable) if len(usable) == len(replacements) else None


def _digits(value: str) -> str:
    """Return a number without its separators, which a translator may have changed. Other values stay as they are."""
    return regex.sub(r"\D", "", value) if _NUMBER.fullmatch(value) else value


def _rewrite(written: str, old: str, new: str, language: str) -> str | None:
    """Return the new value, written as the translation wrote the old one."""
    if not _NUMBER.fullmatch(old):
        # A closing tag cannot take the place of an opening one.
        return new if old.startswith("</") == new.startswith("</") else None
    old_marks, new_marks, written_marks = (regex.findall(r"\D", each) for each in (old, new, written))
    if len(old_marks) != len(written_marks) or set(old_marks) != set(new_marks):
        return None
    if not old_marks and len({_plural_rule(language)(Decimal(each[-18:])) for each in (old, new)}) > 1:
        return None
    return new.translate(str.maketrans("".join(old_marks), "".join(written_marks)))


@cache
def _plural_rule(language: str) -> Any:
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(base_language(language)).plural_form
    except (UnknownLocaleError, ValueError):
        return lambda number: number == 1
