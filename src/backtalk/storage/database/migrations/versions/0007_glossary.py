"""The glossary's terms."""

from alembic import op
from sqlalchemy import Boolean, Column, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "terms",
        Column("source", Text, primary_key=True),
        Column("target", Text, nullable=False),
        Column("keep", Boolean, nullable=False),
    )
