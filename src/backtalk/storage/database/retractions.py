"""Retracting feedback, which keeps it out of use without deleting it, and restoring it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, delete, false, func, insert, literal, select

from backtalk.errors import InputError
from backtalk.feedback.record import VISITOR_PREFIX, is_storable, parse_time
from backtalk.results import RetractResult
from backtalk.storage.database.keys import note_change
from backtalk.storage.database.records import IS_RETRACTED, has_handle
from backtalk.storage.database.schema import records, retractions
from backtalk.storage.database.visitors import IS_VISITORS

_SUPERSEDED = "superseded"


@dataclass(frozen=True)
class Selection:
    """A selection of the records that meet all of the given conditions."""

    import_number: int | None = None
    id: str | None = None
    rater: str | None = None
    since: str | None = None
    stored_rater: str | None = None
    """The rater's name as `blank_contacts` stores it."""

    def _values(self) -> dict[str, object]:
        try:
            moment = None if self.since is None else parse_time(self.since).timestamp()
        except ValueError as error:
            raise InputError(f"--since {error}.") from None
        values = {"import_number": self.import_number, "id": self.id, "rater": self.rater, "moment": moment}
        if all(value is None for value in values.values()):
            raise InputError("Say which feedback: give --import, --id, --rater or --since.")
        return {name: value for name, value in values.items() if value is not None}

    @property
    def name(self) -> str:
        return json.dumps(self._values() | ({"rater": self.stored_rater} if self.stored_rater else {}))

    @property
    def condition(self) -> ColumnElement[bool]:
        conditions: dict[str, Callable[[Any], ColumnElement[bool]]] = {
            "import_number": lambda number: records.c.import_number == number if abs(number) < 2**31 else false(),
            "id": has_handle,
            "rater": lambda name: records.c.rater.in_(rater_names(name, self.stored_rater or name)),
            "moment": lambda moment: records.c.moment >= moment,
        }
        return and_(*(conditions[name](value) for name, value in self._values().items()))


def rater_names(*names: str) -> list[str]:
    """Return each name both as it is and with the prefix that is stored for a visitor."""
    return sorted({prefix + name for name in names if is_storable(name) for prefix in ("", VISITOR_PREFIX)})


def _count(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    return connection.scalar(select(func.count()).select_from(records).where(*conditions)) or 0


def _require_match(connection: Connection, selection: Selection) -> None:
    if not _count(connection, selection.condition):
        raise InputError("No record matches. `backtalk status` lists the imports, `backtalk export` the records.")


def retract(connection: Connection, selection: Selection) -> RetractResult:
    _require_match(connection, selection)
    note_change(connection)
    changed = _count(connection, selection.condition, ~IS_RETRACTED)
    connection.execute(delete(retractions).where(retractions.c.selection == selection.name))
    matching = select(records.c.number, literal(selection.name)).where(selection.condition)
    connection.execute(insert(retractions).from_select(["record", "selection"], matching))
    return RetractResult(changed)


def supersede(connection: Connection, old: int, new: int) -> None:
    """Retract a record permanently, because a newer record replaces it. The new record inherits its retractions."""
    if "correction" in (connection.scalar(select(records.c.kinds).where(records.c.number == old)) or ""):
        note_change(connection)
    inherited = select(literal(new), retractions.c.selection).where(retractions.c.record == old)
    connection.execute(insert(retractions).from_select(["record", "selection"], inherited))
    connection.execute(insert(retractions).values(record=old, selection=_SUPERSEDED))


def restore(connection: Connection, selection: Selection) -> RetractResult:
    """Undo the retraction that had the same selection. If there was none, restore every selected record.

    Undoing the retraction of an import therefore does not restore a rater who was retracted separately.
    """
    _require_match(connection, selection)
    note_change(connection)
    before = _count(connection, selection.condition, IS_RETRACTED)
    if not connection.execute(delete(retractions).where(retractions.c.selection == selection.name)).rowcount:
        matching = select(records.c.number).where(selection.condition)
        connection.execute(
            delete(retractions).where(retractions.c.record.in_(matching), retractions.c.selection != _SUPERSEDED)
        )
    named = select(records.c.id, IS_VISITORS.label("by_visitor")).where(records.c.id.is_not(None), ~IS_RETRACTED)
    holders = named.subquery().c
    twice = select(holders.id).group_by(holders.id, holders.by_visitor)
    if (clash := connection.scalar(twice.having(func.count() > 1).limit(1))) is not None:
        raise InputError(
            f"Nothing was restored: the id {clash!r} was imported again with other content. "
            "Retract that newer import first."
        )
    after = _count(connection, selection.condition, IS_RETRACTED)
    return RetractResult(before - after, after)
