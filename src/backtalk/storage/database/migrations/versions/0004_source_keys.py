"""Each record's source key, for reading a large log in pages, and the sentences trained on outside of the log."""

import json

from alembic import op
from sqlalchemy import Column, String, text

from backtalk.text.source_keys import source_key

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("records", Column("source_key", String(32), nullable=False, server_default=""))
    op.create_index("ix_parts_part", "parts", ["part"])
    op.create_table("taught", Column("key", String(32), primary_key=True))
    connection, last = op.get_bind(), 0
    following = text("SELECT number, data FROM records WHERE number > :last ORDER BY number LIMIT 5000")
    while rows := connection.execute(following, {"last": last}).all():
        keys = [{"number": number, "key": source_key(json.loads(data)["source"])} for number, data in rows]
        connection.execute(text("UPDATE records SET source_key = :key WHERE number = :number"), keys)
        last = rows[-1].number
