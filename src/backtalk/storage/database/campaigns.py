"""Campaigns with their annotators, links and tasks, and the stream of source lines of a live campaign."""

import json
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from backtalk.errors import InputError
from backtalk.feedback.campaign_tasks import Answer, CampaignPlan, LiveSettings, TaskItem
from backtalk.feedback.record import Record
from backtalk.feedback.teachers import cost
from backtalk.results.serving import AnnotatorProgress, CampaignInfo, Spending
from backtalk.storage.database import now
from backtalk.storage.database.keys import digest, new_secret
from backtalk.storage.database.records import IS_RETRACTED, find_records
from backtalk.storage.database.schema import annotators, campaigns, links, records, streams, tasks


@dataclass(frozen=True)
class Annotator:
    id: str
    name: str
    campaign: str
    plan: CampaignPlan
    closed: bool
    survey: dict[str, str] | None


@dataclass(frozen=True)
class Task:
    """An annotator's task. `record` is the number of the feedback record that was made from the answer."""

    position: int
    item: TaskItem
    revision: int
    answer: Answer | None
    record: int | None


def add_campaign(
    connection: Connection, name: str, plan: CampaignPlan, assignments: Mapping[str, Sequence[TaskItem]]
) -> None:
    refuse_taken_name(connection, name)
    connection.execute(insert(campaigns).values(name=name, plan=plan.model_dump_json(), created=now()))
    for annotator, items in assignments.items():
        annotator_id = uuid.uuid4().hex
        connection.execute(insert(annotators).values(id=annotator_id, campaign=name, name=annotator))
        rows = [{"position": at, "item": item.model_dump_json(exclude_defaults=True)} for at, item in enumerate(items)]
        if rows:
            connection.execute(insert(tasks).values(annotator=annotator_id, revision=0), rows)


def refuse_taken_name(connection: Connection, name: str) -> None:
    if connection.scalar(select(campaigns.c.name).where(campaigns.c.name == name)):
        raise InputError(f"There is a campaign named {name} already. Choose another name.")


def list_campaigns(connection: Connection) -> list[CampaignInfo]:
    counts = (func.count(tasks.c.position), func.count(tasks.c.answer), func.sum(tasks.c.seconds))
    query = select(annotators.c.campaign, annotators.c.name, *counts, annotators.c.survey).outerjoin(tasks)
    people: dict[str, list[AnnotatorProgress]] = {}
    for campaign, name, total, done, seconds, survey in connection.execute(query.group_by(*annotators.c)):
        people.setdefault(campaign, []).append(
            AnnotatorProgress(name, total, done, seconds or 0.0, json.loads(survey or "null"))
        )
    found = []
    for row in connection.execute(select(campaigns).order_by(campaigns.c.created, campaigns.c.name)):
        plan = CampaignPlan.model_validate_json(row.plan)
        progress = sorted(people[row.name], key=lambda each: each.name)
        total, done = sum(each.tasks for each in progress), sum(each.done for each in progress)
        spending = _spending(connection, row.name, plan.live) if plan.live else None
        found.append(
            CampaignInfo(row.name, plan.mode, plan.versions, row.created, row.closed, total, done, progress, spending)
        )
    return found


def _spending(connection: Connection, name: str, live: LiveSettings) -> Spending:
    query = select(tasks.c.answer).join(annotators).where(annotators.c.campaign == name, tasks.c.answer.is_not(None))
    answers, effort = map(Answer.model_validate_json, connection.scalars(query)), live.settings["effort"]
    spent = sum(cost(effort, each.seconds, each.keystrokes, each.clicks) for each in answers)
    return Spending(spent, live.settings["budget"], effort)


def load_plan(connection: Connection, name: str) -> CampaignPlan:
    find_campaign(connection, name)
    plan = connection.scalar(select(campaigns.c.plan).where(campaigns.c.name == name))
    return CampaignPlan.model_validate_json(plan or "")


def is_closed(connection: Connection, name: str) -> bool:
    return connection.scalar(select(campaigns.c.closed).where(campaigns.c.name == name)) is not None


def find_campaign(connection: Connection, name: str) -> CampaignInfo:
    known = {campaign.name: campaign for campaign in list_campaigns(connection)}
    if name not in known:
        raise InputError(f"There is no campaign named {name}. This project has: {', '.join(known) or 'none'}.")
    return known[name]


def close_campaign(connection: Connection, name: str) -> None:
    still_open = campaigns.c.name == name, campaigns.c.closed.is_(None)
    connection.execute(update(campaigns).where(*still_open).values(closed=now()))


def add_link(connection: Connection, campaign: str, name: str, replace: bool) -> str:
    """Return the secret of a new link for an annotator. With `replace`, the annotator's earlier links stop working."""
    query = select(annotators.c.id).where(annotators.c.campaign == campaign, annotators.c.name == name)
    annotator_id = connection.scalar(query)
    if annotator_id is None:
        raise InputError(f"The campaign {campaign} has no annotator named {name}.")
    if replace:
        connection.execute(delete(links).where(links.c.annotator == annotator_id))
    secret = new_secret()
    connection.execute(insert(links).values(digest=digest(secret), annotator=annotator_id))
    return secret


