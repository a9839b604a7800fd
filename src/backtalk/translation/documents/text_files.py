"""The encoding of a translated text file."""

import codecs

from backtalk.formats.files.textfile import TextFile


def encode(text: str, source: TextFile, *, always_marked: bool = False) -> bytes:
    """Return UTF-16 if the source was in it, and otherwise UTF-8. A byte-order mark is kept."""
    start = source.file.start(3)
    for mark, encoding in ((codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")):
        if start.startswith(mark):
            return mark + text.encode(encoding, "replace")
    return text.encode("utf-8-sig" if always_marked or start == codecs.BOM_UTF8 else "utf-8", "replace")
