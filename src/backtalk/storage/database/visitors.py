"""The moderation status of visitors' records, and the cap on the number of records for each visitor."""

import json
from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import ColumnElement, Connection, Exists, bindparam, exists, func, insert, select, update

from backtalk.feedback.record import Record
from backtalk.feedback.visitors import Status, initial_status, visitor_key
from backtalk.storage.database import batches
from backtalk.storage.database.keys import note_change
from backtalk.storage.database.records import IS_RETRACTED, STREAMED
from backtalk.storage.database.schema import records, retractions, visitor_records

IS_VISITORS = exists().where(visitor_records.c.record == records.c.number)


def has_status(*statuses: Status) -> Exists:
    """Return the SQL condition for visitors' records that have one of these statuses."""
    table = visitor_records.alias()
    return exists().where(table.c.record == records.c.number, table.c.status.in_(statuses))


def add_visitor_records(connection: Connection, new: Mapping[int, Record]) -> None:
    rows = [
        {"record": number, "visitor": visitor_key(record), "status": initial_status(record)}
        for number, record in new.items()
        if record.origin == "anonymous"
    ]
    if rows:
        connection.execute(insert(visitor_records), rows)


def load_statuses(connection: Connection, numbers: Collection[int]) -> dict[int, Status]:
    """Return the status of each of these records that is a visitor's."""
    statuses: dict[int, Status] = {}
    query = select(visitor_records.c.record, visitor_records.c.status)
    for batch in batches(numbers):
        statuses.update(connection.execute(query.where(visitor_records.c.record.in_(batch))).all())
    return statuses


def all_statuses(connection: Connection, *statuses: Status) -> Iterator[tuple[int, Status]]:
    """Yield the number and status of each visitor's record, even if retracted. `statuses` limits which are listed."""
    query = select(visitor_records.c.record, visitor_records.c.status)
    chosen = query.where(visitor_records.c.status.in_(statuses)) if statuses else query
    yield from connection.execute(chosen, execution_options=STREAMED)


def count_statuses(connection: Connection) -> dict[Status, int]:
    """Count the visitors' records that are not retracted."""
    query = select(visitor_records.c.status, func.count()).group_by(visitor_records.c.status)
    retracted = visitor_records.c.record.in_(select(retractions.c.record))
    return dict(connection.execute(query.where(~retracted)).all())


def set_statuses(connection: Connection, statuses: Mapping[int, Status], *, only_from: Status | None = None) -> None:
    change = update(visitor_records).where(visitor_records.c.record == bindparam("number"))
    change = change.where(visitor_records.c.status == only_from) if only_from else change
    if statuses:
        rows = [{"number": number, "new": status} for number, status in statuses.items()]
        connection.execute(change.values(status=bindparam("new")), rows)


def save_decision(connection: Connection, number: int, decision: Status) -> None:
    """Store a decision as the record's status, and in its `moderation` field so that exports include it."""
    _save_moderation(connection, number, decision, decision)


def clear_decision(connection: Connection, number: int, record: Record) -> None:
    """Let a record that was approved or rejected wait again."""
    undecided = record.model_copy(update={"moderation": None})
    _save_moderation(connection, number, None, initial_status(undecided))


def _save_moderation(connection: Connection, number: int, decision: Status | None, status: Status) -> None:
    this_record = records.c.number == number
    fields = json.loads(connection.execute(select(records.c.data).where(this_record)).scalar_one())
    fields.pop("moderation", None)
    data = json.dumps(fields | ({"moderation": decision} if decision else {}), ensure_ascii=False)
    connection.execute(update(records).where(this_record).values(data=data))
    set_statuses(connection, {number: status})
    note_change(connection)


def past_cap(connection: Connection, cap: int, counted: ColumnElement[bool], listed: ColumnElement[bool]) -> set[int]:
    """Return the `listed` records whose visitor has at least `cap` newer records among the `counted` records.

    Records that need a moderator's decision do not count towards the cap.
    """
    columns = visitor_records.c
    rank = func.row_number().over(partition_by=columns.visitor, order_by=columns.record.desc()).label("rank")
    ranked = (
        select(columns.record, rank, listed.label("listed"))
        .join(records)
        .where(columns.visitor.is_not(None), columns.status.in_(["exempt", "unverified"]), ~IS_RETRACTED, counted)
        .subquery()
    )
    return set(connection.scalars(select(ranked.c.record).where(ranked.c.rank > cap, ranked.c.listed)))
