"""`status`: a summary of the project, and the next useful step."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection

from backtalk.results import Status
from backtalk.storage.database import parts, records, trials, version_history
from backtalk.storage.manifest import LOCAL
from backtalk.storage.usage import load_usage
from backtalk.workflows.feedback.moderation import count_awaiting, is_learnable, newly_approved
from backtalk.workflows.learn.run_plan import RunPlan
from backtalk.workflows.versions.weights import learned_from_erased
from backtalk.workflows.workspace import Workspace

Action = Literal[
    "rollback",
    "restore",
    "relearn",
    "resume",
    "watch",
    "import",
    "judge",
    "try",
    "learn",
    "review",
    "unpause",
    "translate",
]
# On a live site these arrive all the time, so they are no reason to give up on an undecided version.
_VOTES = {"rating", "marking", "preference"}


@dataclass(frozen=True)
class NextStep:
    """The next useful step, and the version that it is about. `advice` describes it with commands."""

    action: Action
    advice: str
    version: int | None = None


def status(workspace: Workspace) -> Status:
    return status_and_step(workspace)[0]


def status_and_step(workspace: Workspace) -> tuple[Status, NextStep]:
    damage, settings = workspace.damage(), workspace.settings
    with workspace.database.reading() as connection:
        imports, kinds = records.list_imports(connection), records.count_kinds(connection)
        history, part_sizes = version_history.load_history(connection), parts.count_parts(connection)
        awaiting = count_awaiting(workspace, connection)
        step = _next_step(workspace, connection, history, awaiting)
    if awaiting and step.action != "review":
        step = replace(step, advice=f"{step.advice} Visitors' texts also wait: see `backtalk review`.")
    step = _repair(workspace, damage, history.current) or step
    retracted = sum(each.retracted for each in imports)
    summary = Status(
        model=settings.model,
        source_language=settings.source_language,
        target_language=settings.target_language,
        records=sum(each.records for each in imports) - retracted,
        retracted=retracted,
        kinds=kinds,
        imports=imports,
        parts=part_sizes,
        current=history.current,
        paused=history.paused,
        next_step=step.advice,
        awaiting_approval=awaiting,
        damage=damage,
        engine=settings.engine or LOCAL,
        usage=load_usage(workspace.root),
    )
    return summary, step


def _repair(workspace: Workspace, damage: list[str], current: int) -> NextStep | None:
    if workspace.versions.damage(current):
        advice = f"Restore versions/{current} from a backup, or leave the damaged version with `backtalk rollback`."
        return NextStep("rollback", advice, current)
    if damage:
        return NextStep("restore", "Restore each damaged model's folder from a backup, or remove the folder.")
    if current in learned_from_erased(workspace).versions:
        advice = (
            f"Version {current} learned from erased records. Replace it: run `backtalk learn`, promote the new "
            "version, and run `backtalk prune`."
        )
        return NextStep("relearn", advice, current)
    return None


def _next_step(
    workspace: Workspace, connection: Connection, history: version_history.VersionHistory, awaiting: int
) -> NextStep:
    if RunPlan.exists(workspace.run_folder):
        advice = "A run is unfinished. If it is not running now, go on with `backtalk learn --resume`."
        return NextStep("resume", advice)
    if trial := trials.running_trial(connection):
        advice = f"Version {trial.version} is on trial. Follow it with `backtalk trial status`."
        return NextStep("watch", advice, trial.version)
    if not records.newest_record(connection):
        return NextStep("import", "Add feedback with `backtalk import FILE`.")
    use, learnable = workspace.last_use(), is_learnable(workspace.settings.learn.trust_visitors)
    newest_seen = use.newest if use else 0
    unseen = records.kinds_after(connection, newest_seen, learnable)
    unseen |= {"approved"} if newly_approved(workspace, connection) else set()
    if unseen <= _VOTES and (step := _decide_on_latest(workspace, connection, history, newest_seen)):
        return step
    if unseen:
        advice = "There is feedback that no version has seen. Check it with `backtalk audit`, and run `backtalk learn`."
        return NextStep("learn", advice)
    if awaiting:
        return NextStep("review", "Visitors' texts wait for a decision. List them with `backtalk review`.")
    if history.paused:
        advice = "Automatic promotion is paused since the rollback. Run `backtalk promote N` to resume it."
        return NextStep("unpause", advice, history.current)
    if records.has_shown_translations(connection):
        return NextStep("review", "Correct the translations that matter most. `backtalk review` lists them.")
    advice = f"Translate with version {history.current} (`backtalk translate`), and import more feedback as it comes."
    return NextStep("translate", advice, history.current)


def _decide_on_latest(
    workspace: Workspace, connection: Connection, history: version_history.VersionHistory, newest_seen: int
) -> NextStep | None:
    """Return the step that would decide on the newest version, if neither a verdict nor a trial has."""
    latest, tried = max(workspace.versions.numbers(), default=0), trials.trial_states(connection)
    verdict = version_history.latest_verdicts(connection).get(latest)
    if latest == history.current or verdict in ("better", "worse") or tried.get(latest) in ("better", "worse"):
        return None
    judge = f"`backtalk judge {latest}`"
    if records.has_choices_since_verdict(connection, latest, newest_seen):
        return NextStep("judge", f"If the new choices are about version {latest}, run {judge}.", latest)
    if history.paused or latest in tried or latest in learned_from_erased(workspace).versions:
        return None
    advice = (
        f"Version {latest} is undecided. Let visitors decide with `backtalk trial start {latest}`, or collect what "
        f"its report asks for and run {judge}."
    )
    return NextStep("try", advice, latest)
