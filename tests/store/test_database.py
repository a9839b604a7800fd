import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from backtalk import BacktalkError, Project
from backtalk.store import database, schema

VOTE = {"source": "car", "translation": "Auto", "rating": 5}
NEXT_MIGRATION = f"""
from alembic import op
revision, down_revision = "next", "{schema.REVISION}"
def upgrade():
    op.execute("CREATE TABLE later (x INTEGER)")
    op.execute("{{}}")
"""


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def test_the_migrations_build_the_schema(tmp_path):
    with database.Database(tmp_path / "new.db").reading() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION
    assert query(tmp_path / "new.db", "PRAGMA journal_mode") == [("wal",)]


def test_a_newer_database_is_refused(new_project):
    folder = new_project().path
    query(folder / "feedback.db", "UPDATE alembic_version SET version_num = '9999'")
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


def test_an_older_database_is_backed_up_and_then_migrated(new_project, release_migration):
    folder, old = new_project("m", VOTE).path, schema.REVISION
    release_migration("SELECT 1")
    assert Project.open(folder).status().records == 1
    assert query(folder / "feedback.db", "SELECT * FROM later") == []
    assert query(folder / f"feedback.db.{old}.backup", "SELECT version_num FROM alembic_version, records") == [(old,)]


def test_a_migration_that_fails_changes_nothing(new_project, release_migration):
    folder = new_project("m", VOTE).path
    release_migration("SELECT * FROM missing")
    with pytest.raises(BacktalkError):
        Project.open(folder)
    assert query(folder / "feedback.db", "SELECT name FROM sqlite_master WHERE name = 'later'") == []


def test_a_file_that_is_no_database_gets_a_message(new_project):
    folder = new_project().path
    (folder / "feedback.db").write_text("not a database " * 100)
    with pytest.raises(BacktalkError, match="not a database"):
        Project.open(folder)
