"""PO catalogues, parsed by the grammar of GNU gettext. A translated message that is not fuzzy is a reference."""

import gettext
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row
from backtalk.text.languages import base_language, language_name

_TOKEN = re.compile(
    r"""[\s\ufeff]*+(?:
        (?P<comment>\#.*+)
        | "(?P<string>(?:[^"\\]++|\\.)*+)"
        | msgstr\s*+\[\s*+(?P<form>[0-9]{1,9})\s*+\]
        | (?P<keyword>msgctxt|msgid_plural|msgid|msgstr|domain)\b
        | (?P<stray>.)
        | \Z
    )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]++)|(.))")
_LETTERS = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
# The keywords that each keyword may follow. `form` is `msgstr[N]`.
_MAY_FOLLOW = {
    "domain": ("", "domain", "msgstr", "form"),
    "msgctxt": ("", "domain", "msgstr", "form"),
    "msgid": ("", "domain", "msgstr", "form", "msgctxt"),
    "msgid_plural": ("msgid",),
    "msgstr": ("msgid",),
    "form": ("msgid", "msgid_plural", "form"),
}


@dataclass
class PoEntry:
    """An entry of a PO file. `strings` has the quoted strings after each keyword, or each plural form's index."""

    line: int
    fuzzy: bool
    strings: dict[str | int, list[str]] = field(default_factory=dict)

    def text(self, key: str | int, charset: str) -> str:
        """Return a keyword's text, with octal and hexadecimal escapes decoded as bytes in `charset`.

        Raises ValueError if those bytes are not valid in `charset`.
        """
        text = "".join(_ESCAPE.sub(_unescaped, string) for string in self.strings.get(key, ()))
        if not re.search("[\udc80-\udcff]", text):
            return text
        try:
            return text.encode(charset, "surrogateescape").decode(charset)
        except (ValueError, LookupError):
            raise ValueError(f"has escapes that are not valid {charset}; write the characters themselves") from None


def entries(file: TextFile) -> Iterator[PoEntry]:
    """Yield each entry that is not obsolete, the header included. Raises InputError on a mistake in the syntax."""
    entry, last, fuzzy = None, "", False
    strings: list[str] | None = None
    for number, line in _joined_lines(file):
        for token in _TOKEN.finditer(line):
            kind = token.lastgroup
            if kind == "comment":
                # The flags above an obsolete entry belong to that entry, and not to the next one.
                flagged = token[kind].startswith(("#,", "#!")) and "fuzzy" in re.split(r"[\s,!]+", token[kind])
                fuzzy = flagged or (fuzzy and not token[kind].startswith("#~"))
            elif kind == "string" and strings is not None:
                strings.append(token[kind])
            elif kind in ("keyword", "form"):
                keyword = token["keyword"] or "form"
                if last not in _MAY_FOLLOW[keyword] or strings == []:
                    raise _syntax_error(file, number, f"has `{token[0].strip()[:20]}` out of place")
                if entry is None or (keyword in ("msgctxt", "msgid", "domain") and last != "msgctxt"):
                    yield from [entry] if entry else []
                    entry, fuzzy = PoEntry(number, fuzzy), False
                last, strings = keyword, []
                entry.strings[int(token["form"]) if keyword == "form" else keyword] = strings
            elif kind:
                cause = "a stray or unclosed quote" if '"' in line else f"{line.strip()[:40]!r} outside quotes"
                raise _syntax_error(file, number, f"has {cause}")
    yield from [entry] if entry else []


def _joined_lines(file: TextFile) -> Iterator[tuple[int, str]]:
    """Yield each line with its number.

    A line that ends in a backslash is joined to the next, unless it is a comment.
    """
    parts: list[str] = []
    number = 0
    for number, line in enumerate(file.lines(), 1):
        if line.endswith("\\") and (parts or not line.lstrip().startswith("#")):
            parts.append(line[:-1])
        else:
            yield number - len(parts), "".join(parts) + line
            parts.clear()
    yield number, "".join(parts)


def _unescaped(escape: re.Match[str]) -> str:
    if escape[3]:
        return _LETTERS.get(escape[3], escape[0])
    byte = (int(escape[1], 8) if escape[1] else int(escape[2][-2:], 16)) % 256
    return bytes([byte]).decode("ascii", "surrogateescape")


def _syntax_error(file: TextFile, line: int, cause: str) -> InputError:
    return InputError(f"{file.name}, line {line}: {cause}, and so is not valid PO. Check it with `msgfmt`.")


_KDE_CREDITS = ("NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS")


@dataclass(frozen=True)
class _PoHeader:
    """The header of a PO file. `singular` is the index of the plural form that is used for a count of one."""

    source_language: str | None = None
    target_language: str | None = None
    charset: str = "utf-8"
    singular: int = 0


def detect(file: TextFile, options: ReadOptions) -> bool:
    return re.match(r'(?:\s++|#[^\r\n]*+|domain\s*+"[^"]*+")*+msg(?:id|ctxt)\s*+"', file.head) is not None


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    pair_filter = LanguagePairFilter(file.name, file.notes, options)
    return pair_filter.finish(_rows(file, pair_filter, options))


def _rows(file: TextFile, pair_filter: LanguagePairFilter, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield the rows. The first header applies from the start of the file, and a later header from its position on."""
    first = next(filter(_is_header, entries(file)), None)
    header = _header(file.name, first, pair_filter, options) if first else _PoHeader()
    for entry in entries(file):
        if _is_header(entry):
            header = _header(file.name, entry, pair_filter, options)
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


def _messages(place: str, entry: PoEntry, header: _PoHeader, pair_filter: LanguagePairFilter) -> Iterator[Row | BadRow]:
    context, singular, plural = (entry.text(key, header.charset) for key in ("msgctxt", "msgid", "msgid_plural"))
    forms = {key: entry.text(key, header.charset) for key in entry.strings if isinstance(key, int)}
    forms = forms or {header.singular: entry.text("msgstr", header.charset)}
    more = {"extra": {"context": context} if context else None}
    if context in _KDE_CREDITS:
        pair_filter.leave_out("with the translators' names")
    elif singular.strip() and pair_filter.is_text(singular, next(iter(forms.values()))):
        for form, text in forms.items():
            # A language with one form has no singular.
            source = plural if plural and (form != header.singular or len(forms) == 1) else singular
            if entry.fuzzy or not text.strip():
                yield from pair_filter.unapproved(place, source, text, **more)
            else:
                yield make_row(place, {"source": source, "correction": text, **more})


def _is_header(entry: PoEntry) -> bool:
    return "msgctxt" not in entry.strings and not any(entry.strings.get("msgid", ["none"]))


def _header(name: str, entry: PoEntry, pair_filter: LanguagePairFilter, options: ReadOptions) -> _PoHeader:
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
    singular = _singular_index(fields.get("plural-forms", ""))
    return _PoHeader(fields.get("x-source-language"), language, charset[1] if charset else "utf-8", singular)


def _singular_index(rule: str) -> int:
    """Return the index of the plural form for a count of one. It is 0 in most languages, but not in Arabic."""
    try:
        return int(gettext.c2py(rule.partition("plural=")[2].strip("; "))(1))
    except (ValueError, ArithmeticError, SyntaxError):
        return 0
