"""Finding the project's language pair in a file, by the languages that its name or its content states."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from babel import Locale
from babel.core import get_global
from babel.localedata import exists

from backtalk.errors import InputError
from backtalk.formats.files.file import unzipped_name
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row
from backtalk.text.languages import base_language, language_name, script_of, stated_script
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.words import has_words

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


_MAX_LISTED = 12
# Matches the keys by which programs look up their texts: cart.button.pay, CART_EMPTY, cartEmpty.
MESSAGE_KEY = re.compile(
    r"[a-z][a-z0-9-]++(?:[._][\w-]++)++|[A-Za-z][A-Za-z0-9.-]*+_[\w.-]*\w|[a-z]{3,}+(?:[A-Z][a-z]++)++", re.ASCII
)
_LETTERS = re.compile(r"[^\W\d_]+")
CREDITS = ("translator-credits", "translator_credits")
_find_placeholders = PlaceholderFinder()


class LanguagePairFilter:
    """Decides which entries of a file are read, and counts the others by their reason. `finish` reports the counts."""

    def __init__(self, name: str, notes: list[str], options: ReadOptions):
        self._name, self._notes, self._options = name, notes, options
        self._others: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()
        self._assumptions: dict[str, None] = {}
        self._found = False
        self.code = lru_cache(1000)(lambda stated: stated_code(stated, options))
        self.side = lru_cache(1000)(self._side)

    def fits(self, source: str | None, target: str | None) -> bool:
        """Whether these are the project's languages. A language that is not stated is taken to be the project's."""
        if (source and self.side(source) != "source") or (target and self.side(target) != "target"):
            self.count_other_languages(
                f"{source or self._options.source_language} to {target or self._options.target_language}"
            )
            return False
        if not target:
            self.note_assumption(
                f"does not state its target language, so it was taken to be {self._options.target_language}"
            )
        self.note_unstated_script(source, self._options.source_language)
        self.note_unstated_script(target, self._options.target_language)
        return True

    def note_unstated_script(self, code: str | None, language: str) -> None:
        """Add a note if a code such as `sr` states no script, and its usual script is not the project's."""
        if code and not same_script(self.code(code), language):
            self.note_assumption(f"gives the language `{code[:40]}` without a script, so it was taken to be {language}")

    def note_assumption(self, assumption: str) -> None:
        """Record an assumption about the file's languages, to be reported once."""
        if len(self._assumptions) < _MAX_LISTED:
            self._assumptions[assumption] = None

    def is_text(self, source: str, target: str) -> bool:
        """Whether a translation tool's entry has something to translate. If not, the entry is counted as left out."""
        source, target = source.strip(), target.strip()
        if source in CREDITS:
            self.leave_out("with the translators' names")
        elif MESSAGE_KEY.fullmatch(source) and source not in target and not MESSAGE_KEY.fullmatch(target):
            self.leave_out("whose source is a key (like `cart.empty`) in place of the source text")
        # `<none>` looks like a tag, but its translation has another word.
        elif set(_LETTERS.findall(target)) <= set(_LETTERS.findall(source)) and _is_only_codes(source):
            self.leave_out("with only tags or variables")
        else:
            return True
        return False

    def count_other_languages(self, languages: str) -> None:
        """Count an entry that is in other languages."""
        self._others[languages[:80]] += 1

    def leave_out(self, reason: str, count: int = 1) -> None:
        self._left_out[reason] += count

    def unapproved(self, place: str, source: str, target: str, **more: object) -> list[Row | BadRow]:
        """Handle an unapproved translation. It is left out of feedback, but can be shown to people or be scored."""
        if self._options.needs == "feedback":
            self.leave_out("without an approved translation" if target.strip() else "without a translation")
            return []
        return [make_row(place, {"source": source, "translation": target if target.strip() else None, **more})]

    def finish(self, rows: Iterable[Row | BadRow]) -> Iterator[Row | BadRow]:
        """Yield the rows, and then add notes on what was left out. Raises InputError if all entries were left out."""
        for row in rows:
            self._found = True
            yield row
        pair = f"{self._options.source_language} to {self._options.target_language}"
        others = "; ".join(languages for languages, _ in self._others.most_common(_MAX_LISTED))
        counts = [f"{count:,} {reason}" for reason, count in (+self._left_out).items()]
        if not self._found and self._others and not counts:
            raise InputError(f"{self._name} has nothing from {pair}, the project's languages. It has: {others}.")
        counts += [f"{self._others.total():,} in other languages ({others})"] * bool(others)
        if counts and not self._found:
            raise InputError(f"{self._name} holds no translation from {pair} to learn from: {', '.join(counts)}.")
        if counts:
            self._notes.append(f"{self._name}: left out {', '.join(counts)}.")
        self._notes += [f"{self._name} {each}. If that is wrong, leave the file out." for each in self._assumptions]

    def _side(self, code: str) -> Side | None:
        return side_of(self.code(code), self._options)


def _is_only_codes(text: str) -> bool:
    codes = _find_placeholders(text)
    between = zip([0, *(code.end for code in codes)], [*(code.start for code in codes), len(text)], strict=True)
    return any(code.kind != "emoji" for code in codes) and not any(has_words(text[start:end]) for start, end in between)
