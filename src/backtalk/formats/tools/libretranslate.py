"""The SQLite database in which LibreTranslate keeps its visitors' suggestions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import MAX_LINE_LENGTH
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row

# LibreTranslate uses nonstandard codes for these languages.
_CODES = {"auto": None, "zh": "zh-Hans", "zt": "zh-Hant", "pb": "pt-BR"}


def detect_binary(file: File) -> bool:
    return file.start(16) == b"SQLite format 3\0"


def read_binary(file: File, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield the suggestions.

    Anyone may have written them, so they are anonymous, and are not used to judge versions.
    """
    pair_filter = LanguagePairFilter(file.name, file.notes, options)
    return pair_filter.finish(_rows(file, pair_filter))


def _rows(file: File, pair_filter: LanguagePairFilter) -> Iterator[Row | BadRow]:
    try:
        with closing(sqlite3.connect(f"{file.on_disk().resolve().as_uri()}?mode=ro", uri=True)) as database:
            # A computed column can make a small file yield texts of any length.
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_LINE_LENGTH)
            if not database.execute("SELECT 1 FROM sqlite_master WHERE type='table' AND name='suggestions'").fetchone():
                raise sqlite3.DatabaseError("it has no table `suggestions`")
            for number, source, text, *codes in database.execute("SELECT rowid, q, s, source, target FROM suggestions"):
                if not pair_filter.fits(*(_CODES.get(code, str(code)) for code in codes)):
                    continue
                if not (str(source).strip() and str(text).strip()):
                    pair_filter.leave_out("with an empty side")
                    continue
                fields = {"source": source, "correction": text, "origin": "anonymous"}
                yield make_row(f"{file.name}, row {number}", fields)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise InputError(f"{file.name} is not LibreTranslate's database of suggestions: {error}.") from None
