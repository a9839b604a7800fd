"""Telling whether a record was learned from, held out or set aside, and why."""

from collections.abc import Sequence
from typing import Literal

from backtalk.errors import NotFoundError
from backtalk.feedback.visitors import PENDING, REJECTED, UNDECIDED, Status
from backtalk.results.serving import Fate, State
from backtalk.storage.database import records, version_history, visitors
from backtalk.storage.manifest import FeedbackUse, holds
from backtalk.workflows.workspace import Workspace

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
    results = []
    for each in stored:
        record, status = each.record, statuses.get(each.number)
        learned = [version for version, use in uses.items() if holds(use.learned, each.number)]
        states = ((version, found) for version in reversed(uses) if (found := _state_in(uses[version], each.number)))
        version, (state, reason) = next(states, (None, _WAITING))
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
    if holds(use.learned, number):
        return "learned", "it was trained on"
    if holds(use.held_out, number):
        return "held out", "its source is kept for selecting and judging"
    return next((("set aside", reason) for reason, ranges in use.set_aside.items() if holds(ranges, number)), None)
