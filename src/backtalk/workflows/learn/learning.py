"""`learn`: train a candidate, judge it, and promote it if it is better."""

import time
from collections.abc import Callable
from pathlib import Path

from backtalk.results import Judgement
from backtalk.workflows.judge.partition import remember_test_sets
from backtalk.workflows.learn.nothing_new import without_training
from backtalk.workflows.learn.run_plan import LearnOptions, RunPlan
from backtalk.workflows.learn.starting_point import choose_start
from backtalk.workflows.workspace import Workspace


def learn(
    workspace: Workspace,
    request: LearnOptions,
    dev: Path | None,
    keep: Path | None,
    resume: bool,
    function: Callable[..., float] | None = None,
) -> Judgement:
    """Run `learn` from start to finish. `function` is the user's reward, if it was given as a callable."""
    started = time.monotonic()
    plan = _earlier_plan(workspace, request) if resume else None
    start = choose_start(workspace, request) if plan is None and request.plain else None
    if start and start.previous and not start.unseen:
        return without_training(workspace, start.previous, remember_test_sets(workspace, dev, keep))
    # This imports torch, which takes seconds.
    from backtalk.workflows.learn.training_run import TrainingRun

    run = TrainingRun(workspace, plan.request if plan else request, plan, function, started)
    return run.resume(plan, dev, keep) if plan else run.start(start, dev, keep)


def _earlier_plan(workspace: Workspace, request: LearnOptions) -> RunPlan | None:
    if not RunPlan.exists(workspace.run_folder):
        workspace.progress.note("There is no unfinished run to resume, so this is a new one.")
        return None
    plan = RunPlan.load(workspace.run_folder)
    plan.check_unchanged(request, workspace.settings.learn)
    workspace.progress.note(f"Resuming the unfinished run of {plan.request.method}, with seed {plan.request.seed}.")
    return plan
