"""Parsing language codes in the forms that users and model families write them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from babel import Locale
from babel.core import get_global, parse_locale

UNSPACED = frozenset({"zh", "yue", "ja", "th", "lo", "km", "my", "bo"})
# gettext names a script after an @, and .NET has special codes for Chinese.
_SCRIPT_SUFFIXES = {
    "latin": "Latn",
    "iqtelif": "Latn",
    "cyrillic": "Cyrl",
    "devanagari": "Deva",
    "shaw": "Shaw",
    "_chs": "Hans",
    "_cht": "Hant",
}
# The codes of Argos Translate's models, which LibreTranslate accepts.
_ARGOS_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}


@lru_cache(1000)
def _parse_stated(code: str) -> tuple[str, str | None]:
    """Return the language, and the script if the code names it or the region implies it."""
    plain = code.strip("_<>").replace("-", "_")
    try:
        language, territory, script = parse_locale(plain)[:3]
    except ValueError:
        # Babel reads no extensions, as in `de-DE-x-formal`.
        extended = re.fullmatch(r"([a-z]{2,3})(?:_([a-z]{4}))?(?:_([a-z]{2}))?(?:_[a-z0-9]{1,8})+", plain.lower())
        language, script, territory = extended.groups() if extended else (code, None, None)
        script, territory = script and script.title(), territory and territory.upper()
    if re.search("[@_]", plain):
        script = script or next((name for end, name in _SCRIPT_SUFFIXES.items() if plain.lower().endswith(end)), None)
    language = get_global("language_aliases").get(language, language).split("_")[0]
    # The table lists only the regions that differ from the language's usual one. Serbia uses both of its scripts.
    by_region = _usual_script(f"{language}_{territory}") or ("Hans" if language == "zh" and territory else None)
    return language, script or by_region


def _usual_script(code: str) -> str | None:
    usual = get_global("likely_subtags").get(code)
    return parse_locale(usual)[2] if usual else None


def _parse(code: str) -> tuple[str, str | None]:
    """Return the language and script of `de`, `de-CH`, `deu_Latn`, `sr@latin`, `__de__` or `>>deu<<`."""
    language, script = _parse_stated(code)
    return language, script or _usual_script(language)


def stated_script(code: str) -> str | None:
    """Return the script that the code states or implies: `Hant` for `zh-Hant` and `zh_TW`, but None for `zh`."""
    return _parse_stated(code)[1]


def script_of(code: str) -> str | None:
    """Return the script that the code states, or else the usual script of its language."""
    return _parse(code)[1]


def base_language(code: str) -> str:
    """Return the shortest ISO 639 code: `de` for `DE-ch` and for `deu_Latn`."""
    return _parse_stated(code)[0]


def language_name(code: str) -> str | None:
    """Return the language's name in English, or None if the code names none."""
    name: str | None = Locale("en").languages.get(base_language(code))
    return name


def is_right_to_left(code: str) -> bool:
    return _parse(code)[1] in ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg")


def find_tag(code: str, tags: Iterable[str]) -> str | None:
    """Return the tag among a model's language `tags` that matches the code, or None if no tag matches."""
    same_language = sorted(tag for tag in tags if base_language(tag) == base_language(code))
    exact = [tag for tag in same_language if tag.strip("_<>").lower() == code.replace("-", "_").lower()]
    same_script = [tag for tag in same_language if _parse(tag) == _parse(code)]
    return next(iter(exact or same_script), None)


def _territory(code: str) -> str | None:
    parts = re.split("[-_]", re.split("[@.]|[-_][xu][-_]", code)[0])[1:]
    return next((part.upper() for part in parts if re.fullmatch(r"[A-Za-z]{2}|\d{3}", part)), None)


def identity(code: str) -> tuple[str, str | None, str | None]:
    """Return the language, script and region. They are equal for `pt-BR` and `por_br`, and for `zh` and `zh-Hans`."""
    return *_parse(code), _territory(code)


def full_name(code: str) -> str:
    """Return the name in English, with the region or script that the code states: `Portuguese (Brazil)`."""
    english, (language, script, territory) = Locale("en"), identity(code)
    unusual = script != _usual_script(language) or (language == "zh" and stated_script(code))
    detail = english.territories.get(territory) or (unusual and english.scripts.get(script))
    return (language_name(code) or code) + (f" ({detail})" if detail else "")


def closest_codes(wanted: str, offered: Iterable[str]) -> list[str]:
    """Return the offered codes that fit the wanted code best. Another region fits if nothing else does.

    Another script fits only if the wanted code states none. A bare `zh` prefers Simplified Chinese.
    """
    wanted = _ARGOS_CODES.get(wanted.lower(), wanted)
    (language, script, territory), distances = identity(wanted), {}
    any_script = not stated_script(wanted)
    for code in offered:
        other_language, other_script, other_territory = identity(code)
        if other_language == language and (any_script or other_script == script):
            distances[code] = (other_script != script, other_territory != territory, other_territory is not None)
    return [code for code, distance in distances.items() if distance == min(distances.values())]
