"""`campaign learn`: a learner hands out a live campaign's tasks, learns from the answers, and ends in a verdict."""

import time
from functools import partial
from pathlib import Path

from backtalk.campaigns.teacher import Annotators
from backtalk.errors import BacktalkError, InputError
from backtalk.online.learner import Collapse, Learner
from backtalk.results import Judgement
from backtalk.store import campaigns, streams
from backtalk.training.loop import deferred_interrupt
from backtalk.training.selection import chrf_on
from backtalk.workflows import judging, policies
from backtalk.workflows.course import Course, add_regulator, translatable
from backtalk.workflows.hearing import hear
from backtalk.workflows.origins import starting_origin
from backtalk.workflows.partition import partition, remember_test_sets
from backtalk.workflows.shelving import shelve
from backtalk.workflows.workspace import Workspace

_WAITING_SECONDS = 0.3


def follow(workspace: Workspace, name: str, dev: Path | None, keep: Path | None) -> Judgement:
    with workspace.database.reading() as connection:
        plan = campaigns.load_plan(connection, name)
        lines = {item.source: item for item in streams.load_stream(connection, name)}
    if plan.live is None:
        raise InputError(f"The campaign {name} has fixed tasks. Learn from its answers with `backtalk learn`.")
    live = plan.live
    course = Course.of(workspace, live.method, live.settings, live.frozen)
    with workspace.campaign_checkpoint(name) as checkpoint:
        with workspace.exclusive():
            remember_test_sets(workspace, dev, keep)
            select = partition(workspace, training=False).evidence.select
        origin = starting_origin(workspace, plan.versions[0])
        policy = policies.load_origin(workspace, origin)
        evaluate = partial(chrf_on, policy, select)
        learner = course.learner(policy, translatable(workspace, policy, list(lines)), live.seed, select, evaluate)
        learner.resume(checkpoint)
        if select and not learner.state.step:
            learner.state.scores[0] = evaluate()
        people = Annotators(workspace.database, name, lines, learner.state.learned)
        learner.state.shown = max(learner.state.shown, people.lines_asked)
        failure = learner.finish(_keep_up(workspace, name, learner, people, checkpoint))
        if not learner.state.best_step:
            checkpoint.unlink(missing_ok=True)
            raise failure or InputError(f"The campaign {name} has ended with no answer that could be learned from.")
        with workspace.exclusive():
            split = partition(workspace, training=False)
            baseline, witness = judging.hear_baseline(workspace, split), hear(workspace, policy, "the candidate", split)
            manifest = course.manifest(workspace, origin, learner, live.seed, "campaign", people.answered)
            report = shelve(
                workspace, manifest, policy, split, witness, baseline, lambda at: add_regulator(learner, at)
            )
            judgement = judging.conclude(workspace, report, may_promote=not failure)
        checkpoint.unlink(missing_ok=True)
    if failure:
        raise BacktalkError(f"{failure} The last good state is version {judgement.version}. All answers are kept.")
    return judgement


def _keep_up(
    workspace: Workspace, name: str, learner: Learner, people: Annotators, checkpoint: Path
) -> Collapse | None:
    """Ask and learn until the campaign is closed, or has nothing left to ask or to wait for."""
    state, saved, saved_step, told = learner.state, time.monotonic(), learner.state.step, False
    try:
        with (
            deferred_interrupt() as interrupt,
            workspace.progress.task(f"Training on the answers to {name}") as advance,
        ):
            while not interrupt.is_set():
                started = time.monotonic()
                with workspace.database.reading() as connection:
                    closed = campaigns.is_closed(connection, name)
                waiting = sum(people.open_tasks())
                learner.listen(people)
                if closed or not (waiting or learner.may_show()):
                    break
                if asking := learner.may_show(waiting * learner.usual_cost) and people.have_room():
                    learner.show(people)
                elif not told and not learner.may_show():
                    told = True
                    workspace.progress.note("Everything has been asked. `campaign close` ends without the open tasks.")
                state.seconds += time.monotonic() - started
                if state.step > saved_step and started - saved >= learner.method.learn.checkpoint_seconds:
                    learner.save(checkpoint)
                    saved, saved_step = time.monotonic(), state.step
                advance(state.share)
                time.sleep(0 if asking else _WAITING_SECONDS)
            learner.save(checkpoint)
        with workspace.database.writing() as connection:
            campaigns.close_campaign(connection, name)
        learner.listen(people, last=True)
    except Collapse as collapse:
        return collapse
    return None
