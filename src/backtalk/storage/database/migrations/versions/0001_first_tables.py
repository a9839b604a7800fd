"""The first tables."""

from alembic import op
from sqlalchemy import Column, Double, ForeignKey, Integer, String, Text, UniqueConstraint

revision = "0001"
down_revision = None


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def _integers(*names: str) -> list[Column[int]]:
    return [Column(name, Integer, nullable=False) for name in names]


def _number() -> Column[int]:
    return Column("number", Integer, primary_key=True)


def upgrade() -> None:
    op.create_table("imports", _number(), *_texts("name", "time"))
    op.create_table(
        "records",
        _number(),
        Column("import_number", Integer, ForeignKey("imports.number"), nullable=False, index=True),
        Column("fingerprint", String(32), nullable=False),
        *_integers("occurrence"),
        Column("id", Text, index=True),
        Column("rater", Text),
        Column("moment", Double, nullable=False),
        Column("kinds", Text, nullable=False, index=True),
        *_texts("data"),
        UniqueConstraint("fingerprint", "occurrence", name="one_of_each"),
    )
    op.create_table(
        "retractions",
        Column("record", Integer, ForeignKey("records.number"), primary_key=True),
        Column("selection", Text, primary_key=True),
    )
    op.create_table("parts", Column("key", String(32), primary_key=True), *_texts("part"))
    op.create_table("test_lines", _number(), *_texts("role", "file", "source", "reference"))
    op.create_table(
        "base_model", Column("model", Text, primary_key=True), *_texts("revision", "source_language", "target_language")
    )
    op.create_table("switches", _number(), *_integers("version"), *_texts("cause", "time"))
    op.create_table("verdicts", _number(), *_integers("version", "against", "judged"), *_texts("verdict", "time"))
