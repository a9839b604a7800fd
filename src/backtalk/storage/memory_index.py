"""The translation memory's index: a SQLite file in the cache. It holds hashes and record numbers, and no text."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from backtalk.storage.cache_database import open_cache

# The number in the name is raised when a change to the code makes existing indexes wrong.
FILE_NAME = "memory-2.index"
_TABLES = """
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, record INTEGER, position INTEGER, key INTEGER, terms BLOB,
    UNIQUE (record, position)
);
CREATE INDEX IF NOT EXISTS entries_by_key ON entries (key, record);
CREATE TABLE IF NOT EXISTS progress (newest INTEGER, fingerprint TEXT);
"""


class IndexEntry(NamedTuple):
    """One sentence of a correction, or at `position` -1 a whole correction of several sentences.

    Attributes:
        key: the hash of the source's template; None if the sentence must not be served as an exact match.
        terms: the hashes of the source's words and pairs of words, as 32-bit integers.
    """

    record: int
    position: int
    key: int | None
    terms: bytes


class MemoryIndex:
    def __init__(self, connection: sqlite3.Connection):
        self._connection = connection

    def progress(self) -> tuple[int, str | None]:
        """Return the number and the fingerprint of the last record that was looked at."""
        return self._connection.execute("SELECT * FROM progress").fetchone() or (0, None)

    def add(self, entries: Iterable[IndexEntry], progress: tuple[int, str | None] | None = None) -> None:
        """Entries that another process has added meanwhile are skipped."""
        with self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?)", entries)
            if progress:
                self._set_progress(*progress)

    def remove(self, records: Collection[int] | None, progress: tuple[int, str | None]) -> None:
        """Delete the entries of some records, or with None all entries."""
        with self._connection:
            if records is None:
                self._connection.execute("DELETE FROM entries")
            self._connection.executemany("DELETE FROM entries WHERE record = ?", ((each,) for each in records or ()))
            self._set_progress(*progress)

    def has(self, record: int) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM entries WHERE record = ?", (record,)).fetchone())

    def with_key(self, key: int) -> Iterator[tuple[int, int]]:
        """Yield the record and the position of each entry with this key, the newest first."""
        return self._connection.execute(
            "SELECT record, position FROM entries WHERE key = ? ORDER BY record DESC", (key,)
        )

    def sentences_after(self, id: int) -> list[tuple[int, int, int, bytes]]:
        """Return the id, record, position and terms of each sentence that was added after the one with this id."""
        query = "SELECT id, record, position, terms FROM entries WHERE id > ? AND position >= 0 ORDER BY id"
        return self._connection.execute(query, (id,)).fetchall()

    def _set_progress(self, newest: int, fingerprint: str | None) -> None:
        self._connection.execute("DELETE FROM progress")
        self._connection.execute("INSERT INTO progress VALUES (?, ?)", (newest, fingerprint))


@contextmanager
def open_index(folder: Path) -> Iterator[MemoryIndex]:
    """Open the index. A missing or damaged file is replaced by an empty index, which is then filled again."""
    with open_cache(folder / FILE_NAME, _TABLES) as connection:
        yield MemoryIndex(connection)
