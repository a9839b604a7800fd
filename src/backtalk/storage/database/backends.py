"""The differences between SQLite and PostgreSQL."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError

from backtalk.errors import BacktalkError, InputError

_WAIT_SECONDS = 60
# Large enough for the fingerprint index of two million records, into which an import writes at random places.
_CACHE_KILOBYTES = 120_000
# The server's threads already limit the connections. A limit here would let waiting writers block readers.
_POOL: dict[str, Any] = {"max_overflow": -1}
_WRITERS_LOCK = int.from_bytes(b"backtalk")


class Backend(Protocol):
    name: str
    """The database's name in messages. It contains no password."""
    advice: str
    begin_reading: str
    begin_writing: str

    def engine(self, pooled: bool) -> Engine:
        """Create the SQLAlchemy engine. Without a pool, each connection closes with its transaction."""

    def keep_copy(self, connection: Connection, revision: str) -> None:
        """Copy the database before it is migrated."""

    def change_copies(self, change: Callable[[Connection], object]) -> None:
        """Call `change` with a transaction on each copy that `keep_copy` made, and then purge the copy."""

    def purge(self) -> None:
        """Remove what is left of deleted rows."""


class SQLite:
    advice = "Check that the disk has room, that the file may be written, and that no long import is running."
    begin_reading, begin_writing = "BEGIN", "BEGIN IMMEDIATE"

    def __init__(self, path: Path):
        self._path, self.name = path, str(path)

    def engine(self, pooled: bool) -> Engine:
        url, pool = URL.create("sqlite", database=self.name), _POOL if pooled else {"poolclass": NullPool}
        engine = create_engine(url, connect_args={"timeout": _WAIT_SECONDS}, **pool)
        event.listen(engine, "connect", _configure)
        return engine

    def keep_copy(self, connection: Connection, revision: str) -> None:
        backup = self._path.with_name(f"{self._path.name}.{revision}.backup")
        with closing(sqlite3.connect(self._path)) as old, closing(sqlite3.connect(backup)) as copy:
            old.backup(copy)

    def change_copies(self, change: Callable[[Connection], object]) -> None:
        for copy in map(SQLite, sorted(self._path.parent.glob(f"{self._path.name}.*.backup"))):
            with copy.engine(pooled=False).begin() as connection:
                connection.exec_driver_sql(self.begin_writing)
                change(connection)
            copy.purge()

    def purge(self) -> None:
        """Deleted text stays in free pages until VACUUM, and in the write-ahead log until the log is truncated."""
        with self.engine(pooled=False).connect() as connection:
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise BacktalkError(
                    f"The rows are deleted, but the log of {self.name} still holds them, because another program "
                    "has been reading it for a minute. Run the command again when that program has finished."
                )


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    # The driver would begin transactions late, and leave schema changes out of them.
    connection.isolation_level = None
    pragmas = "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", f"cache_size = -{_CACHE_KILOBYTES}"
    for pragma in pragmas:
        connection.execute(f"PRAGMA {pragma}")


class PostgreSQL:
    """Writers take turns, as in SQLite, so that records are numbered in the order in which they become visible."""

    advice = "Check the URL, that the server is running, and that no long import is running."
    begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_writing = (
        f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'; SET LOCAL synchronous_commit = on; "
        f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
    )

    def __init__(self, url: str):
        try:
            self._url = make_url(url)
        except (ArgumentError, ValueError):
            self._url = URL.create("unknown")
        if self._url.get_backend_name() not in ("postgres", "postgresql"):
            raise InputError(
                "The database URL, from BACKTALK_DATABASE_URL or `database_url`, must look like "
                "postgresql://user:password@host/name. Leave it out to use SQLite."
            )
        self.name = f"the PostgreSQL database {self._url.database or ''}".strip()

    def engine(self, pooled: bool) -> Engine:
        pool = {"pool_pre_ping": True, **_POOL} if pooled else {"poolclass": NullPool}
        url = self._url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **self._url.query})
        try:
            return create_engine(url, isolation_level="READ COMMITTED", client_encoding="utf8", **pool)
        except ImportError:
            raise InputError("PostgreSQL needs the extra `postgres`: run pip install '.[postgres]'.") from None

    def keep_copy(self, connection: Connection, revision: str) -> None:
        quote = connection.dialect.identifier_preparer.quote
        schema = quote(f"{inspect(connection).default_schema_name}_{revision}_backup")
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
        for table in map(quote, inspect(connection).get_table_names()):
            connection.exec_driver_sql(f"CREATE TABLE {schema}.{table} AS TABLE {table}")

    def change_copies(self, change: Callable[[Connection], object]) -> None:
        with self.engine(pooled=False).begin() as connection:
            backup_schema = re.compile(rf"{re.escape(inspect(connection).default_schema_name or '')}_\d{{4}}_backup")
            for schema in filter(backup_schema.fullmatch, inspect(connection).get_schema_names()):
                change(connection.execution_options(schema_translate_map={None: schema}))

    def purge(self) -> None:
        """ANALYZE renews the planner's statistics, which hold sample values."""
        with self.engine(pooled=False).connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            tables = map(connection.dialect.identifier_preparer.quote, inspect(connection).get_table_names())
            connection.exec_driver_sql(f"VACUUM ANALYZE {', '.join(tables)}")
