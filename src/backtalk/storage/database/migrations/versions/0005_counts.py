"""The number of records of each import and kind, so that counting does not read the log."""

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "counts",
        Column("import_number", Integer, ForeignKey("imports.number"), primary_key=True),
        Column("kinds", Text, primary_key=True),
        Column("records", Integer, nullable=False),
    )
    op.execute("INSERT INTO counts SELECT import_number, kinds, count(*) FROM records GROUP BY import_number, kinds")
