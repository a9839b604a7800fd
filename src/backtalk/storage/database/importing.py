"""Adding records to the database, and skipping those that are already stored."""

import hashlib
import json
import sqlite3
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self
from weakref import finalize

from sqlalchemy import Connection, func, insert, select, text

from backtalk.feedback.record import Record, parse_time
from backtalk.storage.database import now
from backtalk.storage.database.records import IS_RETRACTED
from backtalk.storage.database.schema import erased_records, imports, records
from backtalk.storage.database.visitors import IS_VISITORS, add_visitor_records
from backtalk.text.source_keys import source_key

ImportOutcome = Literal["new", "duplicate", "retracted duplicate", "conflict"]

_canonical_json, _stored_json = json.JSONEncoder(sort_keys=True).encode, json.JSONEncoder(ensure_ascii=False).encode
_ADD_TO_COUNT = text(
    "INSERT INTO counts (import_number, kinds, records) VALUES (:number, :kinds, :added) "
    "ON CONFLICT (import_number, kinds) DO UPDATE SET records = counts.records + :added"
)


def fingerprint_of(fields: dict[str, Any]) -> str:
    """Return the hash of a record's content. It ignores `moderation`, so a decision does not change it."""
    if "moderation" in fields:
        fields = {name: value for name, value in fields.items() if name != "moderation"}
    return hashlib.sha256(_canonical_json(fields).encode()).hexdigest()[:32]


@dataclass(slots=True)
class _CopyCounts:
    """How many equal records were `stored` before this file, are `active` among those, and were `seen` in the file."""

    stored: int = 0
    active: int = 0
    seen: int = 0


class _CopyCountTable:
    """The `_CopyCounts` of each fingerprint in the current file. They spill to disk, so memory use is bounded."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        finalize(self, self._db.close)
        self._db.execute("PRAGMA cache_size = -60000")
        self._db.execute("CREATE TABLE tally (key PRIMARY KEY, stored, active, seen) WITHOUT ROWID")

    def load(self, keys: Sequence[str]) -> dict[str, _CopyCounts]:
        rows = self._db.execute(f"SELECT * FROM tally WHERE key IN ({','.join('?' * len(keys))})", keys)
        return {key: _CopyCounts(*counts) for key, *counts in rows}

    def save(self, copies: dict[str, _CopyCounts]) -> None:
        rows = ((key, each.stored, each.active, each.seen) for key, each in copies.items() if each.seen)
        self._db.executemany("REPLACE INTO tally VALUES (?, ?, ?, ?)", rows)


class Import:
    """One numbered import, inside the caller's transaction.

    A record without an `id` is identified by its content and by the number of equal rows before it in its file. So
    importing a file twice adds nothing, while two equal votes in one file are two records. A trusted record may reuse
    the id of a visitor's record, so that no visitor can block an import.
    """

    def __init__(self, connection: Connection, name: str):
        self._connection, self._name = connection, name
        self._copy_counts: _CopyCountTable | None = None
        self.number: int | None = None

    @classmethod
    def continued(cls, connection: Connection, name: str) -> Self:
        """Return the existing import of this name, or a new import. Add only records that have an `id` to it."""
        run = cls(connection, name)
        run.number = connection.scalar(select(func.max(imports.c.number)).where(imports.c.name == name))
        return run

    def start_file(self) -> None:
        self._copy_counts = None

    def add(self, batch: Sequence[Record]) -> list[ImportOutcome]:
        """Store the new records in a batch of at most a few hundred, and return the outcome for each record."""
        fields = [record.to_dict() for record in batch]
        fingerprints = list(map(fingerprint_of, fields))
        ids = [record.id for record in batch if record.id is not None]
        if len(ids) < len(batch):
            self._copy_counts = self._copy_counts or _CopyCountTable()
        copies = self._copy_counts.load(fingerprints) if self._copy_counts else {}
        copies |= self._count(set(fingerprints) - copies.keys())
        holders = select(records.c.id, IS_VISITORS).where(records.c.id.in_(ids), ~IS_RETRACTED)
        taken = {(id, by_visitor) for id, by_visitor in self._connection.execute(holders)}
        outcomes: list[ImportOutcome] = []
        new, rows = [], []
        for record, data, fingerprint in zip(batch, fields, fingerprints, strict=True):
            counts = copies[fingerprint]
            occurrence = counts.seen
            counts.seen += record.id is None
            if occurrence < counts.stored:
                outcomes.append("duplicate" if occurrence < counts.active else "retracted duplicate")
            elif (record.id, False) in taken or (record.id, record.origin == "anonymous") in taken:
                outcomes.append("conflict")
            else:
                outcomes.append("new")
                if record.id is not None:
                    counts.stored = counts.active = 1
                    taken.add((record.id, record.origin == "anonymous"))
                new.append(record)
                identity = {"fingerprint": fingerprint, "occurrence": occurrence}
                rows.append(_row(record) | identity | {"data": _stored_json(data)})
        if self._copy_counts:
            self._copy_counts.save(copies)
        if rows:
            self._store(new, rows)
        return outcomes

    def _store(self, new: Sequence[Record], rows: list[dict[str, object]]) -> None:
        if self.number is None:
            # A database sequence would skip the number of an import that failed.
            self.number = (self._connection.scalar(select(func.max(imports.c.number))) or 0) + 1
            self._connection.execute(insert(imports).values(number=self.number, name=self._name, time=now()))
        used = (select(func.max(table.c.number)) for table in (records, erased_records))
        numbered = dict(enumerate(new, max(self._connection.scalar(query) or 0 for query in used) + 1))
        for number, row in zip(numbered, rows, strict=True):
            row["number"] = number
        self._connection.execute(insert(records).values(import_number=self.number), rows)
        add_visitor_records(self._connection, numbered)
        for kinds, added in Counter(row["kinds"] for row in rows).items():
            self._connection.execute(_ADD_TO_COUNT, {"number": self.number, "kinds": kinds, "added": added})

    def _count(self, fingerprints: Collection[str]) -> dict[str, _CopyCounts]:
        counts = select(records.c.fingerprint, func.count(), func.count().filter(~IS_RETRACTED))
        found = counts.where(records.c.fingerprint.in_(fingerprints)).group_by(records.c.fingerprint)
        stored = {key: _CopyCounts(count, active) for key, count, active in self._connection.execute(found)}
        return {key: stored.get(key) or _CopyCounts() for key in fingerprints}


def _row(record: Record) -> dict[str, object]:
    return {
        "id": record.id,
        "rater": record.rater,
        "moment": parse_time(record.time).timestamp() if record.time else time.time(),
        "kinds": " ".join(record.kinds),
        "source_key": source_key(record.source),
    }
