"""Parsing a PO file by the grammar of GNU gettext. Python's PO libraries support only a part of that grammar."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from backtalk.errors import InputError
from backtalk.formats.files.textfile import TextFile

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
