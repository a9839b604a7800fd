"""Reading and counting feedback records. An active record is a record that is not retracted."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, and_, exists, false, func, literal_column, or_, select

from backtalk.errors import explain
from backtalk.feedback.record import KINDS, MAX_TEXT_LENGTH, Record, is_storable, parse_time
from backtalk.results import ImportInfo
from backtalk.storage.database import warn
from backtalk.storage.database.schema import (
    counts,
    erased_records,
    imports,
    records,
    retractions,
    shown,
    verdicts,
    visitor_records,
)

STREAMED = {"yield_per": 1000}
IS_RETRACTED = exists().where(retractions.c.record == records.c.number)
HANDLE = func.coalesce(records.c.id, records.c.fingerprint)
OUT_OF_BOUNDS = "out_of_bounds"
"""The key in `extra` for stored values that exceed a limit which was introduced later."""


@dataclass(frozen=True)
class StoredRecord:
    """`handle` identifies the record on the command line. It is the `id`, or else the content's fingerprint."""

    number: int
    record: Record
    retracted: bool
    handle: str = ""


def load_record(connection: Connection, number: int, data: str) -> Record | None:
    """Parse a stored record. Warn if the record is invalid, and return None if no part of it can be used.

    A value that exceeds the current limits is moved to `extra`, as text. The database row is not changed.
    """
    fields: Any = {}
    try:
        fields = json.loads(data)
        return Record.model_validate(fields)
    except ValidationError as error:
        cause, wrong = explain(error), {mistake["loc"][0] for mistake in error.errors() if mistake["loc"]}
    except (ValueError, RecursionError):
        cause, wrong = "it is not JSON", set()
    record = None
    if wrong:
        moved = {name: json.dumps(fields.pop(name))[:MAX_TEXT_LENGTH] for name in sorted(wrong & fields.keys())}
        with suppress(ValidationError):
            record = Record.model_validate(fields | {"extra": fields.get("extra", {}) | {OUT_OF_BOUNDS: moved}})
    record = record if record and record.kinds else None
    handle = connection.scalar(select(HANDLE).where(records.c.number == number)) or ""
    outcome = "It is used without that value." if record else "It is left out."
    warn(connection, f"The stored record {handle[:80]!r} is not valid: {cause}. {outcome} `erase --id` deletes it.")
    return record


