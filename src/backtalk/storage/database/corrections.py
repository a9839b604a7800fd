"""The corrections that are served at once: trusted, simulated and approved ones that are not retracted."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from backtalk.storage.database import batches
from backtalk.storage.database.keys import load_value, save_value
from backtalk.storage.database.records import HANDLE, STREAMED
from backtalk.storage.database.schema import counts, records, retractions, visitor_records
from backtalk.storage.database.visitors import all_statuses, has_status

# The server runs these for every request, so they are built once.
_STORED_KINDS = select(counts.c.kinds).where(counts.c.records > 0).distinct()
_NEWEST = select(func.max(records.c.number))


class Correction(NamedTuple):
    """`handle` is the record's id, or its fingerprint if it has none."""

    number: int
    handle: str
    source: str
    text: str


class LogState(NamedTuple):
    """`changes` differs after every retraction, decision or erasure. `newest` is the highest record number."""

    changes: str | None
    newest: int


def has_corrections(connection: Connection) -> bool:
    return has_kind(connection, "correction")


def has_kind(connection: Connection, *kinds: str) -> bool:
    """Whether any record has one of the kinds. Retracted records count."""
    return any(kind in stored for stored in connection.scalars(_STORED_KINDS).all() for kind in kinds)


def log_state(connection: Connection) -> LogState:
    return LogState(load_value(connection, "last change"), connection.scalar(_NEWEST) or 0)


def fingerprint_at(connection: Connection, number: int) -> str | None:
    fingerprint: str | None = connection.scalar(select(records.c.fingerprint).where(records.c.number == number))
    return fingerprint


def corrections_between(connection: Connection, after: int, last: int) -> Iterator[Correction]:
    """Yield the corrections in a range of record numbers, without visitors' unapproved ones but with retracted ones."""
    return _corrections(connection, records.c.number > after, records.c.number <= last)


def find_corrections(connection: Connection, numbers: Collection[int]) -> Iterator[Correction]:
    for batch in batches(sorted(numbers)):
        yield from _corrections(connection, records.c.number.in_(batch))


def approved_numbers(connection: Connection) -> set[int]:
    return {number for number, _ in all_statuses(connection, "approved")}


def withdrawn_numbers(connection: Connection) -> set[int]:
    """Return the numbers of the records that are retracted or rejected."""
    rejected = select(visitor_records.c.record).where(visitor_records.c.status == "rejected")
    return {*connection.scalars(select(retractions.c.record)), *connection.scalars(rejected)}


def _corrections(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[Correction]:
    usable = records.c.kinds.contains("correction"), ~has_status("pending", "rejected")
    query = select(records.c.number, HANDLE, records.c.data).where(*usable, *conditions).order_by(records.c.number)
    for number, handle, data in connection.execute(query, execution_options=STREAMED):
        # Validating the whole record would take several times as long. `audit` and `learn` name a damaged one.
        with suppress(ValueError, KeyError):
            if (fields := json.loads(data))["correction"].strip():
                yield Correction(number, handle, fields["source"], fields["correction"])


def load_trust(connection: Connection, version: int) -> float:
    """Return how far a version trusts near matches, in log-odds. The default is 0, and minus infinity is not at all."""
    return chosen_trust(connection, version) or 0.0


def chosen_trust(connection: Connection, version: int) -> float | None:
    """Return the trust that a verdict chose for the version, if one did."""
    trust: float | None = json.loads(load_value(connection, "trust in near matches") or "{}").get(str(version))
    return trust


def save_trust(connection: Connection, version: int, trust: float) -> None:
    stored = json.loads(load_value(connection, "trust in near matches") or "{}")
    save_value(connection, "trust in near matches", json.dumps(stored | {str(version): trust}))
