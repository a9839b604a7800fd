"""Reading a log of any size in bounded portions. Source keys are hashes, so a range of them is a fair sample."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from sqlalchemy import ColumnElement, Connection, and_, exists, func, insert, literal, select

from backtalk.feedback.record import Record
from backtalk.storage.database.records import IS_RETRACTED, STREAMED, active_records, record_numbers
from backtalk.storage.database.schema import parts, records
from backtalk.storage.database.visitors import has_status

# Far more sources than are ever held out, or counted to decide how many are.
_CANDIDATES = 10_000
_NUMBERS_AT_ONCE = 500

_OWN_PART = parts.c.key == records.c.source_key
_IS_UNTRUSTED = has_status("exempt", "unverified", "pending", "rejected")
HAS_PART = exists().where(_OWN_PART)
IS_HELD_OUT = records.c.source_key.in_(select(parts.c.key).where(parts.c.part.in_(["select", "judge"])))


@dataclass(frozen=True)
class Page:
    """One of `count` shares of the records up to the one numbered `newest`. A source's records are all on one page."""

    newest: int
    count: int = 1
    index: int = 0

    def turned_to(self, index: int) -> "Page":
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
    """Yield the records that decide what is held out: those with the lowest keys, of each sort that counts there."""
    sorts = [records.c.kinds.contains("correction"), _IS_UNTRUSTED, parts.c.part]
    rank = func.dense_rank().over(partition_by=sorts, order_by=records.c.source_key).label("rank")
    ranked = select(records.c.number, rank).outerjoin(parts, _OWN_PART).where(~IS_RETRACTED).subquery()
    return active_records(connection, records.c.number.in_(select(ranked.c.number).where(ranked.c.rank <= _CANDIDATES)))


def new_preferences(connection: Connection) -> Iterator[Record]:
    """Yield the records with a preference whose source has no part yet."""
    return (record for _, record in active_records(connection, records.c.kinds.contains("preference"), ~HAS_PART))


def bind_the_rest(connection: Connection, newest: int) -> None:
    """Give the train part to every source, of the records up to `newest`, that has none.

    A visitor's text that is not approved binds nothing, so it cannot keep trusted feedback from being judged on.
    """
    binding = ~IS_RETRACTED, ~has_status("pending", "rejected"), records.c.number <= newest
    rest = select(records.c.source_key, literal("train")).where(*binding, ~HAS_PART)
    connection.execute(insert(parts).from_select(["key", "part"], rest.distinct()))


def bind_records(connection: Connection, numbers: Iterable[int]) -> None:
    """Give the train part to these records' sources, unless they have a part."""
    left = iter(numbers)
    while some := list(islice(left, _NUMBERS_AT_ONCE)):
        unbound = select(records.c.source_key, literal("train")).where(records.c.number.in_(some), ~HAS_PART)
        connection.execute(insert(parts).from_select(["key", "part"], unbound.distinct()))
