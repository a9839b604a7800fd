"""PO catalogues. A translated message that is not fuzzy is a reference, or a correction of what Backtalk proposed."""

import gettext
import re
from collections.abc import Iterator
from dataclasses import dataclass

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.bilingual.po_proposals import proposals_of
from backtalk.formats.bilingual.po_syntax import PoEntry, entries
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row
from backtalk.text.languages import base_language, language_name

KDE_CREDITS = ("NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS")


@dataclass(frozen=True)
class PoHeader:
    """The header of a PO file. `singular` is the index of the plural form that is used for a count of one."""

    source_language: str | None = None
    target_language: str | None = None
    charset: str = "utf-8"
    singular: int = 0
    plural_forms: str = ""


def detect(file: TextFile, options: ReadOptions) -> bool:
    return re.match(r'(?:\s++|#[^\r\n]*+|domain\s*+"[^"]*+")*+msg(?:id|ctxt)\s*+"', file.head) is not None


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    pair_filter = LanguagePairFilter(file.name, file.notes, options)
    return pair_filter.finish(_rows(file, pair_filter, options))


def _rows(file: TextFile, pair_filter: LanguagePairFilter, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield the rows. The first header applies from the start of the file, and a later header from its position on."""
    first = next((entry for entry in entries(file) if entry.is_header), None)
    header = read_header(file.name, first, pair_filter, options) if first else PoHeader()
    for entry in entries(file):
        if entry.is_header:
            header = read_header(file.name, entry, pair_filter, options)
        elif "msgid" in entry.strings and pair_filter.fits(header.source_language, header.target_language):
            if not header.source_language and base_language(options.source_language) != "en":
                pair_filter.note_assumption(
                    f"has no `X-Source-Language` in its header. Its sources were taken to be "
                    f"{options.source_language}, though in most PO files they are English"
                )
            place = f"{file.name}, line {entry.line}"
            try:
                yield from _messages(place, entry, header, pair_filter)
            except ValueError as error:
                yield BadRow(place, str(error))


def _messages(place: str, entry: PoEntry, header: PoHeader, pair_filter: LanguagePairFilter) -> Iterator[Row | BadRow]:
    context, singular, plural = (entry.text(key, header.charset) for key in ("msgctxt", "msgid", "msgid_plural"))
    forms = {key: entry.text(key, header.charset) for key in entry.strings if isinstance(key, int)}
    forms = forms or {header.singular: entry.text("msgstr", header.charset)}
    more = {"extra": {"context": context} if context else None}
    if context in KDE_CREDITS:
        pair_filter.leave_out("with the translators' names")
    elif singular.strip() and pair_filter.is_text(singular, next(iter(forms.values()))):
        proposals = proposals_of(entry, (singular, plural), forms if plural else [0])
        for form, text in forms.items():
            # A language with one form has no singular.
            source = plural if plural and (form != header.singular or len(forms) == 1) else singular
            if "fuzzy" in entry.flags or not text.strip():
                yield from pair_filter.unapproved(place, source, text, **more)
            else:
                proposal = proposals.get(form if plural else 0, {})
                yield make_row(place, {"source": source, "correction": text, **proposal, **more})


def read_header(name: str, entry: PoEntry, pair_filter: LanguagePairFilter, options: ReadOptions) -> PoHeader:
    try:
        text = entry.text("msgstr", "utf-8")
    except ValueError:
        # In a header, only people's names need more than ASCII, so the escapes can stay undecoded.
        text = "".join(entry.strings["msgstr"]).replace("\\n", "\n")
    lines = (line.partition(":") for line in text.split("\n"))
    fields = {key.strip().lower(): value.strip()[:1000] for key, _, value in lines}
    language = fields.get("language") or fields.get("x-poedit-language")
    team = re.sub(r"<.*|\(?http.*", "", fields.get("language-team", "")).strip()
    if not language and language_name(pair_filter.code(team)) and len(team) > 3:
        if not pair_filter.side(team):
            raise InputError(
                f"{name} has no `Language` in its header, and its `Language-Team` is {team}. If its translations "
                f'are in {options.target_language} after all, add "Language: {options.target_language}\\n" there.'
            )
        language = team if pair_filter.side(team) == "target" else None
    charset = re.search(r"charset=(?!CHARSET)([\w-]{1,40})", fields.get("content-type", ""))
    rule = fields.get("plural-forms", "")
    return PoHeader(
        fields.get("x-source-language"), language, charset[1] if charset else "utf-8", _singular_index(rule), rule
    )


def _singular_index(rule: str) -> int:
    """Return the index of the plural form for a count of one. It is 0 in most languages, but not in Arabic."""
    try:
        return int(gettext.c2py(rule.partition("plural=")[2].strip("; "))(1))
    except (ValueError, ArithmeticError, SyntaxError):
        return 0
