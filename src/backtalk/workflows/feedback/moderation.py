"""`approve`, `reject` and `fate`: deciding on visitors' texts, and saying what became of a record."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from sqlalchemy import ColumnElement, Connection

from backtalk.errors import InputError, NotFoundError
from backtalk.feedback.visitors import PENDING, REJECTED, UNDECIDED, Status
from backtalk.results.audit import Visitors
from backtalk.results.serving import Decided, Fate, State
from backtalk.storage.database import records, version_history, visitors
from backtalk.storage.manifest import FeedbackUse, Ranges, count_ranges, in_ranges
from backtalk.workflows.workspace import Workspace


def decide(workspace: Workspace, ids: Sequence[str], decision: Literal["approved", "rejected"]) -> Decided:
    """Approve or reject the records, replacing earlier decisions. If any id is wrong, nothing is changed."""
    if not ids:
        raise InputError("Give the id of at least one record. `backtalk review` lists those that wait.")
    with workspace.database.writing() as connection:
        changed = [each.number for each in find_visitors_records(connection, ids) if each.record.moderation != decision]
        for number in changed:
            visitors.save_decision(connection, number, decision)
    manifests = workspace.versions.readable_manifests().items()
    versions = [version for version, each in manifests if any(in_ranges(each.feedback.learned, n) for n in changed)]
    return Decided(decision, len(changed), versions)


def find_visitors_records(connection: Connection, ids: Sequence[str]) -> list[records.StoredRecord]:
    """Return the records with these ids. Raise an error for an id that belongs to no active record of a visitor."""
    result = []
    for id in dict.fromkeys(ids):
        found = records.find_records(connection, records.has_handle(id))
        if not found:
            raise NotFoundError(f"No record has the id {id[:80]!r}. `backtalk review` lists those that wait.")
        if not (active := [each for each in found if not each.retracted]):
            raise InputError(f"The record {id[:80]!r} is retracted. Restore it first, with `retract --undo`.")
        if not (active := [each for each in active if each.record.origin == "anonymous"]):
            raise InputError(f"The record {id[:80]!r} is not a visitor's. To set it aside, use `retract --id`.")
        result += active
    return result


def count_awaiting(workspace: Workspace, connection: Connection) -> int:
    counts = {} if workspace.settings.learn.trust_visitors else visitors.count_statuses(connection)
    return sum(counts.get(status, 0) for status in UNDECIDED)


def is_learnable(trust_visitors: bool) -> ColumnElement[bool]:
    """Return the SQL condition for records that moderation does not keep out of training."""
    return ~visitors.has_status("rejected") if trust_visitors else ~visitors.has_status("rejected", "pending")


def newly_approved(workspace: Workspace, connection: Connection) -> set[int]:
    """Return the numbers of the approved records that the last `learn` left out for lack of approval."""
    use = workspace.last_use()
    left_out = [use.set_aside[reason] for reason in (PENDING, REJECTED) if use and reason in use.set_aside]
    approved = visitors.all_statuses(connection, "approved") if left_out else ()
    return {number for number, _ in approved if any(in_ranges(ranges, number) for ranges in left_out)}


def count_learned_by_status(connection: Connection, learned: Ranges) -> Counter[Status]:
    """Count the visitors' records among those that a version learned from, by their current status."""
    return Counter(status for number, status in visitors.all_statuses(connection) if in_ranges(learned, number))


def describe_visitors(workspace: Workspace) -> Visitors | None:
    manifests = workspace.versions.readable_manifests()
    with workspace.database.reading() as connection:
        if not (counts := visitors.count_statuses(connection)):
            return None
        current = version_history.load_history(connection).current
        version = current if current in manifests else max(manifests, default=None)
        learned = manifests[version].feedback.learned if version else []
        return Visitors(
            records=sum(counts.values()),
            awaiting_approval=count_awaiting(workspace, connection),
            approved=counts.get("approved", 0),
            rejected=counts.get("rejected", 0),
            version=version,
            learned=count_ranges(learned),
            learned_anonymous=count_learned_by_status(connection, learned).total(),
        )


_WAITING: tuple[State, str] = "waiting", "no `learn` has seen it yet"
_BY_STATUS: dict[Status | None, tuple[State, str]] = {
    "pending": ("waiting", f"it {PENDING}"),
    "unverified": (
        "waiting",
        "a visitor gave its translation, so it waits for `approve` or `reject`, unless `learn` finds that a version "
        "writes the same",
    ),
    "rejected": ("set aside", f"it {REJECTED}"),
}
_MODERATION: dict[Status | None, Literal["pending", "approved", "rejected"]] = {
    "unverified": "pending",
    "pending": "pending",
    "approved": "approved",
    "rejected": "rejected",
}


def fate(workspace: Workspace, id: str) -> Fate:
    """Return what became of the record with this id. A record that is not retracted is preferred, then the newest."""
    with workspace.database.reading() as connection:
        found = records.find_records(connection, records.has_handle(id))
    if not found:
        raise NotFoundError(f"No record has the id {id[:80]!r}.")
    return describe_fates(workspace, [max(found, key=lambda each: (not each.retracted, each.number))])[0]


def describe_fates(workspace: Workspace, stored: Sequence[records.StoredRecord]) -> list[Fate]:
    with workspace.database.reading() as connection:
        current = version_history.load_history(connection).current
        statuses = visitors.load_statuses(connection, [each.number for each in stored])
    if workspace.settings.learn.trust_visitors:
        statuses = {number: status for number, status in statuses.items() if status not in UNDECIDED}
    uses = {number: manifest.feedback for number, manifest in workspace.versions.readable_manifests().items()}
    idle, results = workspace.idle_use(), []
    for each in stored:
        record, status = each.record, statuses.get(each.number)
        learned = [version for version, use in uses.items() if in_ranges(use.learned, each.number)]
        states = ((version, found) for version in reversed(uses) if (found := _state_in(uses[version], each.number)))
        version, (state, reason) = next(states, (None, (idle and _state_in(idle, each.number)) or _WAITING))
        if each.retracted:
            version, state, reason = None, "retracted", "it was retracted, or its annotator changed the answer"
        elif status in _BY_STATUS and not (status == "unverified" and version):
            version, (state, reason) = None, _BY_STATUS[status]
        elif reason in (PENDING, REJECTED):
            version, state, reason = None, "waiting", "it may be learned from now, and no `learn` has run since"
        outcome = state, reason, version, learned, current in learned, _MODERATION.get(status)
        results.append(Fate(record.id, list(record.kinds), record.origin, *outcome))
    return results


def _state_in(use: FeedbackUse, number: int) -> tuple[State, str] | None:
    if in_ranges(use.learned, number):
        return "learned", "it was trained on"
    if in_ranges(use.held_out, number):
        return "held out", "its source is kept for selecting and judging"
    return next((("set aside", reason) for reason, ranges in use.set_aside.items() if in_ranges(ranges, number)), None)
