"""`export`: writing the feedback that is not retracted to a stream, or atomically to a file."""

import gzip
import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from sqlalchemy import select

from backtalk import formats
from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.feedback.visitors import UNDECIDED, initial_status
from backtalk.formats import Row
from backtalk.formats.detect import EXTENSIONS
from backtalk.formats.files.file import unzipped_name
from backtalk.storage.atomic import replacing
from backtalk.storage.database import schema
from backtalk.storage.database.importing import fingerprint_of
from backtalk.storage.database.records import OUT_OF_BOUNDS, erased_numbers
from backtalk.text.source_keys import source_key
from backtalk.workflows.output_files import check_output
from backtalk.workflows.workspace import Workspace

_REQUIRED_FEEDBACK = {name: entry.exports_only for name, entry in formats.FORMATS.items() if entry.exports_only}
_KEYS_AT_ONCE = 400


def export(workspace: Workspace, records: Iterable[Record], to: TextIO | Path, format: str | None) -> None:
    if isinstance(to, Path) and (format := format or EXTENSIONS.get(unzipped_name(to).suffix.lower())) is None:
        raise InputError(f"Cannot tell a format from the name {to}. Give --format.")
    format, withheld = format or "jsonl", list[Record]()
    if format in _REQUIRED_FEEDBACK:
        # Other programs treat every text in such a file as correct.
        records = _without_unapproved(records, withheld, workspace.settings.learn.trust_visitors)
    if isinstance(to, Path):
        _check_target(workspace, to, format)
        left_out = _write_file(workspace, records, to, format)
    else:
        left_out = formats.write(records, to, format, _languages(workspace))
    if left_out:
        workspace.progress.note(f"Left out {left_out:,} records without {_REQUIRED_FEEDBACK[format]}.")
    if withheld:
        workspace.progress.note(f"Left out {len(withheld):,} records with a visitor's text that is not approved.")


def _languages(workspace: Workspace) -> tuple[str, str]:
    return workspace.settings.source_language, workspace.settings.target_language


def _without_unapproved(records: Iterable[Record], withheld: list[Record], trust_visitors: bool) -> Iterator[Record]:
    unapproved = ("rejected",) if trust_visitors else ("rejected", *UNDECIDED)
    for record in records:
        if record.origin != "anonymous" or initial_status(record) not in unapproved:
            yield record
        elif record.correction is not None or record.preferred is not None:
            withheld.append(record)


def _write_file(workspace: Workspace, records: Iterable[Record], path: Path, format: str) -> int:
    with replacing(path) as file:
        packed = gzip.GzipFile("", "wb", fileobj=file) if unzipped_name(path) != path else file
        with io.TextIOWrapper(packed, "utf-8", newline="") as stream:
            return formats.write(records, stream, format, _languages(workspace))


def _check_target(workspace: Workspace, path: Path, format: str) -> None:
    check_output(workspace, path)
    if unzipped_name(path) != path and format == "xlsx":
        raise InputError(f"A workbook is packed already. Write it to {unzipped_name(path)}.")
    if path.is_file() and not _is_earlier_export(workspace, path, format):
        raise InputError(
            f"{path} exists, and is not an unchanged {format} export of this project. Give --out another file, "
            "or delete this one."
        )


def _is_earlier_export(workspace: Workspace, path: Path, format: str) -> bool:
    """Return whether the file's records belong to the project, and exporting them reproduces the file.

    Only the content is compared, so an export is recognised after it was moved, and whichever release wrote it.
    """

    def records() -> Iterator[Record]:
        options = replace(workspace.read_options, format=format, encoding="utf-8")
        yield from (row.record for file in formats.read([path], options) for row in file.rows if isinstance(row, Row))

    with TemporaryDirectory(dir=path.parent) as scratch:
        again = Path(scratch, path.name)
        try:
            _write_file(workspace, (), again, format)
            if not path.stat().st_size or _content(path, format) == _content(again, format):
                return True
            _write_file(workspace, records(), again, format)
            return _content(path, format) == _content(again, format) and _are_stored(workspace, records(), format)
        except (InputError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError):
            return False


def _content(path: Path, format: str) -> object:
    """Return a digest of an export that ignores the time of the export and Backtalk's version."""
    if format == "xlsx":
        with zipfile.ZipFile(path) as book:
            return {each.filename: each.CRC for each in book.infolist() if each.filename != "docProps/core.xml"}
    digest = hashlib.sha256()
    with gzip.open(path) if unzipped_name(path) != path else path.open("rb") as file:
        for line in file:
            digest.update(re.sub(rb'^(<header creationtool="Backtalk") creationtoolversion="[^"]*"', rb"\1", line))
    return digest.digest()


def _are_stored(workspace: Workspace, records: Iterator[Record], format: str) -> bool:
    """Return whether the project has these records. For the format `preferences`, only sources are compared.

    Up to half of the records may be unknown, provided that at least that many records have been erased.
    """
    valid = (record for record in records if OUT_OF_BOUNDS not in (record.extra or {}))
    if format == "preferences":
        column, keys = schema.records.c.source_key, (source_key(record.source) for record in valid)
    else:
        column, keys = schema.records.c.fingerprint, (fingerprint_of(record.to_dict()) for record in valid)
    with workspace.database.reading() as connection:
        erased, known, unknown = len(erased_numbers(connection)), 0, 0
        while unknown <= erased and (batch := set(islice(keys, _KEYS_AT_ONCE))):
            missing = len(batch.difference(connection.scalars(select(column).where(column.in_(batch)))))
            known, unknown = known + len(batch) - missing, unknown + missing
    return unknown <= min(erased, known)
