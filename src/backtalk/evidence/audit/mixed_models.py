"""Mixed-effects models of the feedback: those that every audit fits, and the data table for a user's formula.

See Kreutzer (2020): eq. 73 to 76, eq. 84 and §6.3.2.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtalk.errors import InputError
from backtalk.evidence.audit import log
from backtalk.evidence.audit.agreement import as_choices
from backtalk.evidence.audit.answers import UNNAMED, Answers, pair, unpair
from backtalk.evidence.audit.coefficients import Ints, codes, totals
from backtalk.evidence.audit.log import FeedbackLog, normalise_text
from backtalk.evidence.effects.design import Cell
from backtalk.evidence.effects.fitting import fit_model
from backtalk.evidence.effects.formula import parse_formula
from backtalk.feedback.record import Kind, Record
from backtalk.formats.tables.measurements import parse_column
from backtalk.results.effects import MixedModel

# Larger data is subsampled, so that fitting a model takes only seconds.
_MAX_ROWS, _MAX_DENSE_LEVELS, _MAX_SYSTEMS = 20_000, 500, 30
_MIN_ROWS = 20
_RESPONSES: dict[Kind, str] = {"rating": "rating", "marking": "marked", "correction": "edited"}

Table = dict[str, NDArray[Any]]
"""Columns by name. The first column is the numeric response, and the others hold codes."""


def fit_standard_models(log: FeedbackLog) -> dict[str, MixedModel]:
    """Fit each standard model for which there is enough feedback, and return the models by title."""
    models = {}
    for title, table, fixed, groups in _standard_models(log):
        if model := _fit(log, table, fixed, groups):
            models[title] = model
    return models


def _standard_models(log: FeedbackLog) -> Iterator[tuple[str, Table, str, list[str]]]:
    for kind, response in _RESPONSES.items():
        if answers := log.answers.get(kind):
            table = {response: answers.value, "item": answers.item} | _columns(log, answers.row, "rater", "system")
            if 1 < len(np.unique(table["system"])) <= _MAX_SYSTEMS:
                table |= _columns(log, answers.row, "source")
            yield f"{kind}s", table, "system", ["item", "source", "rater"]
    if found := _between_systems(log):
        yield *found, "mode", ["source", "rater"]
    for measure in ("seconds", "ksmr"):
        rows = np.flatnonzero(~np.isnan(log.measured[measure]))
        if len(rows):
            lengths = np.array([len(source) for source in log.sources.distinct])[log.coded["source"][rows]]
            table = {measure: log.measured[measure][rows], "length": (lengths > np.median(lengths)).astype(np.int64)}
            table |= _columns(log, rows, "mode", "rater", "document")
            yield "time" if measure == "seconds" else "effort", table, "mode", ["rater", "document", "length"]


def _columns(log: FeedbackLog, rows: Ints, *names: str) -> Table:
    return {name: log.coded[name][rows] for name in names}


def _between_systems(log: FeedbackLog) -> tuple[str, Table] | None:
    """Return a title and the table of choices, direct or implied by ratings, between the most compared systems."""
    system_of = np.full(len(log.items), UNNAMED)
    modes: dict[str, Answers] = {}
    if ratings := log.answers.get("rating"):
        system_of[ratings.item] = log.coded["system"][ratings.row]
        modes["rating"] = as_choices(log, ratings.where(system_of[ratings.item] != UNNAMED))
    if choices := log.answers.get("preference"):
        modes["preference"] = choices
    parts = []
    for mode, answers in modes.items():
        if mode == "rating":
            first, second, won = *(system_of[item] for item in unpair(answers.item)), answers.value
        else:
            first, second, won = *_columns(log, answers.row, "system", "other_system").values(), log.as_shown(answers)
        known = (first != UNNAMED) & (second != UNNAMED) & (first != second)
        systems = pair(np.minimum(first, second), np.maximum(first, second))
        columns = [np.where(first < second, won, -won), systems, answers.row, np.full(len(won), log.labels(mode))]
        parts.append([column[known] for column in columns])
    if not sum(len(part[0]) for part in parts):
        return None
    won, systems, rows, mode_of = map(np.concatenate, zip(*parts, strict=True))
    distinct, counts = np.unique(systems, return_counts=True)
    chosen = systems == distinct[counts.argmax()]
    title = "preference for {} over {}".format(*map(log.labels.__getitem__, unpair(int(distinct[counts.argmax()]))))
    return title, {"preference": won[chosen], "mode": mode_of[chosen]} | _columns(log, rows[chosen], "source", "rater")


def _fit(log: FeedbackLog, table: Table, fixed: str, groups: list[str]) -> MixedModel | None:
    response, whole = next(iter(table)), len(next(iter(table.values())))
    table = _sample(table, [group for group in groups if group in table])
    rows = len(table[response])
    levels = {name: len(np.unique(column)) for name, column in table.items()}
    if "source" in levels and levels["source"] == levels.get("item"):
        del levels["source"]
    effect = fixed if 1 < levels[fixed] <= _MAX_SYSTEMS else "1"
    slope = response == "preference" and effect != "1" and 2 * levels["source"] < rows
    terms = [
        f"(1 + {effect} | {group})" if slope and group == "source" else f"(1 | {group})"
        for group in groups
        if 1 < levels.get(group, 0) <= rows - _MIN_ROWS / 2
    ]
    if rows < _MIN_ROWS or not terms:
        return None
    formula = parse_formula(f"{response} ~ {' + '.join([effect, *terms])}")
    cells: dict[str, list[Cell]] = {name: _labels(log, name, table[name]) for name in formula.columns[1:]}
    try:
        model = fit_model(formula, cells | {response: table[response].tolist()})
    except InputError:
        return None
    if rows < whole:
        model = replace(model, notes=[f"Fitted to a sample of {rows:,} of {whole:,} judgements.", *model.notes])
    return model


def _sample(table: Table, groups: list[str]) -> Table:
    """Keep the most frequent levels of each smaller group, then random whole levels of the largest group."""
    rng = np.random.default_rng(0)
    *smaller, largest = sorted(groups, key=lambda group: len(np.unique(table[group])))

    def keep(table: Mapping[str, NDArray[Any]], group: str, levels: int | None) -> Table:
        level = codes(table[group])
        count = totals(level)
        if levels is None:
            order = rng.permutation(len(count))
            chosen = order[count[order].cumsum() - count[order] < _MAX_ROWS]
        else:
            chosen = np.lexsort((rng.random(len(count)), -count))[:levels]
        return {name: column[np.isin(level, chosen)] for name, column in table.items()}

    for group in sorted(smaller, reverse=True):
        kept = keep(table, group, _MAX_DENSE_LEVELS)
        if group == "rater" and len(kept[group]) < _MAX_ROWS / 4:
            # Dropping the infrequent raters would leave too few rows, so they are merged into one level.
            kept = table | {group: np.where(np.isin(table[group], kept[group]), table[group], UNNAMED)}
        table = kept
    return keep(table, largest, None)


def _labels(log: FeedbackLog, name: str, column: Ints) -> list[Cell]:
    def label(code: int) -> str:
        if name == "length":
            return ("short", "long")[code]
        if code == UNNAMED:
            return "(others)"
        if name == "item":
            return " → ".join(log.texts(code))
        return {"rater": log.raters, "source": log.sources}.get(name, log.labels)[code]

    return list(map(label, column.tolist()))


_FIELDS = ("rater", "system", "other_system", "document", "origin", "seconds", "keystrokes", "clicks")


def _rate(record: Record) -> float | None:
    kind = next((kind for kind in record.kinds if kind in ("marking", "correction")), None)
    return kind and log.correction_rate(log.wrong_words(record, kind))


_DERIVED: dict[str, Callable[[Record], Cell]] = {
    "rating": lambda record: record.unit_rating,
    "preference": log.preference,
    "rate": _rate,
    "recall": log.recall,
    "ksmr": log.ksmr,
    "mode": lambda record: "+".join(record.kinds),
    "length": lambda record: None if record.translation is None else len(record.translation),
    "source": lambda record: normalise_text(record.source),
    "item": lambda record: normalise_text(f"{record.source} → {record.translation or ''}"),
}


def tabulate(
    records: Iterable[tuple[int, Record]], names: Sequence[str], labels: Collection[str]
) -> dict[str, list[Cell]]:
    """Return the named columns of the records. A name that is not built in is looked up in each record's `extra`."""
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
    return table | {name: parse_column(name, cells, name in labels) for name, cells in extras.items()}
