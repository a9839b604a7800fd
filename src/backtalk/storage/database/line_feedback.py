"""The ratings, markings and choices on single lines, which decide their retries."""

import json
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection, or_, select

from backtalk.feedback.record import Record
from backtalk.feedback.visitors import visitor_key
from backtalk.settings import RetrySetting
from backtalk.storage.database import Database, batches
from backtalk.storage.database.corrections import LogState, log_state
from backtalk.storage.database.records import IS_RETRACTED, StoredRecord, find_records
from backtalk.storage.database.schema import records
from backtalk.storage.database.visitors import IS_VISITORS
from backtalk.text.source_keys import source_key

_MAX_PER_LINE, _MAX_PER_TRANSLATION, _MAX_PER_VISITOR = 300, 30, 5
_MAX_CACHED_LINES, _RECENT_RECORDS = 20_000, 10_000
_UNKNOWN = LogState("unknown", 0)
_IS_JUDGEMENT = or_(*(records.c.kinds.contains(kind) for kind in ("rating", "marking", "preference")))


def counts_for_retry(record: Record, setting: RetrySetting) -> bool:
    """A visitor's record counts only with the setting `all`, and only if it has no text that awaits approval."""
    if record.origin == "anonymous":
        return setting == "all" and record.moderation in ("exempt", "approved")
    return setting != "off"


def latest_trusted_judgements(connection: Connection, after: int, count: int) -> list[Record]:
    """Return the latest ratings, markings and choices that follow a record and are not visitors', oldest first."""
    found = find_records(connection, records.c.number > after, _IS_JUDGEMENT, ~IS_RETRACTED, ~IS_VISITORS, latest=count)
    return [each.record for each in reversed(found) if each.record.origin != "anonymous"]


@dataclass
class _Line:
    """The records that count for one source, oldest first. A visitor has one vote on each translation."""

    records: list[StoredRecord] = field(default_factory=list)
    votes: list[tuple[str | None, object]] = field(default_factory=list)

    def add(self, stored: StoredRecord) -> None:
        record = stored.record
        visitor = (visitor_key(record) or "") if record.origin == "anonymous" else None
        subject = record.translation, record.other, record.kinds
        if visitor is not None and (visitor, subject) in self.votes:
            self._drop(self.votes.index((visitor, subject)))
        self.records.append(stored)
        self.votes.append((visitor, subject))
        if visitor is not None:
            self._limit([at for at, vote in enumerate(self.votes) if vote[0] == visitor], _MAX_PER_VISITOR)
        # A translation's first record stays, because its marks may have led to the best translation.
        self._limit([at for at, vote in enumerate(self.votes) if vote[1] == subject][1:], _MAX_PER_TRANSLATION)
        self._limit(range(len(self.votes)), _MAX_PER_LINE)

    def _limit(self, places: Collection[int], limit: int) -> None:
        if len(places) > limit:
            self._drop(min(places))

    def _drop(self, at: int) -> None:
        del self.records[at], self.votes[at]


class LineFeedback:
    """Every lookup first catches up with the database, so a change by any process holds at once.

    A line's records are read once, so the time of a lookup does not grow with their number.
    """

    def __init__(self, database: Database, setting: RetrySetting):
        self._database, self._setting, self._lock = database, setting, threading.Lock()
        self._counted = [_IS_JUDGEMENT, ~IS_RETRACTED, *([] if setting == "all" else [~IS_VISITORS])]
        self._state, self._lines = _UNKNOWN, dict[str, dict[str, _Line]]()
        # The numbers of the latest records on each translation of a line, and the lines that have several.
        self._recent: dict[tuple[str, str], dict[str, int]] = {}
        self._compared: set[tuple[str, str]] = set()

    def of(self, sources: Collection[str]) -> dict[str, list[StoredRecord]]:
        """Return the records of each source that has any, oldest first."""
        with self._lock, self._database.reading() as connection:
            self._catch_up(connection)
            return self._lookup(connection, {source: source_key(source) for source in sources})

    def compared_lines(self, known: LogState | None) -> tuple[LogState, dict[str, list[StoredRecord]] | None]:
        """Like `of`, for the sources with several translations by the project's versions in the latest records.

        Return the log's state too. If that is the `known` state, return None in place of the records.
        Call `of` first, since this does not ask the database whether that state has changed.
        """
        if known is not None and known == self._state:
            return known, None
        with self._lock, self._database.reading() as connection:
            self._catch_up(connection)
            oldest = self._state.newest - _RECENT_RECORDS
            lines = (each for each in self._compared if sorted(self._recent[each].values())[-2] > oldest)
            return self._state, self._lookup(connection, dict(lines))

    def _lookup(self, connection: Connection, keys: dict[str, str]) -> dict[str, list[StoredRecord]]:
        self._read(connection, set(keys.values()) - self._lines.keys(), after=0)
        lines = {source: self._lines[key].get(source) for source, key in keys.items()}
        return {source: list(line.records) for source, line in lines.items() if line}

    def _catch_up(self, connection: Connection) -> None:
        state, known = log_state(connection), self._state
        # If reading fails midway, the next lookup starts afresh.
        self._state = _UNKNOWN
        is_full = max(len(self._lines), len(self._recent)) > _MAX_CACHED_LINES
        if state.changes != known.changes or state.newest < known.newest or is_full:
            self._lines, self._recent, self._compared, known = {}, {}, set(), _UNKNOWN
        if state.newest > known.newest:
            self._note_recent(connection, max(known.newest, state.newest - _RECENT_RECORDS))
            new = select(records.c.source_key).where(records.c.number > known.newest).distinct()
            keys = self._lines.keys() & set(connection.scalars(new)) if self._lines else ()
            self._read(connection, keys, after=known.newest)
        self._state = state

    def _note_recent(self, connection: Connection, after: int) -> None:
        query = select(records.c.number, records.c.source_key, records.c.data).order_by(records.c.number)
        by_a_version = records.c.data.contains('"version ')
        for number, key, data in connection.execute(
            query.where(records.c.number > after, by_a_version, *self._counted)
        ):
            # Validating the whole record would take several times as long.
            with suppress(ValueError, KeyError, TypeError):
                fields = json.loads(data)
                latest = self._recent.setdefault(line := (fields["source"], key), {})
                latest[fields["translation"]] = number
                if len(latest) > 1:
                    self._compared.add(line)

    def _read(self, connection: Connection, keys: Collection[str], after: int) -> None:
        for batch in batches(sorted(keys)):
            lines = {key: self._lines.pop(key, {}) for key in batch}
            wanted = records.c.source_key.in_(batch), records.c.number > after
            for stored in find_records(connection, *wanted, *self._counted):
                if counts_for_retry(record := stored.record, self._setting):
                    lines.get(source_key(record.source), {}).setdefault(record.source, _Line()).add(stored)
            self._lines |= lines
