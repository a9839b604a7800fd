"""Deleting records permanently, together with every other row that repeats their text.

`delete_traces` also runs on the backup copies that migrations made. It therefore uses only the tables that a copy has,
and only the columns that those tables have always had.
"""

import json
import secrets
import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Update, delete, insert, inspect, select, tuple_, update

from backtalk.feedback.privacy import ERASED, ErasureTargets, strings_in
from backtalk.storage.database import batches, glossary, schema
from backtalk.storage.database.keys import note_change, save_value
from backtalk.storage.database.records import STREAMED
from backtalk.storage.database.schema import annotators, campaigns, counts, imports, records, retractions, tasks
from backtalk.text.source_keys import normalise, source_key
from backtalk.text.variables import template

_TEXT_FIELDS = ("source", "translation", "other", "correction", "query", "query_translation")


@dataclass
class Deleted:
    """`rows` counts the affected rows outside of `records`. `campaigns` lost a task, a line or an answer."""

    rows: int = 0
    campaigns: set[str] = field(default_factory=set)


def find_records(connection: Connection, targets: ErasureTargets, condition: ColumnElement[bool] | None) -> None:
    """Add to `targets` the records that meet the condition or, without a condition, that contain the search term."""
    query = select(records.c.number, records.c.id, records.c.data)
    answered = set(connection.scalars(select(annotators.c.id)))
    for number, id, data in connection.execute(
        query if condition is None else query.where(condition), execution_options=STREAMED
    ):
        fields = _parse(data)
        # Search only the values: the field names are not part of anyone's data.
        if condition is not None or fields.get("rater") in targets.raters or targets.has_term(list(fields.values())):
            targets.numbers.add(number)
            targets.ids |= {id} - {None}
            targets.texts |= {fields[name] for name in _TEXT_FIELDS if name in fields}
            if isinstance(correction := fields.get("correction"), str) and correction != fields.get("translation"):
                targets.corrections.add(template(correction))
            if "source" in fields and (id or "").partition("-")[0] not in answered:
                targets.sources.add(fields["source"])
    keys = set(map(source_key, targets.sources))
    everyone = connection.execute(select(records.c.number, records.c.source_key), execution_options=STREAMED)
    others = [number for number, key in (everyone if keys else ()) if key in keys and number not in targets.numbers]
    everyone.close()
    for batch in batches(others):
        kept = connection.scalars(select(records.c.data).where(records.c.number.in_(batch)))
        targets.sources -= {_parse(data).get("source") for data in kept}


def delete_traces(connection: Connection, targets: ErasureTargets) -> Deleted:
    """Delete the records, and delete or blank every other row that holds their data."""
    present = set(inspect(connection).get_table_names(connection.schema_for_object(records)))
    deleted = Deleted()
    if tasks.name in present:
        _erase_campaigns(connection, targets, deleted, has_streams=schema.streams.name in present)
        shown = schema.shown.c
        rows = _rows(connection, shown.id, shown.source, shown.translation)
        deleted.rows += _delete(connection, shown.id, [id for id, *texts in rows if targets.covers(*texts)])
    if schema.terms.name in present:
        terms = [term for term in glossary.list_terms(connection) if targets.has_term([term.source, term.target])]
        glossary.change_terms(connection, terms)
        deleted.rows += len(terms)
    lines = schema.test_lines.c
    rows = _rows(connection, lines.number, lines.source, lines.reference)
    deleted.rows += _delete(connection, lines.number, [number for number, *texts in rows if targets.has_term(texts)])
    for column in (imports.c.name, lines.file):
        for name in connection.scalars(select(column).distinct()).all():
            if _name_contains_data(targets, name):
                deleted.rows += connection.execute(_set(column, ERASED).where(column == name)).rowcount
    _delete_records(connection, targets, present)
    return deleted


def finish_erasure(connection: Connection, targets: ErasureTargets) -> None:
    """Reserve the deleted records' numbers, and forget the parts of the sources that are gone."""
    note_change(connection)
    save_value(connection, "last erasure", secrets.token_hex(16))
    if targets.numbers:
        connection.execute(insert(schema.erased_records), [{"number": number} for number in targets.numbers])
    if keys := set(map(source_key, targets.sources)):
        keys.difference_update(connection.scalars(select(records.c.source_key), execution_options=STREAMED))
        keys.difference_update(map(source_key, connection.scalars(select(schema.test_lines.c.source))))
        _delete(connection, schema.parts.c.key, keys)


def _name_contains_data(targets: ErasureTargets, name: str) -> bool:
    """Return whether the name of a file or an import contains the search term, or the rater's name as a word."""
    words = f" {normalise(name)} "
    raters = targets.raters if targets.numbers else ()
    return targets.has_term(name) or any(f" {normalise(rater)} " in words for rater in raters)


