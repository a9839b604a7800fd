"""What a retry needs: finding the records on a line, and knowing how a translation was requested."""

from alembic import op
from sqlalchemy import Boolean, Column, false

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_index("ix_records_source_key", "records", ["source_key"])
    for name in ("html", "may_retry"):
        op.add_column("shown", Column(name, Boolean, nullable=False, server_default=false()))
