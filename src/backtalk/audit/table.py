"""The feedback as a table, for a model that the user writes."""

from collections.abc import Callable, Collection, Iterable, Sequence

from backtalk.audit import measures
from backtalk.audit.log import plain
from backtalk.effects.design import Cell
from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.columns import type_cells

_FIELDS = ("rater", "system", "other_system", "document", "origin", "seconds", "keystrokes", "clicks")


def _rate(record: Record) -> float | None:
    kind = next((kind for kind in record.kinds if kind in ("marking", "correction")), None)
    return kind and measures.correction_rate(measures.wrong_words(record, kind))


_DERIVED: dict[str, Callable[[Record], Cell]] = {
    "rating": lambda record: record.unit_rating,
    "preference": measures.preference,
    "rate": _rate,
    "recall": measures.recall,
    "ksmr": measures.ksmr,
    "mode": lambda record: "+".join(record.kinds),
    "length": lambda record: None if record.translation is None else len(record.translation),
    "source": lambda record: plain(record.source),
    "item": lambda record: plain(f"{record.source} → {record.translation or ''}"),
}


def tabulate(
    records: Iterable[tuple[int, Record]], names: Sequence[str], labels: Collection[str]
) -> dict[str, list[Cell]]:
    """Return the named columns. Any other name than the record's own is looked up in its `extra`."""
    table: dict[str, list[Cell]] = {name: [] for name in names if name in (*_FIELDS, *_DERIVED)}
    extras: dict[str, list[tuple[str, str]]] = {name: [] for name in names if name not in table}
    seen: dict[str, object] = {}
    for number, record in records:
        seen |= (extra := record.extra or {})
        for name, column in table.items():
            column.append(_DERIVED[name](record) if name in _DERIVED else getattr(record, name))
        for name, cells in extras.items():
            cells.append((f"Record {number}", "" if extra.get(name) is None else str(extra[name]).strip()))
    if missing := [name for name in extras if name not in seen]:
        known = ", ".join([*_DERIVED, *_FIELDS, *list(seen)[:20]])
        raise InputError(f"The feedback has no column `{missing[0]}`. Choose from {known}.")
    return table | {name: type_cells(name, cells, name in labels) for name, cells in extras.items()}
