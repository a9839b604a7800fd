"""Decoding a file as text, and reading its lines as a stream."""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import filterfalse
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats.files.file import MAX_WHOLE_BYTES, File, too_large

# This is enough for a record in which every field has its greatest length.
MAX_LINE_LENGTH = 20_000_000
# str.splitlines would also break at U+2028, U+0085 and form feeds inside a sentence.
LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")

# Matches the encoding that an XML or PO file declares.
_DECLARED = re.compile(rb"""(?i)(?:\A<\?xml[^>]*encoding=["']|\n"Content-Type: text/plain; charset=)([\w-]+)""")
_SAMPLE = 2_000_000
_FIX = "save all of it as UTF-8, or give its --encoding"


class TextFile:
    """A decoded text file. `head` is the beginning of the text, from which the format and layout are detected.

    `declared` is an encoding that the file names. It is used only if the file is not valid Unicode.
    """

    def __init__(self, file: File, encoding: str | None, declared: str | None = None):
        self.file, self.name, self.extension, self.notes = file, file.name, file.extension, file.notes
        self._encoding = encoding or _encoding_of(file, declared)
        self.head = sample_of(self._pieces(_SAMPLE))
        if not self.head or self.head.isspace():
            raise InputError(f"{self.name} is empty.")

    @property
    def encoding(self) -> str:
        """Python's usual name of the encoding, such as `utf-8` or `cp1252`."""
        return codecs.lookup(self._encoding).name

    def ended_lines(self) -> Iterator[str]:
        """Yield each line with its line end."""
        for number, line in enumerate(self._pieces(MAX_LINE_LENGTH), 1):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(f"{self.name}, line {number}: is over the limit of {MAX_LINE_LENGTH:,} characters.")
            yield line

    def lines(self) -> Iterator[str]:
        """Yield each line without its line end."""
        return (line.rstrip("\r\n") for line in self.ended_lines())

    def pieces(self) -> Iterator[str]:
        """Yield the text in pieces of limited length, however long its lines are."""
        return self._pieces(_SAMPLE)

    def whole(self) -> str:
        text = io.StringIO(newline="")
        for piece in self.pieces():
            if text.tell() + len(piece) > MAX_WHOLE_BYTES:
                raise too_large(self.name, MAX_WHOLE_BYTES)
            text.write(piece)
        return text.getvalue()

    def _pieces(self, longest: int) -> Iterator[str]:
        try:
            with self.file.open() as stream, io.TextIOWrapper(stream, self._encoding, newline="") as text:
                for number, line in enumerate(iter(partial(text.readline, longest), ""), 1):
                    if "\0" in line:
                        raise _not_text(self.name, f" (line {number} holds a NUL byte)")
                    yield line if number > 1 else line.removeprefix("\ufeff")
        except LookupError:
            raise InputError(
                f"{self.name}: --encoding {self._encoding} is unknown; use a name such as utf-8 or cp1251."
            ) from None
        except UnicodeError as error:
            raise InputError(f"{self.name} is not in {self._encoding} ({error}): {_FIX}.") from None


def load(path: Path, encoding: str | None) -> TextFile:
    """Open a text file. Raises InputError if it cannot be read."""
    return TextFile(File(path), encoding)


def sample_of(lines: Iterable[str]) -> str:
    """Join the first lines, up to about two million characters."""
    text = io.StringIO(newline="")
    for line in lines:
        text.write(line)
        if text.tell() >= _SAMPLE:
            break
    return text.getvalue()


def _encoding_of(file: File, stated: str | None) -> str:
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import iana_name

    # These are in order of preference. Nearly any bytes are valid Windows-1252, so it comes last.
    declared = [iana_name(name.decode(), strict=False) for name in _DECLARED.findall(file.start(20_000))]
    declared += [iana_name(stated, strict=False)] if stated else []
    allowed = ["utf_8", "utf_16", *declared, "cp1252"]
    # The noise threshold is off, because the library takes emoji, markup and mixed scripts for noise.
    matches = from_bytes(_first_non_ascii(file), cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise _not_text(file.name)
    match = min(matches, key=lambda match: allowed.index(match.encoding))
    if match.encoding == "cp1252" and "cp1252" not in declared:
        word = max(str(match).split(), key=lambda word: len(word.encode()) - len(word))
        file.notes.append(f"{file.name} was read as Windows-1252. If {word[:60]!r} looks wrong, {_FIX}.")
    return match.encoding


def _first_non_ascii(file: File) -> bytearray:
    """Return the first block that is not plain ASCII, extended so that it does not end inside a character.

    charset-normalizer needs its input in memory, and the whole file may not fit.
    """
    with file.open() as stream:
        block = bytearray(next(filterfalse(bytes.isascii, iter(partial(stream.read, _SAMPLE), b"")), b""))
        while not block[-2:].isascii() and len(block) < 20 * _SAMPLE and (more := stream.read(64)):
            block += more
    return block


def _not_text(name: str, evidence: str = "") -> InputError:
    return InputError(
        f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252{evidence}. "
        f"Unpack an archive; or {_FIX}."
    )
