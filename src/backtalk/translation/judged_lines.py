"""The translations that trusted people have marked or rated well, found by a similar source."""

import threading
from collections.abc import Callable, Iterable

import numpy as np

from backtalk.feedback.faults import GOOD, finds_fault
from backtalk.feedback.record import Record, marked_errors
from backtalk.storage.database import Database
from backtalk.storage.database.corrections import LogState, log_state
from backtalk.storage.database.line_feedback import latest_trusted_judgements
from backtalk.translation.similarity import SimilarityIndex, hash_terms

_MOST_RECORDS, _MAX_LENGTH = 10_000, 500
_MIN_SIMILARITY = 0.3


class JudgedLines:
    """Nothing is read before the first lookup, and every lookup first catches up with the database.

    Visitors' feedback is left out: its sources are a stranger's text, which would reach other people's prompts.
    `hides` takes a source, and says whether the feedback on it must be ignored, as for a verdict.
    """

    def __init__(self, database: Database, hides: Callable[[str], bool]):
        self._database, self._hides, self._lock = database, hides, threading.Lock()
        self._forget()

    def marked(self, sentence: str, count: int) -> list[Record]:
        """Return the latest marking of an error in each of the most similar lines."""
        return self._similar(sentence, count, "marked")

    def liked(self, sentence: str, count: int) -> list[Record]:
        """Return good ratings of the most similar lines, if no later record has found fault with the translation."""
        return self._similar(sentence, count, "liked")

    def _similar(self, sentence: str, count: int, kind: str) -> list[Record]:
        with self._lock:
            self._catch_up()
            records, usable = self._records[kind], np.zeros(len(self._rows), dtype=bool)
            usable[list(records)] = True
            found = self._index.search(sentence, count, usable) if records else []
            return [records[row] for row, similarity in found if similarity >= _MIN_SIMILARITY]

    def _forget(self) -> None:
        self._state, self._index, self._rows = LogState("unknown", 0), SimilarityIndex(), dict[str, int]()
        self._records: dict[str, dict[int, Record]] = {"marked": {}, "liked": {}}

    def _catch_up(self) -> None:
        with self._database.reading() as connection:
            if (state := log_state(connection)) == self._state:
                return
            is_full = len(self._rows) > 2 * _MOST_RECORDS
            if state.changes != self._state.changes or state.newest < self._state.newest or is_full:
                self._forget()
            self._add(latest_trusted_judgements(connection, self._state.newest, _MOST_RECORDS))
        self._state = state

    def _add(self, records: Iterable[Record]) -> None:
        known, (marked, liked) = len(self._rows), self._records.values()
        for record in records:
            text = record.translation or ""
            if not text.strip() or max(len(record.source), len(text)) > _MAX_LENGTH or self._hides(record.source):
                continue
            row = self._rows.setdefault(record.source, len(self._rows))
            if any(start < end for start, end in marked_errors(record)):
                marked[row] = record
            if row in liked and (record.correction or finds_fault(record, liked[row].translation or "")):
                del liked[row]
            is_good = (record.unit_rating or 0) >= GOOD or record.errors == ()
            if is_good and not (record.correction or finds_fault(record, text)):
                liked[row] = record
        self._index.add([hash_terms(source) for source in list(self._rows)[known:]])
