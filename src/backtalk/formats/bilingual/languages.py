"""Matching the languages that a file states, in its content or its name (`news.de-DE.txt`), to the project's."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

from babel import Locale
from babel.core import get_global
from babel.localedata import exists

from backtalk.errors import InputError
from backtalk.formats.files.file import unzipped_name
from backtalk.formats.rows import ReadOptions
from backtalk.text.languages import base_language, language_name, script_of, stated_script

Side = Literal["source", "target"]
ENDINGS = (
    re.compile(r"(?P<stem>.*)\.(?P<code>[a-z]{2,3}(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{3}))?)", re.IGNORECASE),
    re.compile(r"(?:(?P<stem>.*)[-_])?(?P<code>[a-z]{2,3})", re.IGNORECASE),
)
# As suffixes these mean source and machine translation, although they are language codes too.
ROLES = ("src", "mt")


def split_name(path: Path) -> tuple[str, str | None]:
    """Split a file's name into the stem that the files of a pair share, and the language code if there is one."""
    name = re.sub(r"(?i)\.txt$", "", unzipped_name(path).name)
    for ending in ENDINGS:
        if (match := ending.fullmatch(name)) and exists(base_language(match["code"])):
            # WMT calls a pair `test-src.eng.txt` and `test-ref.deu.txt`.
            return re.sub(r"[-_.](src|ref)$", "", match["stem"] or ""), match["code"]
    return name, None


def side_of(code: str | None, options: ReadOptions) -> Side | None:
    """Return the side of the project's language pair that this code names, or None if it names both or neither."""
    if code is None:
        return None
    languages: dict[Side, str] = {"source": options.source_language, "target": options.target_language}
    sides = [side for side, language in languages.items() if is_variety_of(code, language)]
    # The region matters only if both sides have the same language, as in en-US to en-GB.
    if len(sides) > 1:
        sides = [side for side in sides if _subtags(code)[:2] == _subtags(languages[side])[:2]]
    return sides[0] if len(sides) == 1 else None


def is_variety_of(code: str, language: str) -> bool:
    """Whether the code names this language, in any region, and states no other script."""
    return base_language(code) == base_language(language) and (not stated_script(code) or same_script(code, language))


def same_script(code: str, language: str) -> bool:
    scripts = {script_of(code), script_of(language)}
    # Korean has two codes for its script.
    return len(scripts - {None}) < 2 or scripts == {"Hang", "Kore"}


def language_of(path: Path, options: ReadOptions) -> str | None:
    """Return the language code in a file's name. `.mt` means Maltese only if that is a language of the project."""
    code = split_name(path)[1]
    return None if code and code.lower() in ROLES and not side_of(code, options) else code


def require_pair_language(path: Path, options: ReadOptions) -> None:
    """Raise InputError if the file is named for a language outside the project's pair."""
    code = language_of(path, options)
    pair = (options.source_language, options.target_language)
    if code is not None and not any(is_variety_of(code, language) for language in pair):
        raise InputError(
            f"{path} is named for the language `{code}`, but the project translates "
            f"{' to '.join(pair)}. Leave it out, or rename it."
        )


def code_for(name: str) -> str:
    """Return the code for a language's English name, such as `de` for `German`. Other text is returned unchanged."""
    return _codes_by_name().get(name.lower(), name)


def stated_code(stated: str, options: ReadOptions) -> str:
    """Return the code for what a file gives as its language: `de`, `German`, `Deutsch`, `Chinese (Traditional)`."""
    stated = stated.strip()[:100]
    if language_name(stated):
        return stated
    name, _, variety = (part.strip(" )").lower() for part in stated.partition("("))
    pair = (base_language(options.source_language), base_language(options.target_language))
    native = {str(Locale.parse(code).language_name).lower(): code for code in pair if exists(code)}
    if code := _codes_by_name().get(f"{variety} {name}"):
        return code
    if not (code := _codes_by_name().get(name) or native.get(name)):
        return stated
    subtags = {**Locale("en").territories, **Locale("en").scripts}
    return next((f"{code}-{subtag}" for subtag, english in subtags.items() if english.lower() == variety), code)


@cache
def _codes_by_name() -> dict[str, str]:
    return {english.lower(): code for code, english in reversed(list(Locale("en").languages.items()))}


def usual_region(code: str) -> str:
    """Return the most likely region of a language, such as `us` for `en`."""
    return str(get_global("likely_subtags").get(base_language(code), "")).rpartition("_")[2].lower()


def _subtags(code: str) -> list[str]:
    return [base_language(code), *re.split(r"[-_]", code.lower())[1:]]
