import random
import shutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine, inspect

from backtalk import BacktalkError, Project
from backtalk.settings import Settings
from backtalk.storage import database
from backtalk.storage.database import schema

VOTE = {"source": "car", "translation": "Auto", "rating": 5}
NEXT_MIGRATION = f"""
from alembic import op
revision, down_revision = "next", "{schema.REVISION}"
def upgrade():
    op.execute("CREATE TABLE later (x INTEGER)")
    op.execute("{{}}")
"""


def query(project, sql):
    with engine(project).begin() as connection:
        result = connection.exec_driver_sql(sql)
        return result.all() if result.returns_rows else None


def engine(project):
    url = Settings.read(project).database_url or f"sqlite:///{project / 'feedback.db'}"
    return create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)


def test_the_migrations_build_the_schema(new_project, either_database):
    folder = new_project().path
    with engine(folder).connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION
    assert (folder / "feedback.db").exists() == (either_database == "sqlite")
    assert either_database != "sqlite" or query(folder, "PRAGMA journal_mode") == [("wal",)]


def test_a_newer_database_is_refused(new_project, either_database):
    folder = new_project().path
    query(folder, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BacktalkError, match="newer Backtalk"):
        Project.open(folder)


@pytest.fixture
def release_migration(tmp_path, monkeypatch):
    def release(sql):
        migrations = shutil.copytree(database.MIGRATIONS, tmp_path / "migrations")
        (migrations / "versions" / "next.py").write_text(NEXT_MIGRATION.format(sql))
        monkeypatch.setattr(database, "MIGRATIONS", migrations)
        monkeypatch.setattr(schema, "REVISION", "next")

    return release


def test_an_older_database_is_backed_up_and_then_migrated(new_project, release_migration, either_database, tmp_path):
    folder, old = new_project("m", VOTE).path, schema.REVISION
    release_migration("SELECT 1")
    assert Project.open(folder).status().records == 1
    assert query(folder, "SELECT * FROM later") == []
    if either_database == "sqlite":
        (folder / f"feedback.db.{old}.backup").replace(folder / "feedback.db")
    place = "" if either_database == "sqlite" else f"{inspect(engine(folder)).default_schema_name}_{old}_backup."
    assert query(folder, f"SELECT version_num FROM {place}alembic_version, {place}records") == [(old,)]


def test_a_migration_that_fails_changes_nothing(new_project, release_migration, either_database):
    folder = new_project("m", VOTE).path
    release_migration("SELECT * FROM missing")
    with pytest.raises(BacktalkError):
        Project.open(folder)
    assert not inspect(engine(folder)).has_table("later")


def test_a_very_long_id_is_stored_and_found(new_project, either_database):
    name = random.Random(0).randbytes(10_000).hex()
    assert new_project("m", VOTE | {"id": name}).fate(name).state == "waiting"


def test_the_environment_names_the_database_and_no_message_shows_its_password(new_project, postgres, monkeypatch):
    folder = new_project("m", VOTE).path
    monkeypatch.setenv("BACKTALK_DATABASE_URL", url := postgres())
    assert Project.open(folder).status().records == 0
    for wrong in (url.replace("postgres@", "nobody:hunter2@"), "mysql://me:hunter2@localhost/x", "hunter2"):
        monkeypatch.setenv("BACKTALK_DATABASE_URL", wrong)
        with pytest.raises(BacktalkError, match="URL") as refusal:
            Project.open(folder)
        assert "hunter2" not in str(refusal.value)


def test_a_file_that_is_no_database_gets_a_message(new_project):
    folder = new_project().path
    (folder / "feedback.db").write_text("not a database " * 100)
    with pytest.raises(BacktalkError, match="not a database"):
        Project.open(folder)


def test_records_from_before_source_keys_and_counts_get_theirs(new_project):
    folder = new_project("m", VOTE, VOTE | {"source": "Bike!"}).path
    keys = query(folder, "SELECT source_key FROM records ORDER BY number")
    undo = ["DROP INDEX ix_records_source_key", "ALTER TABLE records DROP COLUMN source_key"]
    undo += ["DROP INDEX ix_parts_part", "DROP TABLE taught"]
    undo += [f"DROP TABLE {name}" for name in ("visitor_records", "erased_records", "project_state", "terms")]
    undo += [
        *(f"ALTER TABLE shown DROP COLUMN {name}" for name in ("warnings", "html", "may_retry")),
        *(f"DROP TABLE trial{each}" for each in ("s", "_translations", "_votes")),
    ]
    for sql in (*undo, "DROP TABLE counts", "UPDATE alembic_version SET version_num = '0003'"):
        query(folder, sql)
    assert Project.open(folder).status().records == 2
    assert query(folder, "SELECT source_key FROM records ORDER BY number") == keys
