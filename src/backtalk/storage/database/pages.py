"""Reading a log of any size in pages. Source keys are hashes, so a range of keys is a random sample of sources."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Connection, and_, exists, func, insert, literal, select

from backtalk.feedback.record import Record
from backtalk.storage.database import batches
from backtalk.storage.database.records import IS_RETRACTED, STREAMED, active_records, record_numbers
from backtalk.storage.database.schema import parts, records
from backtalk.storage.database.visitors import has_status

# The most sources of each group that are considered for holding out. Far fewer are ever held out.
_MAX_CANDIDATES = 10_000

_PART_OF_RECORD = parts.c.key == records.c.source_key
_IS_UNTRUSTED = has_status("exempt", "unverified", "pending", "rejected")
HAS_PART = exists().where(_PART_OF_RECORD)
IS_HELD_OUT = records.c.source_key.in_(select(parts.c.key).where(parts.c.part.in_(["select", "judge"])))


@dataclass(frozen=True)
class Page:
    """One of `count` slices of the records numbered up to `newest`. All records of a source are on one page."""

    newest: int
    count: int = 1
    index: int = 0

    def with_index(self, index: int) -> "Page":
        return replace(self, index=index)

    @property
    def condition(self) -> ColumnElement[bool]:
        first, past = (f"{index * 16**8 // self.count:08x}" for index in (self.index, self.index + 1))
        bounds = [records.c.source_key >= first] * (self.index > 0)
        bounds += [records.c.source_key < past] * (self.index + 1 < self.count)
        return and_(records.c.number <= self.newest, *bounds)


def count_training(connection: Connection, newest: int) -> int:
    query = select(func.count()).select_from(records).where(~IS_RETRACTED, ~IS_HELD_OUT, records.c.number <= newest)
    return connection.scalar(query) or 0


def training_records(connection: Connection, page: Page) -> dict[int, Record]:
    return dict(active_records(connection, page.condition, ~IS_HELD_OUT))


def training_numbers(connection: Connection, page: Page) -> list[int]:
    return record_numbers(connection, ~IS_HELD_OUT, page.condition)


def training_sources(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[str]:
    query = select(records.c.data).where(~IS_RETRACTED, ~IS_HELD_OUT, *conditions)
    for data in connection.scalars(query, execution_options=STREAMED):
        with suppress(ValueError, KeyError):
            yield json.loads(data)["source"]


def candidates(connection: Connection) -> Iterator[tuple[int, Record]]:
    """Yield the records from which the held-out sources are chosen: those with the lowest keys in each group.

    Records are grouped by whether they have a correction, by whether they are trusted, and by their part.
    """
    groups = [records.c.kinds.contains("correction"), _IS_UNTRUSTED, parts.c.part]
    rank = func.dense_rank().over(partition_by=groups, order_by=records.c.source_key).label("rank")
    ranked = select(records.c.number, rank).outerjoin(parts, _PART_OF_RECORD).where(~IS_RETRACTED).subquery()
    lowest = select(ranked.c.number).where(ranked.c.rank <= _MAX_CANDIDATES)
    return active_records(connection, records.c.number.in_(lowest))


def new_preferences(connection: Connection) -> Iterator[Record]:
    """Yield the records with a preference whose source has no part yet."""
    return (record for _, record in active_records(connection, records.c.kinds.contains("preference"), ~HAS_PART))


def assign_rest_to_train(connection: Connection, newest: int) -> None:
    """Assign to the train part every source that has no part yet, among the records numbered up to `newest`.

    Unapproved texts by visitors are skipped, so that they cannot keep trusted feedback out of the judge part.
    """
    eligible = ~IS_RETRACTED, ~has_status("pending", "rejected"), records.c.number <= newest
    rest = select(records.c.source_key, literal("train")).where(*eligible, ~HAS_PART)
    connection.execute(insert(parts).from_select(["key", "part"], rest.distinct()))


def assign_to_train(connection: Connection, numbers: Iterable[int]) -> None:
    """Assign these records' sources to the train part, unless they already have a part."""
    for batch in batches(numbers):
        unassigned = select(records.c.source_key, literal("train")).where(records.c.number.in_(batch), ~HAS_PART)
        connection.execute(insert(parts).from_select(["key", "part"], unassigned.distinct()))
