"""The status of visitors' records, the numbers of erased records, and project-wide values."""

import hashlib
import json
import secrets

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, String, Text, text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    visitor_records = op.create_table(
        "visitor_records",
        Column("record", Integer, ForeignKey("records.number"), primary_key=True),
        Column("visitor", String(32)),
        Column("status", Text, nullable=False, index=True),
    )
    op.create_table("erased_records", Column("number", Integer, primary_key=True, autoincrement=False))
    state = op.create_table(
        "project_state", Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
    )
    op.bulk_insert(state, [{"name": "secret", "value": secrets.token_hex(32)}])
    op.execute("INSERT INTO project_state SELECT DISTINCT 'had keys', 'yes' FROM keys")

    connection, last = op.get_bind(), 0
    following = text(
        "SELECT number, source_key, data FROM records WHERE number > :last AND data LIKE :anonymous "
        "ORDER BY number LIMIT 5000"
    )
    shown = text("SELECT DISTINCT translation FROM shown WHERE source_key = :key AND source = :source")
    while rows := connection.execute(following, {"last": last, "anonymous": '%"origin": "anonymous"%'}).all():
        found = []
        for number, key, data in rows:
            if (fields := json.loads(data)).get("origin") != "anonymous":
                continue
            status = "pending"
            if fields.keys().isdisjoint(("correction", "query", "query_translation")):
                ours = set(connection.scalars(shown, {"key": key, "source": fields["source"]}))
                rated = {fields[name] for name in ("translation", "other") if name in fields}
                status = "exempt" if rated <= ours else "unverified"
            visitor = hashlib.sha256(fields["rater"].encode()).hexdigest()[:32] if "rater" in fields else None
            found.append({"record": number, "visitor": visitor, "status": status})
        if found:
            op.bulk_insert(visitor_records, found)
        last = rows[-1].number
