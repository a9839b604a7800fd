"""PO and POT. Each empty translation is filled and marked `fuzzy`, and the header is set for the target language."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import CREDITS, MESSAGE_KEY, LanguagePairFilter
from backtalk.formats.bilingual.po import KDE_CREDITS, PoHeader, read_header
from backtalk.formats.bilingual.po_proposals import COMMENT, comment_for
from backtalk.formats.bilingual.po_syntax import PoEntry, entries, quoted
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import ReadOptions
from backtalk.text.languages import base_language
from backtalk.text.replacing import Edit, replace_ranges
from backtalk.translation.documents.document import Document, DocumentOptions
from backtalk.translation.documents.gettext_plurals import numbers_by_form, usual_rule
from backtalk.translation.documents.messages import Messages, Result, newline_of

_HIGH_BYTE = re.compile(r"\\(?:[23][0-7]{2}|x[89a-fA-F][0-9a-fA-F])")
_PRINTF_FLAGS = {"c-format", "python-format", "php-format", "objc-format", "javascript-format"}


@dataclass(frozen=True)
class _Message:
    """An entry with its decoded `texts`, by keyword or plural form."""

    entry: PoEntry
    texts: dict[str | int, str]

    @property
    def sources(self) -> tuple[str, str]:
        return self.texts["msgid"], self.texts.get("msgid_plural", "")

    @property
    def targets(self) -> dict[int, str]:
        forms = {key: text for key, text in self.texts.items() if isinstance(key, int)}
        return forms or {0: self.texts["msgstr"]}

    @property
    def place(self) -> str:
        return f"line {self.entry.line}"


def read(file: File, options: DocumentOptions) -> Document:
    text_file, notes, warnings = TextFile(file, options.encoding), list[str](), list[str]()
    text, found = text_file.whole(), [entry for entry in entries(text_file) if "msgid" in entry.strings]
    newline, first = newline_of(text), next((entry for entry in found if entry.is_header), None)
    pair = ReadOptions(options.source_language, options.target_language)
    pair_filter = LanguagePairFilter(file.name, notes, pair)
    header = read_header(file.name, first, pair_filter, pair) if first else PoHeader()
    messages = [_decoded(file.name, entry, header.charset) for entry in found if entry is not first]
    if not messages:
        raise InputError(f"{file.name} has no messages: no line starts with `msgid`, except for a header.")
    header_message = _decoded(file.name, first, header.charset) if first else None
    fields = _header_fields(file.name, header, messages, pair_filter, options, notes)
    forms = numbers_by_form(fields.get("Plural-Forms", header.plural_forms)) or []
    collected = Messages(options)
    results = [_add(message, forms, collected) for message in messages]
    notes += _notes(file.name, messages, results)

    def write(translations: Sequence[str]) -> bytes:
        edits = list(_header_edits(header_message, fields, newline))
        for message, pending in zip(messages, results, strict=True):
            proposals = {form: result(translations) for form, result in pending.items()}
            if _PRINTF_FLAGS.intersection(message.entry.flags):
                signs = {source.count("%") for source in message.sources if source}
                if any(proposal.count("%") not in signs for proposal in proposals.values()):
                    warnings.append(f"{message.place}: The translation does not have the `%` signs of its source.")
            edits += _comment_edits(message, proposals, options.system, text, newline) if proposals else []
            edits += _text_edits(message, proposals, len(forms), header.charset, newline)
        return replace_ranges(text, edits).encode()

    return Document(collected.segments, write, notes, warnings, collected.unused)


def _decoded(name: str, entry: PoEntry, charset: str) -> _Message:
    try:
        if not any(entry.strings.get(key) for key in ("msgstr", 0)) or not all(entry.strings.values()):
            raise ValueError("has a `msgid` without a `msgstr`. The file may be cut off")
        return _Message(entry, {key: entry.text(key, charset) for key in entry.strings})
    except ValueError as error:
        raise InputError(f"{name}, line {entry.line}: {error}.") from None


def _header_fields(
    name: str,
    header: PoHeader,
    messages: Sequence[_Message],
    pair_filter: LanguagePairFilter,
    options: DocumentOptions,
    notes: list[str],
) -> dict[str, str]:
    """Return the fields of the header that must change. Raises InputError if the file is for other languages."""
    source, target = options.source_language, options.target_language
    translated = [message for message in messages if any(message.targets.values())]
    language = header.target_language if header.target_language not in ("LANGUAGE", "LL") else None
    if language and not translated and pair_filter.side(language) == "source":
        language = None
    if not pair_filter.fits(header.source_language, language):
        raise InputError(
            f"{name} is a catalogue from {header.source_language or source} to {language or target}, but the project "
            f"translates {source} to {target}. Translate its template (.pot), or correct the languages in its header."
        )
    if not header.source_language and base_language(source) != "en":
        notes.append(f"{name} does not state its source language, which was taken to be {source}.")
    if translated and not language:
        notes.append(f"{name} does not state its language, so its translations were taken to be in {target}.")
    fields = {"Content-Type": "text/plain; charset=UTF-8"} | (
        {} if language else {"Language": target.replace("-", "_")}
    )
    # The rule in a template is often that of English.
    if not (numbers_by_form(header.plural_forms) and (language or any(each.sources[1] for each in translated))):
        fields["Plural-Forms"] = usual_rule(target)
    return fields


def _add(message: _Message, forms: Sequence[Sequence[int]], collected: Messages) -> dict[int, Result]:
    """Add each form of the message that has no translation."""
    (singular, plural), targets = message.sources, message.targets
    if not singular or singular in CREDITS or message.texts.get("msgctxt") in KDE_CREDITS:
        return {}
    if "msgid_plural" not in message.texts:
        return {} if any(targets.values()) else {0: collected.add(singular, message.place)}
    empty = (form for form in range(len(forms)) if not targets.get(form))
    return {form: collected.add_plural(singular, plural or singular, message.place, forms[form]) for form in empty}


def _notes(name: str, messages: Sequence[_Message], results: Sequence[Mapping[int, Result]]) -> Iterator[str]:
    kept = Counter(
        "fuzzy" in message.entry.flags
        for message, pending in zip(messages, results, strict=True)
        if not pending and any(message.targets.values())
    )
    if kept:
        fuzzy = f" ({kept[True]:,} of them fuzzy)" * bool(kept[True])
        yield f"{name}: left unchanged {kept.total():,} that have a translation{fuzzy}."
    if sum(bool(MESSAGE_KEY.fullmatch(message.sources[0])) for message in messages) > len(messages) / 2:
        yield f"{name} has keys such as `cart.empty` for sources. Replace them with their texts to get translations."


def _header_edits(header: _Message | None, fields: Mapping[str, str], newline: str) -> Iterator[Edit]:
    old = header.targets[0] if header else ""
    lines = {line.partition(":")[0].strip().lower(): line for line in old.split("\n") if line.strip()}
    # These are the values that `msginit` gives to what a template leaves open.
    defaults = {"PO-Revision-Date": datetime.now(UTC).strftime("%Y-%m-%d %H:%M%z"), "Language-Team": "none"}
    defaults |= {"Last-Translator": "Automatically generated", "MIME-Version": "1.0"}
    defaults["Content-Transfer-Encoding"] = "8bit"
    for key, value in defaults.items():
        if re.search(r"YEAR-MO-DA|FULL NAME|LANGUAGE <|ENCODING$|^$", lines.get(key.lower(), "")):
            lines[key.lower()] = f"{key}: {value}"
    lines |= {key.lower(): f"{key}: {value}" for key, value in fields.items()}
    new = "".join(f"{line}\n" for line in lines.values())
    if header is None:
        yield Edit(0, 0, f'msgid ""{newline}{quoted("msgstr", new, newline)}{newline * 2}')
    elif new != old or any(map(_HIGH_BYTE.search, header.entry.strings.get("msgstr", ()))):
        yield Edit(
            min(header.entry.starts.values()), header.entry.end, f'msgid ""{newline}{quoted("msgstr", new, newline)}'
        )
        for at, comment in header.entry.comments.items():
            if comment.split() == ["#,", "fuzzy"]:
                yield Edit(at, at + len(comment), "#")


def _comment_edits(
    message: _Message, proposals: Mapping[int, str], system: str, text: str, newline: str
) -> Iterator[Edit]:
    """Record the proposals in place of earlier ones, and add the flag `fuzzy`."""
    comments, start = message.entry.comments, min(message.entry.starts.values())
    place = next((at for at, comment in comments.items() if comment[1:2] in tuple(",.:|!")), start)
    for form, proposal in proposals.items():
        yield Edit(place, place, comment_for(message.sources, form, proposal, system) + newline)
    for at, comment in comments.items():
        if COMMENT.fullmatch(comment[2:]) and not any(message.targets.values()) and text[at - 1 : at] in "\r\n":
            yield Edit(at, at + len(comment) + len(newline) * text.startswith(newline, at + len(comment)), "")
    if "fuzzy" not in message.entry.flags:
        place = next((at for at, comment in comments.items() if comment.startswith(("#,", "#|"))), start)
        has_flags = comments.get(place, "").startswith("#,")
        yield Edit(place, place + 2, "#, fuzzy,") if has_flags else Edit(place, place, f"#, fuzzy{newline}")


def _text_edits(message: _Message, proposals: Mapping[int, str], forms: int, charset: str, newline: str) -> list[Edit]:
    """Write the translations. Escaped bytes of another charset are written again, because the output is UTF-8."""
    entry = message.entry
    recoded = charset.lower() not in ("utf-8", "utf8") and any(
        _HIGH_BYTE.search(string) for strings in entry.strings.values() for string in strings
    )
    if not (proposals or recoded):
        return []
    sources = [key for key in ("msgctxt", "msgid", "msgid_plural") if key in message.texts]
    targets = {form: text for form, text in message.targets.items() if text or form < forms} | dict(proposals)
    lines = [quoted(key, message.texts[key], newline) for key in sources if recoded]
    for form, text in sorted(targets.items()):
        lines.append(quoted(f"msgstr[{form}]" if "msgid_plural" in sources else "msgstr", text, newline))
    start = min(at for key, at in entry.starts.items() if recoded or key not in sources)
    return [Edit(start, entry.end, newline.join(lines))]
