"""Excel and OpenDocument workbooks. Each sheet is read as a table, unless the workbook would expand too far."""

import json
import lzma
import re
import subprocess
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.fields.names import FieldNames
from backtalk.formats.files.file import MAX_WHOLE_BYTES, File, expands_too_far, too_large, unpacked_limit
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, Input, Languages, ReadOptions, Row
from backtalk.formats.tables import csv, sheet, workbook_process
from backtalk.formats.tools import mqm

MAX_CELLS = 50_000_000
# The bytes that an empty cell counts towards the limit on expansion, and the bytes of memory that it takes.
_CELL_BYTES, _CELL_MEMORY = 5, 40
_BASE_MEMORY = 200 * 10**6
_BLOCK = 1 << 22
_FILLED = re.compile(rb'<(?:\w{1,20}:)?c r="([A-Z]{1,3})(\d{1,9})"[^<>]*+(?<!/)>')
_SHARED = re.compile(rb' t="s"[^<>]{0,200}+><(?:\w{1,20}:)?v>(\d{1,9})<')
_STRING = re.compile(rb"<(?:\w{1,20}:)?si[\s/>]")


def memory_allowance(file: File) -> int:
    """Return the bytes of memory that reading this workbook may take. Raises InputError if it expands too far.

    The estimate covers Excel's XML as spreadsheet programs write it. It misses OpenDocument and binary workbooks, and
    those that hide their size. Reading such a workbook is stopped when it exceeds the allowance.
    """
    limit, unpacked, text, cells = unpacked_limit(file.size), file.on_disk().stat().st_size, 0, 0
    if zipfile.is_zipfile(file.on_disk()):
        with zipfile.ZipFile(file.on_disk()) as archive:
            parts = [each for each in archive.infolist() if each.filename.endswith((".xml", ".bin"))]
            unpacked = sum(each.file_size for each in parts)
            if unpacked > limit:
                raise expands_too_far(file.name)
            if unpacked > 4 * MAX_WHOLE_BYTES:
                raise too_large(f"{file.name}, unpacked,", 4 * MAX_WHOLE_BYTES)
            parts = [each for each in parts if not each.flag_bits & 1]
            strings = next((each for each in parts if each.filename.lower().endswith("sharedstrings.xml")), None)
            lengths = _string_lengths(_blocks(archive, strings)) if strings else []
            for part in (each for each in parts if "worksheets/" in each.filename):
                sheet_cells, sheet_text = _sheet_size(file.name, _blocks(archive, part), lengths, limit)
                cells, text = max(cells, sheet_cells), text + sheet_text
                if text > limit:
                    raise expands_too_far(file.name)
    return _BASE_MEMORY + 20 * file.size + 3 * (unpacked + text) + _CELL_MEMORY * cells


def _blocks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(part) as stream:
        remainder = b""
        while block := stream.read(_BLOCK):
            # A block ends before a closing tag, so that no opening tag is split.
            cut = block.rfind(b"</") + 1 or len(block)
            yield remainder + block[:cut]
            remainder = block[cut:]
        yield remainder


def _string_lengths(blocks: Iterator[bytes]) -> list[int]:
    lengths = [0]
    for block in blocks:
        rest, *begun = map(len, _STRING.split(block))
        lengths[-1] += rest
        lengths += begun
    return lengths[1:]


def _sheet_size(name: str, blocks: Iterator[bytes], lengths: list[int], limit: int) -> tuple[int, int]:
    """Return the number of cells in the sheet's bounding rectangle, and the bytes of the shared strings that it uses.

    A shared string counts once for each use, because python-calamine copies it each time.
    """
    width = height = text = 0
    for block in blocks:
        cells = _FILLED.findall(block)
        height = max([height, *(int(row) for _, row in cells)])
        width = max([width, *(column_number(each.decode()) for each in {letters for letters, _ in cells})])
        uses = Counter(map(int, _SHARED.findall(block)))
        text += sum(lengths[number] * count for number, count in uses.items() if number < len(lengths))
    if width * height > (most := min(MAX_CELLS, limit // _CELL_BYTES)):
        raise InputError(
            f"{name} has a sheet of {height:,} rows and {width:,} columns; the limit for a file of its size is "
            f"{most:,} cells. Delete stray cells far from the table, or save it as CSV."
        )
    return width * height, text


def column_number(letters: str) -> int:
    """Return 1 for A, and 27 for AA."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))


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
    for table in visible_sheets(file):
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


def visible_sheets(file: File) -> Iterator[TextFile]:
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
