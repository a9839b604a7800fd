"""Estimating from its archive how much memory a workbook needs, before python-calamine loads it."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator

from backtalk.errors import InputError
from backtalk.formats.files.file import MAX_WHOLE_BYTES, File, expands_too_far, too_large, unpacked_limit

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
        width = max([width, *map(_column_number, {letters for letters, _ in cells})])
        uses = Counter(map(int, _SHARED.findall(block)))
        text += sum(lengths[number] * count for number, count in uses.items() if number < len(lengths))
    if width * height > (most := min(MAX_CELLS, limit // _CELL_BYTES)):
        raise InputError(
            f"{name} has a sheet of {height:,} rows and {width:,} columns; the limit for a file of its size is "
            f"{most:,} cells. Delete stray cells far from the table, or save it as CSV."
        )
    return width * height, text


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
