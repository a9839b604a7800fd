"""Shown translations, keys and campaigns."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, String, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_index("ix_records_id", "records")
    op.create_index("ix_records_id", "records", ["id"], postgresql_using="hash")
    op.create_table(
        "shown",
        Column("id", String(32), primary_key=True),
        Column("source_key", String(32), nullable=False, index=True),
        Column("moment", Double, nullable=False, index=True),
        Column("source", Text, nullable=False),
        Column("translation", Text, nullable=False),
        Column("version", Integer, nullable=False),
        Column("log_prob", Double),
    )
    op.create_table(
        "keys",
        Column("name", Text, primary_key=True),
        Column("digest", String(64), nullable=False),
        Column("rights", Text, nullable=False),
        Column("created", Text, nullable=False),
    )
    op.create_table(
        "campaigns",
        Column("name", Text, primary_key=True),
        Column("plan", Text, nullable=False),
        Column("created", Text, nullable=False),
        Column("closed", Text),
    )
    op.create_table(
        "annotators",
        Column("id", String(32), primary_key=True),
        Column("campaign", Text, ForeignKey("campaigns.name"), nullable=False),
        Column("name", Text, nullable=False),
        Column("survey", Text),
    )
    op.create_table(
        "links",
        Column("digest", String(64), primary_key=True),
        Column("annotator", String(32), ForeignKey("annotators.id"), nullable=False),
    )
    op.create_table(
        "tasks",
        Column("annotator", String(32), ForeignKey("annotators.id"), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("item", Text, nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("answer", Text),
        Column("seconds", Double),
        Column("agrees", Boolean),
        Column("record", Integer, ForeignKey("records.number")),
    )
