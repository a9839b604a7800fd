"""The queries of `review`: the recent traffic, the newest feedback, and the lines that reviewers have dealt with."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, or_, select

from backtalk.feedback.record import Record
from backtalk.feedback.visitors import UNDECIDED, Status
from backtalk.storage.database.records import HANDLE, IS_RETRACTED, STREAMED, load_record
from backtalk.storage.database.schema import records, shown, visitor_records
from backtalk.storage.database.visitors import has_status

ANSWER_PREFIX = "review-"
"""The ids of the records that the review page stores begin with this."""

MAX_SHOWN = 100_000
_MAX_RECORDS, _MAX_PER_VISITOR = 10_000, 500
_IS_CORRECTION = records.c.kinds.contains("correction") & ~has_status("pending", "rejected")


class Shown(NamedTuple):
    key: str
    source: str
    translation: str
    version: int
    log_prob: float | None
    warnings: str


class Feedback(NamedTuple):
    """`key` is the source's key. `status` is None unless the record is anonymous, and `visitor` unless known."""

    number: int
    handle: str
    key: str
    visitor: str | None
    status: Status | None
    record: Record


def recent_traffic(connection: Connection) -> Iterator[Shown]:
    """Yield the latest shown translations, newest first."""
    query = select(shown.c.source_key, *(shown.c[name] for name in Shown._fields[1:]))
    newest = query.order_by(shown.c.moment.desc()).limit(MAX_SHOWN)
    return map(Shown._make, connection.execute(newest, execution_options=STREAMED))


def waiting_feedback(connection: Connection) -> list[Feedback]:
    return _newest(connection, visitor_records.c.status.in_(UNDECIDED))


def ratings_and_marks(connection: Connection) -> list[Feedback]:
    kinds = or_(records.c.kinds.contains("rating"), records.c.kinds.contains("marking"))
    return _newest(connection, kinds & ~has_status("rejected"))


def _newest(connection: Connection, condition: ColumnElement[bool]) -> list[Feedback]:
    """Return the newest records first. Each visitor has a limit, so that a flood does not push the others out."""
    number, (visitor, status) = records.c.number, (visitor_records.c.visitor, visitor_records.c.status)
    rank = func.row_number().over(partition_by=visitor, order_by=number.desc()).label("rank")
    ranked = select(number, visitor, status, rank).outerjoin(visitor_records).where(condition, ~IS_RETRACTED).subquery()
    within_limit = or_(ranked.c.visitor.is_(None), ranked.c.rank <= _MAX_PER_VISITOR)
    kept = select(ranked).where(within_limit).order_by(ranked.c.number.desc()).limit(_MAX_RECORDS).subquery()
    query = select(number, HANDLE, records.c.source_key, kept.c.visitor, kept.c.status, records.c.data)
    rows = connection.execute(query.join(kept, kept.c.number == number).order_by(number.desc())).all()
    return [Feedback._make((*row[:5], record)) for row in rows if (record := load_record(connection, row[0], row[5]))]


def last_dealt_with(connection: Connection) -> dict[str, int]:
    """Return for each source's key the newest record that is served, was decided on, or is a reviewer's answer."""
    is_answer = records.c.id.startswith(ANSWER_PREFIX) & ~has_status("exempt", *UNDECIDED)
    dealt_with = or_(_IS_CORRECTION, has_status("approved", "rejected"), is_answer)
    query = select(records.c.source_key, func.max(records.c.number)).where(dealt_with, ~IS_RETRACTED)
    return dict(connection.execute(query.group_by(records.c.source_key)).all())


def corrected_sources(connection: Connection, limit: int) -> list[str]:
    """Return the sources of the newest corrections that are served."""
    query = select(records.c.number, records.c.data).where(_IS_CORRECTION, ~IS_RETRACTED)
    rows = connection.execute(query.order_by(records.c.number.desc()).limit(limit)).all()
    return [record.source for row in rows if (record := load_record(connection, *row))]
