"""Opening a SQLite file in the cache, whose contents can be made again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_WAIT_SECONDS = 600


@contextmanager
def open_cache(path: Path, tables: str) -> Iterator[sqlite3.Connection]:
    """`tables` is the script that creates the tables. A missing or damaged file is replaced by an empty database."""
    path.parent.mkdir(exist_ok=True)
    try:
        connection = _connect(path, tables)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            raise
        path.unlink(missing_ok=True)
        connection = _connect(path, tables)
    with closing(connection):
        yield connection


def _connect(path: Path, tables: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_WAIT_SECONDS)
    connection.executescript(f"PRAGMA secure_delete = ON; {tables}")
    return connection
