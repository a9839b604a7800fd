"""Opening the database, bringing it up to date, and transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from backtalk.errors import BacktalkError
from backtalk.store import schema
from backtalk.store.backends import Backend, PostgreSQL, SQLite

FILE_NAME = "feedback.db"
MIGRATIONS = Path(__file__).parent / "migrations"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    """A SQLite file in WAL mode, or a PostgreSQL database by its URL. Opening it creates or migrates it."""

    def __init__(self, place: Path | str):
        self._backend: Backend = SQLite(place) if isinstance(place, Path) else PostgreSQL(place)
        self._engine = self._backend.engine(pooled=False)
        with self.reading() as connection:
            up_to_date = _revision(connection) == schema.REVISION
        if not up_to_date:
            self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent view, which does not wait for writers."""
        with self._transaction(self._backend.begin_reading) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """The only writer until the block ends. An exception undoes all of it."""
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

    def copy_to(self, path: Path) -> "Database":
        """Copy one moment's state into a new SQLite file. Writers go on meanwhile."""
        copy = Database(path)
        with self.reading() as source, copy.writing() as target:
            for table in schema.metadata.sorted_tables:
                for rows in source.execute(select(table).execution_options(yield_per=1000)).mappings().partitions():
                    target.execute(insert(table), [dict(row) for row in rows])
        return copy

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise BacktalkError(
                f"Cannot use {self._backend.name}: {cause}. Nothing in it was changed. {self._backend.advice}"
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