def find_annotator(connection: Connection, secret: str) -> Annotator | None:
    query = select(annotators, campaigns.c.plan, campaigns.c.closed).select_from(links.join(annotators).join(campaigns))
    if row := connection.execute(query.where(links.c.digest == digest(secret))).first():
        plan, survey = CampaignPlan.model_validate_json(row.plan), json.loads(row.survey or "null")
        return Annotator(row.id, row.name, row.campaign, plan, row.closed is not None, survey)
    return None


def load_tasks(connection: Connection, annotator: Annotator, position: int | None = None) -> list[Task]:
    query = select(tasks).where(tasks.c.annotator == annotator.id).order_by(tasks.c.position)
    return [
        Task(
            row.position,
            TaskItem.model_validate_json(row.item),
            row.revision,
            row.answer and Answer.model_validate_json(row.answer),
            row.record,
        )
        for row in connection.execute(query if position is None else query.where(tasks.c.position == position))
    ]


def save_answer(
    connection: Connection, annotator: Annotator, position: int, answer: Answer, record: int | None
) -> None:
    values: dict[str, Any] = answer.model_dump(include={"revision", "seconds", "agrees"})
    values |= {"answer": answer.model_dump_json(exclude_none=True), "record": record}
    this_task = tasks.c.annotator == annotator.id, tasks.c.position == position
    connection.execute(update(tasks).where(*this_task).values(values))


def save_survey(connection: Connection, annotator: Annotator, answers: Mapping[str, str]) -> None:
    connection.execute(update(annotators).where(annotators.c.id == annotator.id).values(survey=json.dumps(answers)))


def load_checks(connection: Connection) -> list[tuple[str, TaskItem, bool]]:
    """Return the expert's name, the rating and whether the expert agrees, for each checked rating in task order."""
    query = select(annotators.c.name, tasks.c.item, tasks.c.agrees).join(tasks).where(tasks.c.agrees.is_not(None))
    rows = connection.execute(query.order_by(tasks.c.position))
    return [(name, TaskItem.model_validate_json(item), agrees) for name, item, agrees in rows]


TaskKey = tuple[str, int]
"""An annotator's id, and a task's position."""


def add_stream(connection: Connection, campaign: str, items: Sequence[TaskItem]) -> None:
    rows = [{"position": at, "item": item.model_dump_json(exclude_defaults=True)} for at, item in enumerate(items)]
    connection.execute(insert(streams).values(campaign=campaign), rows)


def load_stream(connection: Connection, campaign: str) -> list[TaskItem]:
    query = select(streams.c.item).where(streams.c.campaign == campaign).order_by(streams.c.position)
    return [TaskItem.model_validate_json(item) for item in connection.scalars(query)]


def count_tasks(connection: Connection, campaign: str) -> dict[str, tuple[int, int]]:
    """Return each annotator's number of tasks and number of unanswered tasks, by annotator id."""
    counts = func.count(tasks.c.position), func.count(tasks.c.answer)
    query = select(annotators.c.id, *counts).outerjoin(tasks).where(annotators.c.campaign == campaign)
    rows = connection.execute(query.group_by(annotators.c.id, annotators.c.name).order_by(annotators.c.name))
    return {id: (total, total - done) for id, total, done in rows}


def add_tasks(connection: Connection, items: Mapping[TaskKey, TaskItem]) -> None:
    rows = [
        {"annotator": annotator, "position": position, "item": item.model_dump_json(exclude_defaults=True)}
        for (annotator, position), item in items.items()
    ]
    connection.execute(insert(tasks).values(revision=0), rows)


def load_asked(connection: Connection, campaign: str) -> dict[TaskKey, TaskItem]:
    query = select(tasks.c.annotator, tasks.c.position, tasks.c.item).join(annotators)
    rows = connection.execute(query.where(annotators.c.campaign == campaign))
    return {(annotator, position): TaskItem.model_validate_json(item) for annotator, position, item in rows}


def load_answers(
    connection: Connection, campaign: str, wanted: Collection[TaskKey]
) -> dict[TaskKey, tuple[int, Record]]:
    """Return the number and record of each wanted task's answer, oldest first. Retracted answers are skipped."""
    query = select(tasks.c.annotator, tasks.c.position, records.c.number).join(annotators).join(records)
    rows = connection.execute(query.where(annotators.c.campaign == campaign, ~IS_RETRACTED).order_by(records.c.number))
    numbers = {(annotator, position): number for annotator, position, number in rows if (annotator, position) in wanted}
    found = {key: find_records(connection, records.c.number == number) for key, number in numbers.items()}
    return {key: (each.number, each.record) for key, stored in found.items() for each in stored}
