"""Adding, reading and counting feedback. Nothing here deletes a record."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from sqlalchemy import Connection, exists, func, insert, literal_column, select

from backtalk.feedback.record import KINDS, Record, parse_time
from backtalk.results import ImportInfo
from backtalk.store.database import now
from backtalk.store.schema import imports, records, retractions

Fate = Literal["new", "duplicate", "retracted duplicate", "conflict"]

IS_RETRACTED = exists().where(retractions.c.record == records.c.number)


@dataclass(frozen=True)
class Stored:
    number: int
    record: Record
    retracted: bool


class Import:
    """One numbered import, inside the caller's transaction.

    A record without an `id` is known by its content and by how many equal rows came before it in its file.
    So a file imported twice adds nothing, while two equal votes in one file are two records.
    """

    def __init__(self, connection: Connection, name: str):
        self._connection, self._name = connection, name
        self._seen: Counter[str] = Counter()
        self.number: int | None = None

    @classmethod
    def continued(cls, connection: Connection, name: str) -> Self:
        """Return the import of this name, or a new one. Give it only records that have an `id`."""
        run = cls(connection, name)
        run.number = connection.scalar(select(func.max(imports.c.number)).where(imports.c.name == name))
        return run

    def start_file(self) -> None:
        self._seen.clear()

    def add(self, batch: Sequence[Record]) -> list[Fate]:
        """Store the new records of a batch of a few hundred, and return what became of each."""
        fields = [record.to_dict() for record in batch]
        fingerprints = [_fingerprint(each) for each in fields]
        found = select(records.c.fingerprint, records.c.occurrence, IS_RETRACTED)
        stored = {
            (fingerprint, occurrence): retracted
            for fingerprint, occurrence, retracted in self._connection.execute(
                found.where(records.c.fingerprint.in_(fingerprints))
            )
        }
        ids = [record.id for record in batch if record.id is not None]
        taken = set(self._connection.scalars(select(records.c.id).where(records.c.id.in_(ids), ~IS_RETRACTED)))
        fates: list[Fate] = []
        rows = []
        for record, data, fingerprint in zip(batch, fields, fingerprints, strict=True):
            occurrence = self._seen[fingerprint]
            if record.id is None:
                self._seen[fingerprint] += 1
            if (fingerprint, occurrence) in stored:
                fates.append("retracted duplicate" if stored[fingerprint, occurrence] else "duplicate")
            elif record.id is not None and record.id in taken:
                fates.append("conflict")
            else:
                fates.append("new")
                stored[fingerprint, occurrence] = False
                taken.add(record.id)
                rows.append(
                    {
                        "fingerprint": fingerprint,
                        "occurrence": occurrence,
                        "id": record.id,
                        "rater": record.rater,
                        "moment": parse_time(record.time).timestamp() if record.time else time.time(),
                        "kinds": " ".join(record.kinds),
                        "data": json.dumps(data, ensure_ascii=False),
                    }
                )
        if rows:
            if self.number is None:
                # Not from a sequence, which would skip the number of an import that failed.
                self.number = (self._connection.scalar(select(func.max(imports.c.number))) or 0) + 1
                self._connection.execute(insert(imports).values(number=self.number, name=self._name, time=now()))
            self._connection.execute(insert(records).values(import_number=self.number), rows)
        return fates


def _fingerprint(fields: dict[str, object]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:32]


def active_records(connection: Connection) -> Iterator[tuple[int, Record]]:
    """Yield the number and content of each record that is not retracted, in import order."""
    query = select(records.c.number, records.c.data).where(~IS_RETRACTED).order_by(records.c.number)
    for number, data in connection.execute(query):
        yield number, Record.model_validate(json.loads(data))


def find_by_id(connection: Connection, ids: Sequence[str]) -> dict[str, list[Stored]]:
    """Return the records with these ids, the oldest first. All of an id's but one are retracted."""
    query = select(records.c.id, records.c.number, records.c.data, IS_RETRACTED).order_by(records.c.number)
    found: dict[str, list[Stored]] = {}
    for id, number, data, retracted in connection.execute(query.where(records.c.id.in_(ids))) if ids else ():
        found.setdefault(id, []).append(Stored(number, Record.model_validate(json.loads(data)), retracted))
    return found


def latest_records(connection: Connection, limit: int) -> list[Stored]:
    query = select(records.c.number, records.c.data).where(~IS_RETRACTED).order_by(records.c.number.desc())
    rows = connection.execute(query.limit(limit))
    return [Stored(number, Record.model_validate(json.loads(data)), retracted=False) for number, data in rows]


def count_records(connection: Connection, after: int) -> int:
    """Return how many active records are numbered above `after`."""
    return (
        connection.scalar(select(func.count()).select_from(records).where(~IS_RETRACTED, records.c.number > after)) or 0
    )


def count_by_day(connection: Connection, first_day: int) -> dict[int, Counter[str]]:
    """Return how many active records carry each kind, by the days since 1970 in UTC."""
    day = func.floor(records.c.moment / literal_column("86400"))
    query = select(day, records.c.kinds, func.count()).where(~IS_RETRACTED, records.c.moment >= first_day * 86400)
    days: dict[int, Counter[str]] = {}
    for number, kinds, count in connection.execute(query.group_by(day, records.c.kinds)):
        days.setdefault(int(number), Counter()).update(dict.fromkeys(kinds.split(), count))
    return days


def newest_record(connection: Connection) -> int:
    """Return the highest number of a record that is not retracted, or 0."""
    query = select(records.c.number).where(~IS_RETRACTED).order_by(records.c.number.desc()).limit(1)
    return connection.scalar(query) or 0


def count_kinds(connection: Connection, after: int = 0) -> dict[str, int]:
    """Return how many active records, of those numbered above `after`, carry each kind that occurs."""
    query = (
        select(records.c.kinds, func.count()).where(~IS_RETRACTED, records.c.number > after).group_by(records.c.kinds)
    )
    groups = connection.execute(query).all()
    counts = {kind: sum(count for kinds, count in groups if kind in kinds.split()) for kind in KINDS}
    return {kind: count for kind, count in counts.items() if count}


def list_imports(connection: Connection) -> list[ImportInfo]:
    query = (
        select(imports, func.count(), func.count().filter(IS_RETRACTED))
        .join(records)
        .group_by(imports.c.number)
        .order_by(imports.c.number)
    )
    return [ImportInfo(*row) for row in connection.execute(query)]
