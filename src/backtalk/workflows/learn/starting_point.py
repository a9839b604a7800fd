"""Deciding whether a plain `learn` continues from the current version, starts afresh, or has nothing to do."""

from dataclasses import dataclass, field

from backtalk.evidence.audit.filters import FILTERS
from backtalk.feedback.visitors import PENDING, REJECTED
from backtalk.storage.database import records, visitors
from backtalk.storage.database.pages import IS_HELD_OUT
from backtalk.storage.manifest import (
    LOCAL,
    NOT_REACHED,
    UNUSED_KIND,
    FeedbackUse,
    Inheritance,
    Manifest,
    Origin,
    Ranges,
    RunContext,
    in_ranges,
    merge_ranges,
)
from backtalk.workflows.feedback.moderation import is_learnable
from backtalk.workflows.learn.ancestry import first_model, inheritance_from
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.versions.weights import learned_from, origin_of_version
from backtalk.workflows.workspace import Workspace

# These settings change how a run uses memory and time, and not what it learns.
_NO_EFFECT = {"checkpoint_seconds", "memory_gb", "piece_tokens", "recompute", "background_reward"}
# A record that was set aside for one of these reasons may be learned from by the next run.
_POSTPONED = (NOT_REACHED, UNUSED_KIND, PENDING, REJECTED)


@dataclass(frozen=True)
class Start:
    """Where a plain run starts.

    Attributes:
        origin: the weights to train, or None for version 0.
        inherited: what those weights have learned, if the run continues from the current version.
        afresh: why the run does not continue from the current version, unless that is version 0.
        previous: a version that this run would only make again, if no record were new.
        unseen: how many usable records `previous` has not seen.
        known: the records that `previous` or the current version has learned.
    """

    origin: Origin | None = None
    inherited: Inheritance | None = None
    afresh: str | None = None
    previous: int | None = None
    unseen: int = 0
    known: Ranges = field(default_factory=list)


def run_context(workspace: Workspace, *, default: bool) -> RunContext:
    settings = workspace.settings.learn.model_dump(exclude_defaults=True, exclude=_NO_EFFECT)
    settings |= workspace.settings.model_dump(include={"prompt"}, exclude_none=True)
    return RunContext(current=workspace.history().current, settings=settings, default=default)


def choose_start(workspace: Workspace, request: LearnOptions) -> Start:
    """Choose from the manifests and the records' numbers alone, without loading a model."""
    context, manifests = run_context(workspace, default=True), workspace.versions.readable_manifests()
    with workspace.database.reading() as connection:
        usable = records.record_numbers(connection, ~IS_HELD_OUT, is_learnable(workspace.settings.learn.trust_visitors))
        withdrawn = {
            "have been erased since": records.erased_numbers(connection),
            "have been retracted since": list(records.retracted_numbers(connection)),
            "have been rejected since": [number for number, _ in visitors.all_statuses(connection, "rejected")],
        }
        # The first release learned from visitors' texts without approval.
        if not workspace.settings.learn.trust_visitors:
            withdrawn["are not approved"] = [number for number, _ in visitors.all_statuses(connection, "pending")]
    affected = {how: learned_from(workspace, numbers).versions for how, numbers in withdrawn.items()}
    idle = _ruled_out(use) if (use := workspace.idle_use()) else []

    def count_unseen(*seen: Ranges) -> int:
        merged = merge_ranges(idle, *seen)
        return sum(not in_ranges(merged, number) for number in usable)

    origin, inherited, afresh, previous, unseen = None, None, None, None, len(usable)
    if (current := manifests.get(context.current)) and current.engine == LOCAL:
        inherited = inheritance_from(workspace, current.version)
        afresh = _obstacle(workspace, current, inherited, context, affected)
        if inherited and not afresh:
            ruled_out = _ruled_out(current.feedback) if current.learned_from == "log" else []
            previous, unseen = current.version, count_unseen(inherited.records, ruled_out)
            # With that much, continuing saves no time. But a run under a time limit would not relearn all of the old
            # feedback, and a simulation's feedback is not stored.
            if unseen > len(usable) - unseen and request.minutes is None and not inherited.simulated:
                afresh = f"{unseen:,} of the {len(usable):,} usable records are new to version {current.version}"
        inherited = None if afresh else inherited
        origin = first_model(workspace, current.version) if afresh else origin_of_version(workspace, current.version)
    known = inherited.records if inherited else []
    # A candidate that was not promoted has seen more than the current version, and the same run would make it again.
    same_runs = (each for each in reversed(manifests.values()) if each.context == context)
    if (last := next(same_runs, None)) and not any(last.version in versions for versions in affected.values()):
        use = last.feedback
        left = count_unseen(use.learned, _ruled_out(use), use.set_aside.get(NOT_REACHED, []))
        if left <= unseen and not workspace.versions.damage(last.version):
            previous, unseen, known = last.version, left, merge_ranges(known, use.learned)
    return Start(origin, inherited, afresh, previous if usable else None, unseen, known)


def _obstacle(
    workspace: Workspace,
    current: Manifest,
    inherited: Inheritance | None,
    context: RunContext,
    affected: dict[str, list[int]],
) -> str | None:
    """Return why no run may continue from the current version, or None."""
    name = f"version {current.version}"
    if workspace.versions.damage(current.version):
        return f"{name} is damaged"
    if inherited is None:
        return f"an ancestor of {name} was pruned, so what it learned from is not known"
    if how := next((how for how, versions in affected.items() if current.version in versions), None):
        return f"{name} learned from records that {how}"
    if changed := _changed_settings(workspace, current, context):
        return f"backtalk.toml has changed since {name} was trained ({', '.join(changed)})"
    return None


def _changed_settings(workspace: Workspace, manifest: Manifest, context: RunContext) -> list[str]:
    if manifest.context:
        before, now = manifest.context.settings, context.settings
    else:
        # Other manifests have only the values that the run used, and it may have chosen any but the filters.
        names = manifest.settings.keys() & {"drop_flagged", *FILTERS}
        before, now = (
            {name: manifest.settings[name] for name in names},
            workspace.settings.learn.model_dump(include=names),
        )
    return sorted(name for name in before | now if before.get(name) != now.get(name))


def _ruled_out(use: FeedbackUse) -> Ranges:
    """Return the records that a run could not learn from, and that the next run would set aside too."""
    return merge_ranges(*(ranges for reason, ranges in use.set_aside.items() if reason not in _POSTPONED))
