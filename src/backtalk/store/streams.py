"""Live campaigns: the lines that a learner goes through, and the tasks that it adds as it goes."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, func, insert, select

from backtalk.feedback.record import Record
from backtalk.feedback.tasks import Item
from backtalk.store.records import IS_RETRACTED, find_records
from backtalk.store.schema import annotators, records, streams, tasks

Place = tuple[str, int]
"""An annotator's id, and a task's position."""


def add_stream(connection: Connection, campaign: str, items: Sequence[Item]) -> None:
    rows = [{"position": at, "item": item.model_dump_json(exclude_defaults=True)} for at, item in enumerate(items)]
    connection.execute(insert(streams).values(campaign=campaign), rows)


def load_stream(connection: Connection, campaign: str) -> list[Item]:
    query = select(streams.c.item).where(streams.c.campaign == campaign).order_by(streams.c.position)
    return [Item.model_validate_json(item) for item in connection.scalars(query)]


def count_tasks(connection: Connection, campaign: str) -> dict[str, tuple[int, int]]:
    """Return how many tasks each annotator has, and how many of them are open, by their id."""
    counts = func.count(tasks.c.position), func.count(tasks.c.answer)
    query = select(annotators.c.id, *counts).outerjoin(tasks).where(annotators.c.campaign == campaign)
    rows = connection.execute(query.group_by(annotators.c.id, annotators.c.name).order_by(annotators.c.name))
    return {id: (total, total - done) for id, total, done in rows}


def add_tasks(connection: Connection, items: Mapping[Place, Item]) -> None:
    rows = [
        {"annotator": annotator, "position": position, "item": item.model_dump_json(exclude_defaults=True)}
        for (annotator, position), item in items.items()
    ]
    connection.execute(insert(tasks).values(revision=0), rows)


def load_asked(connection: Connection, campaign: str) -> dict[Place, Item]:
    query = select(tasks.c.annotator, tasks.c.position, tasks.c.item).join(annotators)
    rows = connection.execute(query.where(annotators.c.campaign == campaign))
    return {(annotator, position): Item.model_validate_json(item) for annotator, position, item in rows}


def load_answers(connection: Connection, campaign: str, wanted: Collection[Place]) -> dict[Place, tuple[int, Record]]:
    """Return the record of each of these tasks that has one, the oldest first. A retracted one counts as none."""
    query = select(tasks.c.annotator, tasks.c.position, records.c.number).join(annotators).join(records)
    rows = connection.execute(query.where(annotators.c.campaign == campaign, ~IS_RETRACTED).order_by(records.c.number))
    numbers = {(annotator, position): number for annotator, position, number in rows if (annotator, position) in wanted}
    found = {place: find_records(connection, records.c.number == number) for place, number in numbers.items()}
    return {place: (each.number, each.record) for place, own in found.items() for each in own}
