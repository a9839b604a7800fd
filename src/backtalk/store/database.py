"""Opening the database, bringing it up to date, and transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError, IntegrityError, ProgrammingError

from backtalk.errors import BacktalkError
from backtalk.store import schema

FILE_NAME = "feedback.db"
MIGRATIONS = Path(__file__).parent / "migrations"
_WAIT_SECONDS = 60


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    """A SQLite file in WAL mode. Opening it creates or migrates it."""

    def __init__(self, path: Path):
        self.path = path
        # Without a pool no connection outlives its transaction, so there is nothing for callers to close.
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)), poolclass=NullPool, connect_args={"timeout": _WAIT_SECONDS}
        )
        event.listen(self._engine, "connect", _configure)
        with self.reading() as connection:
            up_to_date = _revision(connection) == schema.REVISION
        if not up_to_date:
            self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent view, which does not wait for writers."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """The only writer until the block ends. An exception undoes all of it."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except (IntegrityError, ProgrammingError):
            raise
        except DatabaseError as error:
            raise BacktalkError(
                f"Cannot use {self.path}: {error.orig}. Nothing in it was changed. Check that the disk has room, "
                "that the file may be written, and that no long import is running."
            ) from error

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
                    f"{self.path} was written by a newer Backtalk (format {revision}; this one knows up to "
                    f"{schema.REVISION}). Upgrade Backtalk to open it."
                )
            if revision not in (None, schema.REVISION):
                backup = self.path.with_name(f"{self.path.name}.{revision}.backup")
                with closing(sqlite3.connect(self.path)) as old, closing(sqlite3.connect(backup)) as copy:
                    old.backup(copy)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    # The driver would begin transactions late, and leave schema changes out of them.
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