def active_records(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[tuple[int, Record]]:
    """Yield the number and content of each record that is not retracted, in import order."""
    query = select(records.c.number, records.c.data).where(~IS_RETRACTED, *conditions).order_by(records.c.number)
    for number, data in connection.execute(query, execution_options=STREAMED):
        if record := load_record(connection, number, data):
            yield number, record


def find_records(
    connection: Connection, *conditions: ColumnElement[bool], latest: int | None = None
) -> list[StoredRecord]:
    """Return the records that meet the conditions, oldest first. With `latest`, return that many, newest first."""
    query = select(records.c.number, records.c.data, IS_RETRACTED, HANDLE).where(*conditions)
    ordered = query.order_by(records.c.number) if latest is None else query.order_by(records.c.number.desc())
    return [
        StoredRecord(number, record, retracted, handle)
        for number, data, retracted, handle in connection.execute(ordered.limit(latest)).all()
        if (record := load_record(connection, number, data))
    ]


def is_stored(connection: Connection, handle: str) -> bool:
    return bool(connection.scalar(select(exists().where(has_handle(handle)))))


def has_handle(handle: str) -> ColumnElement[bool]:
    """Match the records with this id, or those without an id that have this fingerprint."""
    if not is_storable(handle):
        return false()
    return or_(records.c.id == handle, and_(records.c.fingerprint == handle, records.c.id.is_(None)))


def record_numbers(connection: Connection, *conditions: ColumnElement[bool]) -> list[int]:
    """Return the numbers of the records that are not retracted, in import order."""
    query = select(records.c.number).where(~IS_RETRACTED, *conditions).order_by(records.c.number)
    return list(connection.scalars(query))


def erased_numbers(connection: Connection) -> list[int]:
    return list(connection.scalars(select(erased_records.c.number)))


def retracted_numbers(connection: Connection) -> Iterator[int]:
    yield from connection.scalars(select(retractions.c.record).distinct(), execution_options=STREAMED)


def find_by_id(connection: Connection, ids: Sequence[str]) -> dict[str, list[StoredRecord]]:
    """Return the records with these ids, oldest first. All but one of the records with the same id are retracted."""
    found: dict[str, list[StoredRecord]] = {}
    for each in find_records(connection, records.c.id.in_(ids)) if ids else ():
        found.setdefault(each.handle, []).append(each)
    return found


def latest_records(connection: Connection, limit: int) -> list[StoredRecord]:
    return find_records(connection, ~IS_RETRACTED, latest=limit)


def count_records(connection: Connection, after: int, *conditions: ColumnElement[bool]) -> int:
    """Return how many active records are numbered above `after`."""
    query = select(func.count()).select_from(records).where(~IS_RETRACTED, records.c.number > after, *conditions)
    return connection.scalar(query) or 0


def count_by_day(connection: Connection, first_day: int) -> dict[int, Counter[str]]:
    """Return how many active records have each kind of feedback, by day. Days count from 1970, in UTC."""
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


def count_kinds(connection: Connection) -> dict[str, int]:
    """Return how many active records carry each kind that occurs."""
    groups = [(kinds.split(), count - retracted) for kinds, count, retracted in _counts(connection, "kinds")]
    totals = {kind: sum(count for kinds, count in groups if kind in kinds) for kind in KINDS}
    return {kind: count for kind, count in totals.items() if count}


def kinds_after(connection: Connection, number: int, *conditions: ColumnElement[bool]) -> set[str]:
    """Return the kinds of feedback in the active records that are numbered above `number`."""
    known = select(counts.c.kinds).distinct().subquery()
    later = exists().where(records.c.kinds == known.c.kinds, records.c.number > number, ~IS_RETRACTED, *conditions)
    return {kind for kinds in connection.scalars(select(known).where(later)) for kind in kinds.split()}


def has_choices_since_verdict(connection: Connection, version: int, after: int) -> bool:
    """Return whether trusted choices that are numbered above `after` have arrived since the version's last verdict."""
    judged = connection.scalar(select(func.max(verdicts.c.time)).where(verdicts.c.version == version)) or "1970-01-01"
    # Times are in whole seconds, so the verdict's own second counts as later.
    arrived = or_(imports.c.time >= judged, records.c.moment >= parse_time(judged).timestamp())
    trusted = ~exists().where(visitor_records.c.record == records.c.number)
    kinds = select(counts.c.kinds).where(counts.c.kinds.contains("preference"))
    choices = records.c.kinds.in_(kinds), records.c.number > after, ~IS_RETRACTED, trusted, arrived
    return connection.scalar(select(records.c.number).join(imports).where(*choices).limit(1)) is not None


def has_shown_translations(connection: Connection) -> bool:
    """Return whether a server has logged a translation. Importing `shown_translations` would slow `status` down."""
    return connection.scalar(select(shown.c.id).limit(1)) is not None


def list_imports(connection: Connection) -> list[ImportInfo]:
    sizes = {number: rest for number, *rest in _counts(connection, "import_number")}
    listed = connection.execute(select(imports).order_by(imports.c.number))
    return [ImportInfo(number, name, time, *sizes.get(number, (0, 0))) for number, name, time in listed]


def _counts(connection: Connection, column: str) -> list[tuple[Any, int, int]]:
    """Return each value of a column, with its number of records and its number of retracted records."""
    query_retracted = select(records.c[column], func.count()).where(records.c.number.in_(select(retractions.c.record)))
    retracted = {value: count for value, count in connection.execute(query_retracted.group_by(column))}  # noqa: C416
    stored = connection.execute(select(counts.c[column], func.sum(counts.c.records)).group_by(column))
    return [(value, count, retracted.get(value, 0)) for value, count in stored]
