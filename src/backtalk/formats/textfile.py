"""A file's bytes as text, and that text as lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from backtalk.errors import InputError

MAX_FILE_BYTES = 500_000_000
# In order of preference: nearly any bytes are valid Windows-1252, but only UTF-8 is valid UTF-8.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Not str.splitlines, which also breaks at U+2028, U+0085 and form feeds inside a sentence.
LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")


@dataclass(frozen=True)
class TextFile:
    """A decoded file, and what the user should hear about how it was read."""

    name: str
    text: str
    notes: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        """Yield each line without its line end."""
        return (match[0].rstrip("\r\n") for match in LINE.finditer(self.text))


def load(path: Path, encoding: str | None) -> TextFile:
    """Read a text file whole, or say why it cannot be read."""
    notes: list[str] = []
    text = _decode(path, _read_bytes(path), encoding, notes).removeprefix("\ufeff")
    if "\0" in text:
        line = len(LINE.findall(text, 0, text.index("\0") + 1))
        raise _not_text(path, f" (line {line} holds a NUL byte)")
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    return TextFile(str(path), text, notes)


def _read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the files in it.")
    try:
        with path.open("rb") as stream:
            # A pipe has no size to check beforehand, so the read is bounded too.
            if path.stat().st_size <= MAX_FILE_BYTES:
                data = stream.read(MAX_FILE_BYTES + 1)
                if len(data) <= MAX_FILE_BYTES:
                    return data
    except FileNotFoundError:
        raise InputError(f"{path} does not exist; check the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB; split it into smaller files.")


def _decode(path: Path, data: bytes, encoding: str | None, notes: list[str]) -> str:
    if encoding is not None:
        try:
            return data.decode(encoding)
        except LookupError:
            raise InputError(f"--encoding {encoding} is unknown; use a name such as utf-8 or cp1251.") from None
        except UnicodeError as error:
            raise InputError(f"{path} is not in {encoding} ({error}); give its real --encoding.") from None

    from charset_normalizer import from_bytes

    # No threshold: feedback full of emoji, markup or several scripts looks like noise to the library.
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise _not_text(path)
    text = str(match)
    if match.encoding == "cp1252" and (sample := re.search(r"\w{0,12}[^\0-\x7f]\w{0,12}", text)):
        notes.append(f"{path} was read as Windows-1252. If {sample[0]!r} looks wrong, give its --encoding.")
    return text


def _not_text(path: Path, sign: str = "") -> InputError:
    return InputError(
        f"{path} is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252{sign}. "
        "Save a spreadsheet as CSV, unpack an archive, or name the file's --encoding."
    )
