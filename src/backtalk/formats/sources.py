"""Reading files without feedback: sentences to show to annotators, or translations for a model to assess."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.files import textfile
from backtalk.formats.files.file import unzipped_name
from backtalk.formats.reading import read
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row
from backtalk.text.words import has_words


def read_sources(path: Path, options: ReadOptions) -> tuple[list[Record], list[str]]:
    """Return the records of a file of sources, and notes on how the file was read.

    In a `.txt` file each line is a source, and an empty line ends a document.
    """
    if unzipped_name(path).suffix.lower() == ".txt":
        text = textfile.load(path, options.encoding)
        rows, document, notes = [], 1, text.notes
        for number, line in enumerate(text.lines(), 1):
            if line.strip():
                rows.append(
                    make_row(f"{path}, line {number}", {"source": line.strip(), "document": f"{path.name}:{document}"})
                )
            else:
                document = number + 1
    else:
        [file] = read([path], replace(options, needs="source"))
        rows, notes = list(file.rows), file.notes
    records = [record for record in records_of(rows) if has_words(record.source)]
    if wordless := len(rows) - len(records):
        notes = [*notes, f"{path}: left out {wordless:,} sources without a word."]
    return records, notes


def read_translations(paths: Sequence[Path], options: ReadOptions) -> list[Record]:
    """Return the records of the files. Each must have a translation, but need not have feedback."""
    rows = [row for file in read(paths, replace(options, needs="translation")) for row in file.rows]
    records = records_of(rows)
    for row, record in zip(rows, records, strict=True):
        if record.translation is None:
            raise InputError(f"{row.place}: has no `translation`.")
    return records


def records_of(given: Iterable[Row | BadRow]) -> list[Record]:
    """Return the rows' records, with or without feedback. Raises InputError on any other kind of bad row."""
    rows = list(given)
    for row in rows:
        if isinstance(row, BadRow) and row.record is None:
            raise InputError(f"{row.place}: {row.cause}.")
    return [row.record for row in rows if row.record]
