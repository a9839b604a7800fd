"""The lines that a live campaign's learner goes through."""

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "streams",
        Column("campaign", Text, ForeignKey("campaigns.name"), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("item", Text, nullable=False),
    )
