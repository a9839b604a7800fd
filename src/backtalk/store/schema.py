"""The tables as they are today. Every change needs a migration, and `REVISION` names the newest."""

from sqlalchemy import Column, Double, ForeignKey, Integer, MetaData, String, Table, Text, UniqueConstraint

REVISION = "0001"

metadata = MetaData()

imports = Table(
    "imports",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("time", Text, nullable=False),
)

# `data` is the whole record, as JSON. The other columns only serve to find it.
records = Table(
    "records",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("import_number", ForeignKey("imports.number"), nullable=False, index=True),
    Column("fingerprint", String(32), nullable=False),
    Column("occurrence", Integer, nullable=False),
    Column("id", Text, index=True),
    Column("rater", Text),
    Column("moment", Double, nullable=False),
    Column("kinds", Text, nullable=False, index=True),
    Column("data", Text, nullable=False),
    UniqueConstraint("fingerprint", "occurrence", name="one_of_each"),
)

retractions = Table(
    "retractions",
    metadata,
    Column("record", ForeignKey("records.number"), primary_key=True),
    Column("selection", Text, primary_key=True),
)

parts = Table("parts", metadata, Column("key", String(32), primary_key=True), Column("part", Text, nullable=False))

test_lines = Table(
    "test_lines",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("role", Text, nullable=False),
    Column("file", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("reference", Text, nullable=False),
)

base_model = Table(
    "base_model",
    metadata,
    Column("model", Text, primary_key=True),
    Column("revision", Text, nullable=False),
    Column("source_language", Text, nullable=False),
    Column("target_language", Text, nullable=False),
)

switches = Table(
    "switches",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("cause", Text, nullable=False),
    Column("time", Text, nullable=False),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("against", Integer, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("judged", Integer, nullable=False),
    Column("time", Text, nullable=False),
)
