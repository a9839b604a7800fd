"""Trials, and the warnings of shown translations."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, String, Text

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("shown", Column("warnings", Text, nullable=False, server_default=""))
    op.create_table(
        "trials",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("version", Integer, nullable=False),
        Column("against", Integer, nullable=False),
        Column("switches", Integer, nullable=False),
        Column("share", Double, nullable=False),
        Column("level", Double, nullable=False),
        Column("salt", String(32), nullable=False),
        Column("automatic", Boolean, nullable=False),
        Column("started", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("result", Text),
    )
    op.create_table(
        "trial_translations",
        Column("id", String(32), primary_key=True),
        Column("trial", Integer, nullable=False),
        Column("moment", Double, nullable=False, index=True),
        Column("visitor", String(32), nullable=False),
        Column("is_candidate", Boolean, nullable=False),
        Column("line", String(32), nullable=False),
        Column("differs", Boolean, nullable=False),
        Column("checks", Text, nullable=False),
    )
    op.create_table(
        "trial_votes",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("fingerprint", String(32), nullable=False),
        Column("translation", String(32), nullable=False),
        Column("kind", Text, nullable=False),
        Column("value", Double, nullable=False),
        Column("address", Text),
    )
