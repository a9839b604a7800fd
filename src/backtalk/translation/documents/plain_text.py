"""Plain text. Each line is translated alone, as on standard input, and keeps its indentation and its line end."""

from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import LINE, TextFile
from backtalk.translation.documents.document import Document, DocumentOptions, Segment


def read(file: File, options: DocumentOptions) -> Document:
    lines = LINE.findall(TextFile(file, options.encoding).whole())
    return Document(
        [Segment(line, f"line {at}") for at, line in enumerate(lines, 1)], lambda new: "".join(new).encode()
    )
