"""Totals of the ratings, by day and by the system that was rated."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection, select

from backtalk.storage.database.keys import load_value
from backtalk.storage.database.records import IS_RETRACTED, STREAMED
from backtalk.storage.database.schema import records

_THUMBS = [0, 1]


@dataclass(slots=True)
class RatingSums:
    """Sums over ratings, each mapped from its scale to 1..5 stars. `thumbs` of them are thumbs, `up` of those up."""

    count: int = 0
    stars: float = 0.0
    squares: float = 0.0
    thumbs: int = 0
    up: int = 0
    simulated: int = 0

    def __add__(self, other: "RatingSums") -> "RatingSums":
        return RatingSums(
            self.count + other.count,
            self.stars + other.stars,
            self.squares + other.squares,
            self.thumbs + other.thumbs,
            self.up + other.up,
            self.simulated + other.simulated,
        )


DayAndSystem = tuple[int, str | None]
"""A day, counted from 1970 in UTC, and a record's `system`."""


class RatingTotals:
    """Keeps the totals, and reads only new records, unless records have been retracted, moderated or erased."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sums: dict[DayAndSystem, RatingSums] = defaultdict(RatingSums)
        self._newest = 0
        self._changes: str | None = None

    def read(self, connection: Connection) -> dict[DayAndSystem, RatingSums]:
        """Return the totals of the ratings that are neither retracted nor rejected."""
        with self._lock:
            if (changes := load_value(connection, "last change")) != self._changes:
                self._sums.clear()
                self._newest, self._changes = 0, changes
            new = records.c.number > self._newest, records.c.kinds.contains("rating"), ~IS_RETRACTED
            query = select(records.c.number, records.c.moment, records.c.data).where(*new).order_by(records.c.number)
            for self._newest, moment, data in connection.execute(query, execution_options=STREAMED):
                # Validating each record would take five times as long. `audit` names those that are not valid.
                with suppress(ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
                    self._add(int(moment // 86_400), data)
            return {key: RatingSums() + sums for key, sums in self._sums.items()}

    def _add(self, day: int, data: str) -> None:
        fields = json.loads(data)
        rating, (low, high) = fields["rating"], fields["scale"]
        stars = 1 + 4 * (rating - low) / (high - low)
        if fields.get("moderation") == "rejected" or not 1 <= stars <= 5:
            return
        sums, is_thumb = self._sums[day, fields.get("system")], [low, high] == _THUMBS and rating in _THUMBS
        sums.count += 1
        sums.stars += stars
        sums.squares += stars * stars
        sums.thumbs += is_thumb
        sums.up += is_thumb and rating == 1
        sums.simulated += fields.get("origin") == "simulated"
