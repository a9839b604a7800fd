"""`status`: a summary of the project, and the next useful step."""

from backtalk.results import Status, Verdict
from backtalk.storage.database import parts, records, version_history
from backtalk.workflows.feedback.moderation import count_awaiting, is_learnable, newly_approved
from backtalk.workflows.learn.run_plan import RunPlan
from backtalk.workflows.versions.weights import learned_from_erased
from backtalk.workflows.workspace import Workspace


def status(workspace: Workspace) -> Status:
    with workspace.database.reading() as connection:
        imports = records.list_imports(connection)
        kinds, newest = records.count_kinds(connection), records.newest_record(connection)
        history, verdicts = version_history.load_history(connection), version_history.latest_verdicts(connection)
        part_sizes = parts.count_parts(connection)
        use, learnable = workspace.last_use(), is_learnable(workspace.settings.learn.trust_visitors)
        unseen_kinds = records.kinds_after(connection, use.newest if use else 0, learnable)
        unseen_kinds |= {"approved"} if newly_approved(workspace, connection) else set()
        awaiting = count_awaiting(workspace, connection)
    damage = workspace.damage()
    retracted = sum(each.retracted for each in imports)
    settings = workspace.settings
    return Status(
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
        next_step=_repair_advice(workspace, damage, history.current)
        or _next_step(workspace, newest, unseen_kinds, awaiting, history, verdicts),
        awaiting_approval=awaiting,
        damage=damage,
    )


def _repair_advice(workspace: Workspace, damage: list[str], current: int) -> str | None:
    if workspace.versions.damage(current):
        return f"Restore versions/{current} from a backup, or leave the damaged version with `backtalk rollback`."
    if damage:
        return "Restore each damaged model's folder from a backup, or remove the folder."
    if current in learned_from_erased(workspace).versions:
        return (
            f"Version {current} learned from erased records. Replace it: run `backtalk learn`, promote the new "
            "version, and run `backtalk prune`."
        )
    return None


def _next_step(
    workspace: Workspace,
    newest_record: int,
    unseen_kinds: set[str],
    awaiting: int,
    history: version_history.VersionHistory,
    verdicts: dict[int, Verdict],
) -> str:
    latest = max(workspace.versions.numbers(), default=0)
    if RunPlan.exists(workspace.run_folder):
        return "A run is unfinished. If it is not running now, go on with `backtalk learn --resume`."
    if not newest_record:
        return "Add feedback with `backtalk import FILE`."
    undecided = latest != history.current and verdicts.get(latest) in ("inconclusive", None)
    if undecided and unseen_kinds == {"preference"}:
        return f"If the new choices are about version {latest}, run `backtalk judge {latest}`; else `backtalk learn`."
    if unseen_kinds:
        return "There is feedback that no version has seen. Check it with `backtalk audit`, and run `backtalk learn`."
    if awaiting:
        return "Visitors' texts wait for `backtalk approve` or `reject`. List them with `backtalk review`."
    if history.paused:
        return "Automatic promotion is paused since the rollback. Run `backtalk promote N` to resume it."
    if undecided:
        return f"Version {latest} is undecided. Its report says what to collect for `backtalk judge {latest}`."
    return f"Translate with version {history.current} (`backtalk translate`), and import more feedback as it comes."
