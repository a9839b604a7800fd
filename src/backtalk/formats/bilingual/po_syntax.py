"""The entries of a PO file, parsed by the grammar of GNU gettext."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from backtalk.errors import InputError
from backtalk.formats.files.textfile import TextFile

_TOKEN = re.compile(
    r"""[\s\ufeff]*+(?:
        (?P<comment>\#.*+)
        | "(?P<string>(?:[^"\\]++|\\.)*+)"
        | (?P<word>msgstr\s*+\[\s*+(?P<form>[0-9]{1,9})\s*+\] | (?P<keyword>msgctxt|msgid_plural|msgid|msgstr|domain)\b)
        | (?P<stray>.)
        | \Z
    )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]++)|(.))")
_LETTERS = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_ESCAPED = str.maketrans({character: f"\\{letter}" for letter, character in _LETTERS.items()})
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
    """An entry of a PO file. Positions count characters from the start of the file.

    Attributes:
        comments: the comments above the entry, by their position.
        strings: the quoted strings after each keyword, or after each plural form's index.
        starts: the position of each keyword or plural form.
        end: the position after the last string.
    """

    line: int
    comments: dict[int, str]
    strings: dict[str | int, list[str]] = field(default_factory=dict)
    starts: dict[str | int, int] = field(default_factory=dict)
    end: int = 0

    @property
    def flags(self) -> list[str]:
        lines = (comment[2:] for comment in self.comments.values() if comment.startswith(("#,", "#!")))
        return re.findall(r"[^\s,!]+", " ".join(lines))

    @property
    def is_header(self) -> bool:
        return "msgctxt" not in self.strings and not any(self.strings.get("msgid", ["none"]))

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
    entry, last, comments = None, "", dict[int, str]()
    strings: list[str] | None = None
    for number, line, position in _joined_lines(file):
        for token in _TOKEN.finditer(line):
            kind = token.lastgroup
            if kind == "comment":
                comments[position(token.start(kind))] = token[kind]
                # The comments above an obsolete entry belong to that entry, and not to the next one.
                if token[kind].startswith("#~"):
                    comments.clear()
            elif kind == "string" and entry and strings is not None:
                strings.append(token[kind])
                entry.end = position(token.end() - 1) + 1
            elif kind == "word":
                keyword = token["keyword"] or "form"
                if last not in _MAY_FOLLOW[keyword] or strings == []:
                    raise _syntax_error(file, number, f"has `{token[0].strip()[:20]}` out of place")
                if entry is None or (keyword in ("msgctxt", "msgid", "domain") and last != "msgctxt"):
                    yield from [entry] if entry else []
                    after = entry.end if entry else 0
                    entry, comments = PoEntry(number, {at: each for at, each in comments.items() if at >= after}), {}
                last, strings, key = keyword, [], int(token["form"]) if keyword == "form" else keyword
                entry.strings[key], entry.starts[key] = strings, position(token.start("word"))
            elif kind:
                cause = "a stray or unclosed quote" if '"' in line else f"{line.strip()[:40]!r} outside quotes"
                raise _syntax_error(file, number, f"has {cause}")
    yield from [entry] if entry else []


def _joined_lines(file: TextFile) -> Iterator[tuple[int, str, Callable[[int], int]]]:
    """Yield each line with its number, and a function from an index in that line to a position in the file.

    A line that ends in a backslash is joined to the next, unless it is a comment.
    """
    parts: list[str] = []
    indexes, positions = [0], [0]
    for number, ended in enumerate(chain(file.ended_lines(), [""]), 1):
        line, following = ended.rstrip("\r\n"), positions[-1] + len(ended)
        if line.endswith("\\") and (parts or not line.lstrip().startswith("#")):
            parts.append(line[:-1])
            indexes.append(indexes[-1] + len(line) - 1)
            positions.append(following)
        else:
            yield number - len(parts), "".join(parts) + line, partial(_position, indexes, positions)
            parts, indexes, positions = [], [0], [following]


def _position(indexes: Sequence[int], positions: Sequence[int], index: int) -> int:
    part = bisect_right(indexes, index) - 1
    return positions[part] + index - indexes[part]


def quoted(keyword: str, text: str, newline: str) -> str:
    """Return a keyword with its text, which takes a string for each of its lines."""
    lines = [line.translate(_ESCAPED) for line in re.findall(r"[^\n]*+\n|[^\n]++", text)]
    return f"{keyword} " + newline.join(f'"{line}"' for line in (lines if len(lines) == 1 else ["", *lines]))


def _unescaped(escape: re.Match[str]) -> str:
    if escape[3]:
        return _LETTERS.get(escape[3], escape[0])
    byte = (int(escape[1], 8) if escape[1] else int(escape[2][-2:], 16)) % 256
    return bytes([byte]).decode("ascii", "surrogateescape")


def _syntax_error(file: TextFile, line: int, cause: str) -> InputError:
    return InputError(f"{file.name}, line {line}: {cause}, and so is not valid PO. Check it with `msgfmt`.")
