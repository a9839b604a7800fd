"""The answer of a plain `learn` that has nothing to train on."""

from dataclasses import replace

from backtalk.feedback.visitors import PENDING, REJECTED
from backtalk.results import Judgement
from backtalk.storage.database import records, visitors
from backtalk.storage.database.pages import IS_HELD_OUT
from backtalk.storage.manifest import FeedbackUse, Ranges, count_ranges, merge_ranges, to_ranges
from backtalk.storage.verdict_file import load_judgement
from backtalk.workflows.feedback.moderation import count_awaiting
from backtalk.workflows.judge.judging import judge
from backtalk.workflows.workspace import Workspace


def without_training(
    workspace: Workspace, version: int, has_new_tests: bool, found: FeedbackUse | None = None
) -> Judgement:
    """Return the verdict on the version that has seen all usable feedback. With new evidence, it is judged again.

    `found` says why each record was set aside, if the run has read the records.
    """
    before, use = workspace.last_use(), _describe_use(workspace, found)
    was_held_out = before.held_out if before else []
    held_out = _count_new(use.held_out, was_held_out)
    judgement = None if held_out or has_new_tests else load_judgement(workspace.versions.path(version))
    reasons = [f"There is no new feedback to learn from since version {version}, so nothing was trained."]
    if held_out:
        reasons.append(f"{held_out:,} new, but held out for judging.")
    seen = merge_ranges(*before.set_aside.values()) if before else []
    for reason, ranges in found.set_aside.items() if found else ():
        if count := _count_new(ranges, seen):
            reasons.append(f"{count:,} new, but set aside: {reason}.")
    with workspace.database.reading() as connection:
        if waiting := count_awaiting(workspace, connection):
            reasons.append(f"{waiting:,} visitors' texts wait for approval. `backtalk review` lists them.")
    if judgement:
        judgement = replace(judgement, promoted=False)
    else:
        judgement = judge(workspace, version, None, None)
        reasons.append(f"Version {version} was judged again, on today's evidence.")
    workspace.save_idle_use(use)
    return replace(judgement, reasons=[*reasons, *judgement.reasons], nothing_new=True)


def _count_new(ranges: Ranges, known: Ranges) -> int:
    return count_ranges(merge_ranges(known, ranges)) - count_ranges(known)


def _describe_use(workspace: Workspace, found: FeedbackUse | None) -> FeedbackUse:
    """Return which records this run has seen, so that `status` and the server do not ask for another."""
    earlier = found or workspace.idle_use()
    with workspace.database.reading() as connection:
        unapproved = {
            PENDING: to_ranges(number for number, _ in visitors.all_statuses(connection, "pending")),
            REJECTED: to_ranges(number for number, _ in visitors.all_statuses(connection, "rejected")),
        }
        return FeedbackUse(
            newest=found.newest if found else records.newest_record(connection),
            held_out=to_ranges(records.record_numbers(connection, IS_HELD_OUT)),
            set_aside=(earlier.set_aside if earlier else {}) | unapproved,
        )