def _delete_records(connection: Connection, targets: ErasureTargets, present: set[str]) -> None:
    removed: Counter[tuple[int, str]] = Counter()
    for batch in batches(targets.numbers):
        query = select(records.c.import_number, records.c.kinds).where(records.c.number.in_(batch))
        removed.update((number, kinds) for number, kinds in connection.execute(query))
    for column in (retractions.c.record, schema.visitor_records.c.record, records.c.number):
        if column.table.name in present:
            _delete(connection, column, targets.numbers)
    for (number, kinds), count in removed.items() if counts.name in present else ():
        this_count = counts.c.import_number == number, counts.c.kinds == kinds
        connection.execute(update(counts).where(*this_count).values(records=counts.c.records - count))
    # A retraction's name consists of its conditions, which may include a rater or an id.
    for name in connection.scalars(select(retractions.c.selection).distinct()).all():
        conditions = list(_parse(name).values())
        if targets.has_term(conditions) or not {*targets.raters, *targets.ids}.isdisjoint(strings_in(conditions)):
            renamed = _set(retractions.c.selection, f"{ERASED} {uuid.uuid4().hex}")
            connection.execute(renamed.where(retractions.c.selection == name))


def _erase_campaigns(connection: Connection, targets: ErasureTargets, deleted: Deleted, has_streams: bool) -> None:
    """Blank the affected annotators and tasks. They are not deleted, since tasks are identified by position."""
    query = select(annotators.c.id, annotators.c.campaign, annotators.c.name, annotators.c.survey)
    campaign_of, erased_annotators = {}, set()
    for id, campaign, name, survey in connection.execute(query).all():
        campaign_of[id], this_annotator = campaign, annotators.c.id == id
        if name in targets.raters or targets.has_term(name):
            erased_annotators.add(id)
            connection.execute(update(annotators).where(this_annotator).values(name=f"{ERASED} {id[:6]}", survey=None))
            connection.execute(delete(schema.links).where(schema.links.c.annotator == id))
            deleted.rows += 1
        elif survey and targets.has_term(list(_parse(survey).values())):
            answers = {name: text for name, text in _parse(survey).items() if not targets.has_term(text)}
            change_survey = _set(annotators.c.survey, json.dumps(answers))
            deleted.rows += connection.execute(change_survey.where(this_annotator)).rowcount
    rows = _rows(connection, tasks.c.annotator, tasks.c.position, tasks.c.item, tasks.c.answer, tasks.c.record)
    changes = {}
    for annotator, position, item, answer, record in rows:
        cleaned = _clean_item(targets, item)
        values: dict[str, Any] = {} if cleaned is None else {"item": json.dumps(cleaned)}
        has_term = targets.has_term(list(_parse(answer or "{}").values()))
        if answer and (annotator in erased_annotators or record in targets.numbers or has_term):
            values |= dict.fromkeys(("answer", "seconds", "agrees", "record"))
        if values:
            changes[annotator, position] = values
    for place, values in changes.items():
        connection.execute(update(tasks).where(tuple_(tasks.c.annotator, tasks.c.position) == place).values(values))
        deleted.campaigns.add(campaign_of[place[0]])
    deleted.rows += len(changes)
    lines = schema.streams.c
    for campaign, position, item in list(_rows(connection, *lines)) if has_streams else ():
        if (cleaned := _clean_item(targets, item)) is not None:
            change = delete(schema.streams) if cleaned["source"] == ERASED else _set(lines.item, json.dumps(cleaned))
            this_line = lines.campaign == campaign, lines.position == position
            deleted.rows += connection.execute(change.where(*this_line)).rowcount
            deleted.campaigns.add(campaign)
    for name, plan in list(_rows(connection, campaigns.c.name, campaigns.c.plan)):
        if targets.has_term((fields := _parse(plan)).get("instructions")):
            blanked = _set(campaigns.c.plan, json.dumps(fields | {"instructions": None}))
            deleted.rows += connection.execute(blanked.where(campaigns.c.name == name)).rowcount


def _clean_item(targets: ErasureTargets, data: str) -> dict[str, Any] | None:
    """Return a task's item with the data removed, or None if the item does not contain the data."""
    item = _parse(data)
    context = {name: item.pop(name, []) for name in ("before", "after")}
    shown = [value for name, value in item.items() if name not in ("mode", "question")]
    if item.get("source") in targets.sources or targets.has_term(shown):
        blanked = {name: ERASED for name in ("source", "translation", "other") if name in item}
        return blanked | {"mode": item.get("mode")}
    kept = {name: [source for source in sources if not targets.covers(source)] for name, sources in context.items()}
    return None if kept == context else item | kept


def _parse(data: str) -> dict[str, Any]:
    """Return a stored JSON object. Anything else is returned as one value, so that it can still be searched."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = data
    return value if isinstance(value, dict) else {"": value}


def _rows(connection: Connection, *columns: Column[Any]) -> Iterator[Any]:
    yield from connection.execute(select(*columns), execution_options=STREAMED)


def _set(column: Column[Any], value: str) -> Update:
    return update(column.table).values({column: value})


def _delete(connection: Connection, column: Column[Any], keys: Collection[Any]) -> int:
    return sum(connection.execute(delete(column.table).where(column.in_(batch))).rowcount for batch in batches(keys))
