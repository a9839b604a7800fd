"""The current tables. Every change needs a migration, and `REVISION` names the newest migration."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
    false,
)

REVISION = "0009"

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
    Column("id", Text),
    Column("rater", Text),
    Column("moment", Double, nullable=False),
    Column("kinds", Text, nullable=False, index=True),
    Column("data", Text, nullable=False),
    Column("source_key", String(32), nullable=False, server_default="", index=True),
    UniqueConstraint("fingerprint", "occurrence", name="one_of_each"),
    # The migration makes this a hash index in PostgreSQL, whose B-trees refuse long values. Saying so here would
    # import that dialect.
    Index("ix_records_id", "id"),
)

# The number of rows in `records`, including retracted rows.
counts = Table(
    "counts",
    metadata,
    Column("import_number", ForeignKey("imports.number"), primary_key=True),
    Column("kinds", Text, primary_key=True),
    Column("records", Integer, nullable=False),
)

retractions = Table(
    "retractions",
    metadata,
    Column("record", ForeignKey("records.number"), primary_key=True),
    Column("selection", Text, primary_key=True),
)

# One row for each record whose origin is `anonymous`. `visitor` is NULL if the sender is unknown.
visitor_records = Table(
    "visitor_records",
    metadata,
    Column("record", ForeignKey("records.number"), primary_key=True),
    Column("visitor", String(32)),
    Column("status", Text, nullable=False, index=True),
)

# The numbers of erased records. Manifests still list them, so they are never given out again.
erased_records = Table("erased_records", metadata, Column("number", Integer, primary_key=True, autoincrement=False))

project_state = Table(
    "project_state", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
)

parts = Table(
    "parts", metadata, Column("key", String(32), primary_key=True), Column("part", Text, nullable=False, index=True)
)

# The keys of sentences that were trained on without being in `records`, such as those of a simulation.
trained_sentences = Table("taught", metadata, Column("key", String(32), primary_key=True))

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

# Translations that the server has shown. They are deleted after `retention_days`.
shown = Table(
    "shown",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("source_key", String(32), nullable=False, index=True),
    Column("moment", Double, nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("translation", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("log_prob", Double),
    Column("warnings", Text, nullable=False, server_default=""),
    Column("html", Boolean, nullable=False, server_default=false()),
    Column("may_retry", Boolean, nullable=False, server_default=false()),
)

# `switches` is the number of rows in that table at the start. `result` is JSON, and is stored when the trial ends.
trials = Table(
    "trials",
    metadata,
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

# The next two tables hold no text by users, and are emptied when a trial ends. `id` is that of a row in `shown`.
# `visitor` and `line` are salted hashes. `checks` is JSON: the lengths and defects of both versions' translations.
trial_translations = Table(
    "trial_translations",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("trial", Integer, nullable=False),
    Column("moment", Double, nullable=False, index=True),
    Column("visitor", String(32), nullable=False),
    Column("is_candidate", Boolean, nullable=False),
    Column("line", String(32), nullable=False),
    Column("differs", Boolean, nullable=False),
    Column("checks", Text, nullable=False),
)

# `fingerprint` is that of the vote's record. `address` is a pseudonym, and is set for feedback without a key.
trial_votes = Table(
    "trial_votes",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("fingerprint", String(32), nullable=False),
    Column("translation", String(32), nullable=False),
    Column("kind", Text, nullable=False),
    Column("value", Double, nullable=False),
    Column("address", Text),
)

keys = Table(
    "keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", String(64), nullable=False),
    Column("rights", Text, nullable=False),
    Column("created", Text, nullable=False),
)

# The glossary. A kept name has its source as its target.
terms = Table(
    "terms",
    metadata,
    Column("source", Text, primary_key=True),
    Column("target", Text, nullable=False),
    Column("keep", Boolean, nullable=False),
)

campaigns = Table(
    "campaigns",
    metadata,
    Column("name", Text, primary_key=True),
    Column("plan", Text, nullable=False),
    Column("created", Text, nullable=False),
    Column("closed", Text),
)

annotators = Table(
    "annotators",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("campaign", Text, ForeignKey("campaigns.name"), nullable=False),
    Column("name", Text, nullable=False),
    Column("survey", Text),
)

links = Table(
    "links",
    metadata,
    Column("digest", String(64), primary_key=True),
    Column("annotator", String(32), ForeignKey("annotators.id"), nullable=False),
)

# `item` and `answer` are JSON. An answer is also stored as a `record`, except for an expert's yes or no in `agrees`.
tasks = Table(
    "tasks",
    metadata,
    Column("annotator", String(32), ForeignKey("annotators.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("item", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("answer", Text),
    Column("seconds", Double),
    Column("agrees", Boolean),
    Column("record", Integer, ForeignKey("records.number")),
)

# The source lines that a live campaign's learner translates.
streams = Table(
    "streams",
    metadata,
    Column("campaign", Text, ForeignKey("campaigns.name"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("item", Text, nullable=False),
)
