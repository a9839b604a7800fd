"""Selecting the entries in the project's language pair from a file, and counting the entries that are left out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import Side, same_script, side_of, stated_code
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.words import has_words

_MAX_LISTED = 12
# Matches the keys by which programs look up their texts: cart.button.pay, CART_EMPTY, cartEmpty.
_KEY = re.compile(
    r"[a-z][a-z0-9-]++(?:[._][\w-]++)++|[A-Za-z][A-Za-z0-9.-]*+_[\w.-]*\w|[a-z]{3,}+(?:[A-Z][a-z]++)++", re.ASCII
)
_LETTERS = re.compile(r"[^\W\d_]+")
_CREDITS = ("translator-credits", "translator_credits")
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
        if source in _CREDITS:
            self.leave_out("with the translators' names")
        elif _KEY.fullmatch(source) and source not in target and not _KEY.fullmatch(target):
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
