"""Adding records, without those that are stored already."""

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

_canonical, _stored = json.JSONEncoder(sort_keys=True).encode, json.JSONEncoder(ensure_ascii=False).encode
_COUNT = text(
    "INSERT INTO counts (import_number, kinds, records) VALUES (:number, :kinds, :added) "
    "ON CONFLICT (import_number, kinds) DO UPDATE SET records = counts.records + :added"
)


def fingerprint_of(fields: dict[str, Any]) -> str:
    """Return the hash of a record's content. A decision on the record does not make it another record."""
    if "moderation" in fields:
        fields = {name: value for name, value in fields.items() if name != "moderation"}
    return hashlib.sha256(_canonical(fields).encode()).hexdigest()[:32]


@dataclass(slots=True)
class _CopyCounts:
    """Of one content: how many records were stored before this file, how many are active, and the file's so far."""

    stored: int = 0
    active: int = 0
    seen: int = 0


class _Tally:
    """The `_Copies` of each fingerprint that a file has had. It spills to disk, so memory stays level."""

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

    A record without an `id` is known by its content and by how many equal rows came before it in its file.
    So a file imported twice adds nothing, while two equal votes in one file are two records.
    An id that only a visitor's record has is free for a trusted one, so that no visitor can block an import.
    """

    def __init__(self, connection: Connection, name: str):
        self._connection, self._name = connection, name
        self._tally: _Tally | None = None
        self.number: int | None = None

    @classmethod
    def continued(cls, connection: Connection, name: str) -> Self:
        """Return the import of this name, or a new one. Give it only records that have an `id`."""
        run = cls(connection, name)
        run.number = connection.scalar(select(func.max(imports.c.number)).where(imports.c.name == name))
        return run

    def start_file(self) -> None:
        self._tally = None

    def add(self, batch: Sequence[Record]) -> list[ImportOutcome]:
        """Store the new records of a batch of a few hundred, and return what became of each."""
        fields = [record.to_dict() for record in batch]
        fingerprints = list(map(fingerprint_of, fields))
        ids = [record.id for record in batch if record.id is not None]
        if len(ids) < len(batch):
            self._tally = self._tally or _Tally()
        copies = self._tally.load(fingerprints) if self._tally else {}
        copies |= self._count(set(fingerprints) - copies.keys())
        holders = select(records.c.id, IS_VISITORS).where(records.c.id.in_(ids), ~IS_RETRACTED)
        taken = {(id, by_visitor) for id, by_visitor in self._connection.execute(holders)}
        fates: list[ImportOutcome] = []
        new, rows = [], []
        for record, data, fingerprint in zip(batch, fields, fingerprints, strict=True):
            own = copies[fingerprint]
            occurrence = own.seen
            own.seen += record.id is None
            if occurrence < own.stored:
                fates.append("duplicate" if occurrence < own.active else "retracted duplicate")
            elif (record.id, False) in taken or (record.id, record.origin == "anonymous") in taken:
                fates.append("conflict")
            else:
                fates.append("new")
                if record.id is not None:
                    own.stored = own.active = 1
                    taken.add((record.id, record.origin == "anonymous"))
                new.append(record)
                rows.append(
                    _row(record) | {"fingerprint": fingerprint, "occurrence": occurrence, "data": _stored(data)}
                )
        if self._tally:
            self._tally.save(copies)
        if rows:
            self._store(new, rows)
        return fates

    def _store(self, new: Sequence[Record], rows: list[dict[str, object]]) -> None:
        if self.number is None:
            # Not from a sequence, which would skip the number of an import that failed.
            self.number = (self._connection.scalar(select(func.max(imports.c.number))) or 0) + 1
            self._connection.execute(insert(imports).values(number=self.number, name=self._name, time=now()))
        used = (select(func.max(table.c.number)) for table in (records, erased_records))
        numbered = dict(enumerate(new, max(self._connection.scalar(query) or 0 for query in used) + 1))
        for number, row in zip(numbered, rows, strict=True):
            row["number"] = number
        self._connection.execute(insert(records).values(import_number=self.number), rows)
        add_visitor_records(self._connection, numbered)
        for kinds, added in Counter(row["kinds"] for row in rows).items():
            self._connection.execute(_COUNT, {"number": self.number, "kinds": kinds, "added": added})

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
