"""Reading files that are not feedback: test sets with references, sentences to show, and translations to assess."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.bilingual import parallel
from backtalk.formats.bilingual.languages import code_for, language_of, side_of
from backtalk.formats.detect import binary_format, group_formats, text_format
from backtalk.formats.fields.names import LIKELY_FIELDS, FieldNames, fold
from backtalk.formats.files import textfile
from backtalk.formats.files.file import File, unzipped_name
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.reading import read, read_file, read_text
from backtalk.formats.registry import functions
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row
from backtalk.formats.tables import sheet
from backtalk.formats.tables.table import Header, Table, possible_headers
from backtalk.text.words import has_words


def read_references(path: Path, options: ReadOptions) -> list[tuple[str, str]]:
    """Return (source, reference) for each record that has a correction, in the file's order.

    Raises InputError on any bad row, because scores on part of a test set would be mistaken for scores on all of it.
    """
    pairs, file = [], File(path)
    for row in _rows(path, file, options):
        if isinstance(row, BadRow):
            raise InputError(f"{row.place}: {row.cause}.")
        if row.record.correction is not None and row.record.correction.strip():
            pairs.append((row.record.source, row.record.correction))
    if not pairs:
        raise InputError(f"{path} holds no references; each `source` needs a `reference` or `correction`.")
    for note in file.notes:
        options.note(note)
    return pairs


def _rows(path: Path, raw: File, options: ReadOptions) -> Iterable[Row | BadRow]:
    if binary_format(raw):
        return read_file(raw, options).rows
    file = TextFile(raw, options.encoding)
    format = text_format(file, options)
    if format == "parallel" or (format is None and side_of(language_of(path, options), options)):
        return next(parallel.read_group(parallel.with_sibling(path, options), options)).rows
    if format not in (None, *functions("read")) or group_formats([path], options):
        return next(read([path], options)).rows
    if format in (None, "csv", "tsv") and not sheet.header_of(file, FieldNames(options.columns)):
        return _two_columns(path, file, replace(options, format=format))
    return read_text(file, options).rows


def _two_columns(path: Path, file: TextFile, options: ReadOptions) -> Iterable[Row | BadRow]:
    """Read a table that has no header, or whose header does not use the record's field names."""
    first = next(possible_headers(file))
    fields = [_field(cell, options) for cell in first.cells]
    if fields in (["source", "correction"], ["correction", "source"]):
        columns = {cell: str(field) for cell, field in zip(first.cells, fields, strict=True)}
        return read_text(file, replace(options, columns=columns)).rows
    if first.line.rstrip().count("\t") == 1 and fields[0] != "source":
        return _rows_without_header(file, always_quoted=options.format == "csv")
    raise InputError(
        f"{path} is not a test set: it needs a header with `source` and `reference`, just those two columns "
        f"with a tab between them, or a name that ends in .{options.source_language} beside one that "
        f"ends in .{options.target_language}. It starts with {first.line.strip()[:60]!r}."
    )


def _field(name: str, options: ReadOptions) -> str | None:
    """Return the field that a column stands for. With only two columns, `tgt` or `de` must be the reference."""
    if side := side_of(code_for(name), options):
        return "source" if side == "source" else "correction"
    return FieldNames(options.columns).field(name) or LIKELY_FIELDS.get(fold(name))


def _rows_without_header(file: TextFile, *, always_quoted: bool) -> Iterable[Row | BadRow]:
    header = Header(["source", "reference"], "\t", number=0, start=0, line="")
    for row in Table(file, header, always_quoted=always_quoted).rows():
        yield row if isinstance(row, BadRow) else make_row(*row)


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
