"""What `learn` tells the user before it trains."""

from collections import Counter

from backtalk.evidence.verdict.next_steps import explain_shortage
from backtalk.feedback.visitors import PENDING
from backtalk.workflows.judge.partition import Partition
from backtalk.workflows.learn.run_plan import RunPlan
from backtalk.workflows.workspace import Workspace


def announce_start(workspace: Workspace, plan: RunPlan) -> None:
    origin = plan.origin
    name = origin.base_model if origin.parent is None else f"version {origin.parent}"
    if plan.inherited:
        workspace.progress.note(f"Continuing from {name}, with the new feedback and a sample of the old.")
    elif plan.afresh:
        workspace.progress.note(f"Starting afresh from {name}, because {plan.afresh}.")


def announce_waiting(workspace: Workspace, set_aside: dict[int, str]) -> None:
    if waiting := sum(reason == PENDING for reason in set_aside.values()):
        workspace.progress.note(
            f"{waiting:,} records have a visitor's text, and are not learned from until they are approved. "
            "`backtalk review` lists them."
        )


def announce_split(workspace: Workspace, partition: Partition, plan: RunPlan) -> None:
    note, evidence = workspace.progress.note, partition.held_out_data
    raters = Counter(record.rater for record in partition.train.values())
    if len(raters) == 1 and None not in raters:
        note("All of the feedback comes from one rater, so nothing shows whether others would agree with it.")
    if evidence.select or evidence.judged or partition.held_out:
        unused = f" The {len(partition.held_out):,} records on those sources are not trained on, for a fair verdict."
        note(
            f"Held out: {len(evidence.select):,} sources to pick a checkpoint, and {len(evidence.judged):,} to judge."
            + (unused if partition.held_out else "")
        )
    else:
        note("No sources are held out, so the run keeps its last checkpoint.")
    if lacking := explain_shortage(len(evidence.judged)):
        note(lacking)
    if plan.request.controls and not evidence.judged:
        note("The controls are left out, since there are no references to score them on.")
