"""Deciding which of the visitors' records may be learned from."""

from collections.abc import Collection, Mapping

from sqlalchemy import and_

from backtalk.feedback.record import Record, system_name
from backtalk.feedback.visitors import (
    PENDING,
    REJECTED,
    Status,
    is_visitors_vote,
    translations_of,
    visitor_key,
)
from backtalk.settings import LearnSettings
from backtalk.storage.database import visitors
from backtalk.storage.database.pages import IS_HELD_OUT, Page, assign_to_train
from backtalk.text.source_keys import source_key
from backtalk.workflows.versions.switching import current_version
from backtalk.workflows.workspace import Workspace

_TRUSTED_FIRST = "is anonymous, and its source has trusted feedback"
_REPEATED = "is anonymous, and the same visitor judged that translation again later"
_PAST_CAP = "is anonymous, and past the cap for one visitor"


def exclude_visitor_records(
    workspace: Workspace, settings: LearnSettings, page: Page, train: Mapping[int, Record]
) -> dict[int, str]:
    """Return the visitors' records in `train` that must not be learned from, as a reason for each record number."""
    anonymous = [number for number, record in train.items() if record.origin == "anonymous"]
    if not anonymous:
        return {}
    with workspace.database.reading() as connection:
        statuses = visitors.load_statuses(connection, anonymous)
        counted = and_(Page(page.newest).condition, ~IS_HELD_OUT)
        past_cap = visitors.past_cap(connection, settings.max_per_visitor, counted, page.condition)
    reasons = {number: REJECTED for number in anonymous if statuses.get(number, "rejected") == "rejected"}
    admitted = ("approved", "pending") if settings.trust_visitors else ("approved",)
    with workspace.database.writing() as connection:
        # Sources of pending texts have no part yet. Put them into the train part, so that they are never judged on.
        assign_to_train(connection, [number for number, status in statuses.items() if status in admitted])
    if settings.trust_visitors:
        return reasons
    reasons |= {number: PENDING for number in anonymous if statuses.get(number) == "pending"}
    trusted = {source_key(record.source) for record in train.values() if record.origin == "trusted"}
    trusted |= {source_key(train[number].source) for number in anonymous if not is_visitors_vote(train[number])}
    seen = set()
    for number in sorted(set(anonymous) - reasons.keys(), reverse=True):
        if not is_visitors_vote(record := train[number]):
            continue
        vote = visitor_key(record) or number, record.source, frozenset(translations_of(record)), record.kinds
        if source_key(record.source) in trusted:
            reasons[number] = _TRUSTED_FIRST
        elif number in past_cap:
            reasons[number] = _PAST_CAP
        elif vote in seen:
            reasons[number] = _REPEATED
        seen.add(vote)
    unverified = {n: train[n] for n in anonymous if n not in reasons and statuses[n] == "unverified"}
    return reasons | dict.fromkeys(_verify(workspace, unverified), PENDING)


def _verify(workspace: Workspace, unverified: Mapping[int, Record]) -> Collection[int]:
    """Translate the records' sources again, and return the records whose translation no version produces."""
    if not unverified:
        return ()
    from backtalk.workflows.versions.pipelines import translate_version

    unknown = {number: translations_of(record) for number, record in unverified.items()}
    named, current = {record.system for record in unverified.values()}, current_version(workspace)
    intact = [number for number in (0, *workspace.versions.numbers()) if not workspace.versions.damage(number)]
    for version in sorted(intact, key=lambda number: (system_name(number) not in named, number != current)):
        outputs = translate_version(workspace, version, list({unverified[number].source: None for number in unknown}))
        remaining = {n: texts - {outputs[unverified[n].source].text.strip()} for n, texts in unknown.items()}
        unknown = {number: texts for number, texts in remaining.items() if texts}
    statuses: dict[int, Status] = {number: "pending" if number in unknown else "exempt" for number in unverified}
    with workspace.database.writing() as connection:
        visitors.set_statuses(connection, statuses, only_from="unverified")
    return unknown.keys()
