"""Excel and OpenDocument workbooks. Each sheet is converted to delimited text, and then read as a table."""

import json
import lzma
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.fields.names import FieldNames
from backtalk.formats.files.file import File, expands_too_far, unpacked_limit
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, Input, Languages, ReadOptions, Row
from backtalk.formats.tables import csv, sheet, workbook_process
from backtalk.formats.tables.workbook_size import memory_allowance
from backtalk.formats.tools import mqm

_EXCEL_ROWS = 1_048_575
_NUMBERS = {"rating", "seconds", "keystrokes", "clicks", "log_prob"}
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError, EOFError, OSError, ValueError)


def detect_binary(file: File) -> bool:
    """XLSX and ODS files are ZIP archives, and the older XLS is a Microsoft compound file."""
    return file.start(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_binary(file: File, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield the rows of all sheets, and skip the sheets without feedback, such as instructions.

    If no sheet has feedback, the error of the first sheet is raised.
    """
    found, refusals = False, []
    for table in _sheets(file):
        read = mqm.read if options.format == "mqm" or mqm.detect(table, options) else csv.read
        try:
            rows = Input(table.name, read(table, options)).started().rows
        except InputError as refusal:
            # A sheet with a feedback header is meant to be read, so its error is not ignored.
            if sheet.header_of(table, FieldNames(options.columns)) and "no rows" not in str(refusal):
                raise
            refusals.append((table.name, refusal))
            continue
        found = True
        yield from rows
    if refusals and not found:
        raise refusals[0][1]
    file.notes += [f"{name} has no table of feedback, and was left out." for name, _ in refusals]


def _sheets(file: File) -> Iterator[TextFile]:
    """Yield each visible sheet that is not empty. A sheet can be read only until the next one is requested."""
    try:
        allowance = memory_allowance(file)
    except _DAMAGED_ARCHIVE as error:
        raise _unreadable(file, str(error)) from None
    with TemporaryDirectory() as folder:
        _save_sheets(file, Path(folder), allowance)
        names = json.loads(Path(folder, workbook_process.NAMES).read_bytes())
        for number, name in enumerate(names):
            if (path := Path(folder, str(number))).exists():
                table = File(path)
                table.name, table.notes = file.name + f", sheet {name!r}" * (len(names) > 1), file.notes
                yield TextFile(table, "utf-8")


def write(records: Iterable[Record], stream: TextIO, languages: Languages) -> int:
    """Write an Excel workbook.

    Texts are typed as text, so that none is run as a formula. When a sheet is full, the rows continue in a new sheet.
    """
    from xlsxwriter import Workbook

    if not hasattr(stream, "buffer") or stream.isatty():
        raise InputError("An Excel workbook cannot be written as text. Write it to a file, with --out FILE.")
    stream.flush()
    with sheet.tabulated(records, typed=True) as table, TemporaryDirectory() as folder:
        with Workbook(path := Path(folder, "book.xlsx"), {"constant_memory": True, "use_zip64": True}) as workbook:
            as_text, bold, full = workbook.add_format({"num_format": "@"}), workbook.add_format({"bold": True}), True
            while full:
                worksheet, row = workbook.add_worksheet(), 0
                worksheet.write_row(0, 0, table.header, bold)
                worksheet.freeze_panes(1, 0)
                for row, cells in enumerate(islice(table.rows, _EXCEL_ROWS), 1):
                    for column, (name, cell) in enumerate(zip(table.header, cells, strict=True)):
                        # Excel keeps 15 digits of a number.
                        if cell and name in _NUMBERS and len(cell) <= 15:
                            worksheet.write_number(row, column, float(cell))
                        elif cell:
                            worksheet.write_string(row, column, cell, as_text)
                full = row == _EXCEL_ROWS
        with path.open("rb") as book:
            stream.buffer.writelines(book)
    return 0


def _save_sheets(file: File, folder: Path, allowance: int) -> None:
    """Run the script that reads the workbook, and stop it if it takes more memory than `allowance`."""
    import psutil

    arguments = [workbook_process.__file__, file.on_disk().absolute(), folder, unpacked_limit(file.size)]
    # -P keeps the script's folder, which has a csv.py, off the module path.
    command, log = [sys.executable, "-P", *map(str, arguments)], folder / "errors"
    with log.open("wb") as errors, subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=errors) as process:
        try:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
                    # On Windows a virtual environment's Python starts the real one as its child.
                    reader = psutil.Process(process.pid)
                    readers = [reader, *(reader.children() if psutil.WINDOWS else ())]
                    if sum(each.memory_info().rss for each in readers) > allowance:
                        raise _needs_too_much_memory(file, f"over {allowance // 10**6:,} MB of memory")
                    process.wait(0.02)
        finally:
            process.kill()
    output = log.read_text(encoding="utf-8", errors="replace").strip()
    if process.returncode == workbook_process.TOO_LARGE:
        raise expands_too_far(file.name)
    if process.returncode and ("memory allocation" in output or "MemoryError" in output or not output):
        raise _needs_too_much_memory(file, "more memory than there is")
    if process.returncode:
        raise _unreadable(file, output.splitlines()[-1].split(": ", 1)[-1])


def _needs_too_much_memory(file: File, amount: str) -> InputError:
    return InputError(
        f"{file.name} expands too far: reading it takes {amount}. Delete stray cells far from the table, "
        "or save it as CSV."
    )


def _unreadable(file: File, cause: str) -> InputError:
    return InputError(
        f"{file.name} is not a readable Excel or OpenDocument workbook ({cause[:200]}). Unpack an archive, "
        "or save the workbook again without a password."
    )
