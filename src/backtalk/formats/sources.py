"""Sentences to show to people: a table or JSON Lines with a `source`, or plain text."""

from dataclasses import replace
from pathlib import Path

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats import textfile
from backtalk.formats.reading import read
from backtalk.formats.rows import ReadOptions, make_row


def read_sources(path: Path, options: ReadOptions) -> tuple[list[Record], list[str]]:
    """Return the records and notes. In a `.txt` file each line is a source, and an empty one ends a document."""
    if path.suffix.lower() == ".txt":
        text = textfile.load(path, options.encoding)
        rows, document, notes = [], 1, text.notes
        for number, line in enumerate(text.lines(), 1):
            if line.strip():
                rows.append(make_row(f"{path}, line {number}", {"source": line, "document": f"{path.name}:{document}"}))
            else:
                document = number + 1
    else:
        [file] = read([path], replace(options, needs="source"))
        rows, notes = list(file.rows), file.notes
    records = []
    for row in rows:
        if row.record is None:
            raise InputError(f"{row.place}: {getattr(row, 'cause', '')}.")
        records.append(row.record)
    return records, notes
