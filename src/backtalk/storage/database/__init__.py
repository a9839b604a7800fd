"""The project's database: opening it, migrating it, and transactions. Each module here has the queries of one topic."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, delete, insert, inspect, select, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from backtalk.errors import BacktalkError
from backtalk.storage.database import schema
from backtalk.storage.database.backends import Backend, PostgreSQL, SQLite

FILE_NAME = "feedback.db"
MIGRATIONS = Path(__file__).parent / "migrations"
RESTORE = "Restore the project by unpacking the archive that `backtalk backup` wrote."
_WARNINGS_REMEMBERED = 1000

T = TypeVar("T")


class DatabaseError(BacktalkError):
    """`cause` is the driver's message alone, without the advice and the database's name."""

    def __init__(self, message: str, cause: str):
        super().__init__(message)
        self.cause = cause


def is_backtalk_database(path: Path) -> bool:
    """Return whether a file is a SQLite database that Backtalk wrote. The file is not changed."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("SELECT version_num, fingerprint FROM alembic_version, records LIMIT 0")
    except sqlite3.Error:
        return False
    return True


def warn(connection: Connection, message: str) -> None:
    connection.info["warn"](message)


def batches(values: Iterable[T], size: int = 400) -> Iterator[list[T]]:
    """Yield the values in lists of at most `size`, since a statement can have only so many parameters."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    """A SQLite file in WAL mode, or a PostgreSQL database given by its URL. Opening it creates or migrates it.

    `note` is called once with a warning for each stored row that cannot be used.
    """

    def __init__(self, place: Path | str, note: Callable[[str], None] = lambda message: None):
        self._warn = lru_cache(_WARNINGS_REMEMBERED)(lambda message: note(f"Warning: {message}"))
        self._backend: Backend = SQLite(place) if isinstance(place, Path) else PostgreSQL(place)
        self._engine = self._backend.engine(pooled=False)
        with self.reading() as connection:
            up_to_date = _revision(connection) == schema.REVISION
        if not up_to_date:
            self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Open a transaction that sees a consistent snapshot, and does not wait for writers."""
        with self._transaction(self._backend.begin_reading) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Open a transaction that excludes all other writers. An exception rolls it back."""
        with self._transaction(self._backend.begin_writing) as connection:
            yield connection

    @contextmanager
    def pooled(self) -> Iterator[None]:
        """Keep connections open between transactions, until the block ends."""
        plain, self._engine = self._engine, self._backend.engine(pooled=True)
        try:
            yield
        finally:
            pool, self._engine = self._engine, plain
            pool.dispose()

    def change_copies(self, change: Callable[[Connection], object]) -> None:
        """Call `change` with a transaction on each backup copy that a migration made, and then purge the copy."""
        with self._explaining_errors():
            self._backend.change_copies(change)

    def purge(self) -> None:
        """Remove what is left of deleted rows from the database's files, as far as the database allows."""
        with self._explaining_errors():
            self._backend.purge()

    def copy_to(self, path: Path) -> "Database":
        """Copy a snapshot of the database into a new SQLite file, without blocking writers."""
        copy = Database(path)
        with self.reading() as source, copy.writing() as target:
            target.execute(delete(schema.project_state))
            for table in schema.metadata.sorted_tables:
                for rows in source.execute(select(table).execution_options(yield_per=1000)).mappings().partitions():
                    target.execute(insert(table), [dict(row) for row in rows])
        return copy

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._explaining_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            connection.info["warn"] = self._warn
            yield connection

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            advice = RESTORE if "malformed" in cause or "not a database" in cause else self._backend.advice
            message = f"Cannot use {self._backend.name}: {cause}. Nothing in it was changed. {advice}"
            raise DatabaseError(message, cause) from error

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.writing() as connection:
            revision = _revision(connection)
            if revision is not None and revision not in known:
                raise BacktalkError(
                    f"{self._backend.name} was written by a newer Backtalk (format {revision}; this one knows up to "
                    f"{schema.REVISION}). Upgrade Backtalk to open it."
                )
            if revision is not None and revision != schema.REVISION:
                self._backend.keep_copy(connection, revision)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
