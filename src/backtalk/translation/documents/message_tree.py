"""The conventions of JSON and YAML message files: which strings are texts, the locale, and plural keys."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from backtalk.errors import InputError
from backtalk.feedback.record import is_storable
from backtalk.formats.bilingual.languages import is_variety_of
from backtalk.text.icu_syntax import CHOICE
from backtalk.text.languages import language_name
from backtalk.text.plurals import CATEGORIES, has_many_forms, plural_rule, plural_samples
from backtalk.text.replacing import Edit, replace_ranges
from backtalk.translation.documents.document import Document, DocumentOptions
from backtalk.translation.documents.messages import Messages, Result

MAX_DEPTH = 100
_LOCALE = re.compile(r"[a-z]{2}(?:[-_](?:[A-Z][a-z]{3}|[A-Za-z]{2}|\d{3})){0,2}")
_OTHER = re.compile(r"((?:.*[_.])?)other", re.DOTALL)
# A colour, a date format such as DD.MM.YYYY, or the direction of writing.
_NOT_TEXT = re.compile(r"#[0-9a-fA-F]{3,8}|(?=.*(?:YY|yy|MM|mm|DD))(?:([YyMDdEHhmsAaZ])\1{0,3}+o?\b\W*+)++|ltr|rtl")
_DESCRIBED = {"message", "description", "placeholders", "meaning", "context", "comment"}
# vue-i18n and Laravel separate plural forms with a bar.
_BAR = re.compile(r"( ?\| ?)(?![^{}<>]{0,200}[}>])")
# In Laravel, each form may start with its numbers: `{0} None|[1,*] Some`.
_RANGE = r"\[[\d*]++, ?[\d*]++\]"
_BAR_AND_NUMBERS = re.compile(rf"((?:\A| ?\| ?)(?:(?:\{{\d++\}}|{_RANGE}) ?)?)")


@dataclass
class Entry:
    """A key or list item with its value, which is `text`, `children`, or neither. Spans are ranges of the file.

    Attributes:
        write: returns what to put in the `span` for a new text.
        write_key: returns what to put in the `key_span` for a new key.
        write_sibling: takes a key and a text, and returns an entry to insert before this one.
    """

    key: str | None
    line: int
    text: str | None = None
    children: list["Entry"] = field(default_factory=list)
    span: tuple[int, int] = (0, 0)
    key_span: tuple[int, int] = (0, 0)
    write: Callable[[str], str] = str
    write_key: Callable[[str], str] = str
    write_sibling: Callable[[str, str], str] = str.__add__


def document_for(name: str, text: str, roots: Sequence[Entry], options: DocumentOptions) -> Document:
    """`roots` has an entry for each document in the file."""
    plan = _Plan(name, Messages(options))
    for root in roots:
        plan.add_root(root)
    if not plan.texts:
        raise InputError(f"{name} has no messages to translate: none of its values is a text.")
    code = Path(name).stem.rpartition(".")[2].removeprefix("app_")
    if _is_locale(code) and not plan.stated and not is_variety_of(code, options.source_language):
        plan.notes.append(f"{name} is named for `{code}`, but its texts were taken to be in {options.source_language}.")

    def write(translations: Sequence[str]) -> bytes:
        edits = list(plan.edits)
        for entry, key, result in plan.texts:
            translation = result(translations)
            if key is not None:
                edits.append(Edit(entry.key_span[0], entry.key_span[0], entry.write_sibling(key, translation)))
            elif translation != entry.text:
                edits.append(Edit(*entry.span, entry.write(translation)))
        return replace_ranges(text, edits).encode()

    return Document(plan.messages.segments, write, list(dict.fromkeys(plan.notes)), unused=plan.messages.unused)


@dataclass
class _Plan:
    """Each of `texts` replaces its entry's text, or has the key of a new entry before that entry."""

    name: str
    messages: Messages
    texts: list[tuple[Entry, str | None, Result]] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stated: bool = False

    def add_root(self, root: Entry) -> None:
        source, target = self.messages.options.source_language, self.messages.options.target_language
        entries = root.children
        locales = [each for each in entries if each.children and _is_locale(each.key)]
        if len(locales) > 1 and any(is_variety_of(each.key or "", source) for each in locales):
            found = ", ".join(each.key or "" for each in locales[:12])
            raise InputError(f"{self.name} holds several languages ({found}). Put {source} in a file of its own.")
        # In JSON, a single key such as `hr` or `it` is more often the name of a section.
        code = (locales[0].key or "") if locales and len(entries) == 1 else None
        is_yaml, of_pair = (
            self.name.lower().endswith("ml"),
            any(is_variety_of(code or "", each) for each in (source, target)),
        )
        if code and (is_yaml or of_pair):
            self._require_source(code)
            self.edits.append(Edit(*locales[0].key_span, locales[0].write_key(target)))
        for stated in [each for each in entries if each.key in ("@@locale", "locale") and _is_locale(each.text)]:
            self._require_source(stated.text or "")
            self.edits.append(
                Edit(*stated.span, stated.write(target.replace("-", "_") if stated.key == "@@locale" else target))
            )
            entries = [each for each in entries if each is not stated]
        messages = [each for each in entries if not _is_metadata(each)]
        # The messages of a browser extension are objects, whose other fields are meant for translators.
        if messages and all("message" in _keys(each) and _keys(each) <= _DESCRIBED for each in messages):
            entries = [child for each in messages for child in each.children if child.key == "message"]
        self._add(entries)

    def _require_source(self, code: str) -> None:
        self.stated, source = True, self.messages.options.source_language
        if not is_variety_of(code, source):
            raise InputError(
                f"{self.name} gives its language as `{code}`, but the project translates from {source}. "
                f"Translate the file that has the {source} texts."
            )

    def _add(self, entries: Sequence[Entry]) -> None:
        texts = {each.key: each for each in entries if each.text is not None}
        if "defaultMessage" in texts:
            entries = [texts["defaultMessage"]]
        forms = {id(entry) for entry in self._add_plurals(texts, {each.key for each in entries})}
        for entry in entries:
            if _is_metadata(entry) or id(entry) in forms:
                continue
            if entry.text is None:
                self._add(entry.children)
            elif not _NOT_TEXT.fullmatch(entry.text[:200]):
                self.texts.append((entry, None, self._add_text(self._checked(entry), f"line {entry.line}")))

    def _add_text(self, text: str, place: str) -> Result:
        bar = _BAR_AND_NUMBERS if re.search(rf"\| ?{_RANGE}", text) else _BAR
        parts = [text] if CHOICE.search(text) else bar.split(text)
        results = [self.messages.add(part, place) for part in parts[::2]]
        bars = [*parts[1::2], ""]
        return lambda translations: "".join(each(translations) + bar for each, bar in zip(results, bars, strict=True))

    def _add_plurals(self, texts: dict[str | None, Entry], keys: set[str | None]) -> Iterator[Entry]:
        """Add the forms of `item_one` and `item_other`, or of `one` and `other`. Yield the entries that were added."""
        source, target = self.messages.options.source_language, self.messages.options.target_language
        for key, other in texts.items():
            if key and key.endswith("_plural") and key.removesuffix("_plural") in texts and has_many_forms(target):
                self.notes.append(f"{self.name} has keys ending in `_plural`, but {target} needs more than two forms.")
            if not (key and (found := _OTHER.fullmatch(key))):
                continue
            stem, ordinal = found[1], found[1].endswith("_ordinal_")
            given = {each: texts[stem + each] for each in CATEGORIES if stem + each in texts}
            is_plural = "one" in given or (len(plural_samples(source)) == 1 and "count}" in (other.text or ""))
            if is_plural and (stem or keys <= set(CATEGORIES)):
                for category, numbers in plural_samples(target, ordinal).items():
                    entry, is_new = given.get(category, other), stem + category not in keys
                    if is_new or category in given:
                        result = self._add_form(given, category, numbers, ordinal)
                        self.texts.append((entry, stem + category if is_new else None, result))
                        yield entry

    def _add_form(
        self, given: dict[str, Entry], category: str, numbers: Sequence[int | Decimal], ordinal: bool
    ) -> Result:
        texts = {key: self._checked(entry) for key, entry in given.items()}
        place = f"line {given.get(category, given['other']).line}"
        if ordinal:
            numbers = [number for number in numbers if number != 1] or numbers
            like = plural_rule(self.messages.options.source_language, True)(numbers[0])
            return self.messages.add_form(texts.get(like, texts["other"]), place, numbers, ordinal=True)
        if category in texts and category not in ("one", "other"):
            return self.messages.add_form(texts[category], place, numbers)
        return self.messages.add_plural(texts.get("one", texts["other"]), texts["other"], place, numbers)

    def _checked(self, entry: Entry) -> str:
        if not is_storable(entry.text or ""):
            raise InputError(f"{self.name}, line {entry.line}: has an escape that is not a character of text.")
        return entry.text or ""


def _is_locale(code: str | None) -> bool:
    return bool(code and _LOCALE.fullmatch(code) and language_name(code))


def _is_metadata(entry: Entry) -> bool:
    return (entry.key or "").startswith(("@", "//")) or entry.key in ("$schema", "$comment", "_comment")


def _keys(entry: Entry) -> set[str | None]:
    return {each.key for each in entry.children}
