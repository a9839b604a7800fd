"""`campaign learn`: an online learner hands out a live campaign's tasks, learns from the answers, and is judged."""

import random
import time
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from backtalk.errors import BacktalkError, InputError
from backtalk.feedback.campaign_tasks import Mode, TaskItem
from backtalk.feedback.teachers import Question, Reply
from backtalk.learning.online.learner import OnlineLearner, PolicyCollapse
from backtalk.learning.training.checkpoint import chrf_on
from backtalk.learning.training.trainer import deferred_interrupt
from backtalk.results import Judgement
from backtalk.storage.database import Database, campaigns
from backtalk.workflows.judge import judging
from backtalk.workflows.judge.held_out_outputs import candidate_outputs
from backtalk.workflows.judge.partition import partition_sources, remember_test_sets
from backtalk.workflows.learn.saving import save_version
from backtalk.workflows.online.online_config import OnlineConfig, add_regulator, translatable
from backtalk.workflows.versions.weights import load_origin, starting_origin
from backtalk.workflows.workspace import Workspace

# An annotator with fewer open tasks than this gets more.
_MIN_OPEN_TASKS = 3
_POLL_SECONDS = 0.3
_MODES: dict[str, Mode] = {"score": "stars", "preference": "ab", "marking": "marking", "correction": "correction"}


class AnnotatorTeacher:
    """A teacher that turns the learner's questions into tasks, and the annotators' answers into replies.

    Args:
        lines: the stream's items by source, which supply the context of each task.
        learned: the lines whose replies the learner has already used.
    """

    def __init__(self, database: Database, campaign: str, lines: Mapping[str, TaskItem], learned: Collection[int]):
        self._database, self._campaign, self._lines = database, campaign, lines
        with database.reading() as connection:
            asked = {place: item.question for place, item in campaigns.load_asked(connection, campaign).items()}
        questions, done = {place: question for place, question in asked.items() if question}, set(learned)
        self.lines_asked = max((question.line + 1 for question in questions.values()), default=0)
        self._waiting = {place: question for place, question in questions.items() if question.line not in done}
        self.answered: list[int] = []

    def open_tasks(self) -> list[int]:
        """Return the number of unanswered tasks of each annotator."""
        with self._database.reading() as connection:
            return [open for _, open in campaigns.count_tasks(connection, self._campaign).values()]

    def needs_tasks(self) -> bool:
        return min(self.open_tasks()) < _MIN_OPEN_TASKS

    def ask(self, questions: Sequence[Question]) -> None:
        """Give the tasks to annotators who are about to run out, so that an absent annotator holds up only a few."""
        if not questions:
            return
        with self._database.writing() as connection:
            counts = campaigns.count_tasks(connection, self._campaign)
            ready = [id for id, (_, open) in counts.items() if open < _MIN_OPEN_TASKS] or list(counts)
            asked = {}
            for question in questions:
                id = min(ready, key=lambda id: counts[id][1])
                asked[id, counts[id][0]] = question
                counts[id] = counts[id][0] + 1, counts[id][1] + 1
            campaigns.add_tasks(connection, {place: self._item(question) for place, question in asked.items()})
        self._waiting |= asked

    def replies(self) -> list[Reply]:
        with self._database.reading() as connection:
            answers = campaigns.load_answers(connection, self._campaign, self._waiting.keys())
        self.answered += [number for number, _ in answers.values()]
        return [Reply(self._waiting.pop(place), record, number) for place, (number, record) in answers.items()]

    def _item(self, question: Question) -> TaskItem:
        shown = question.model_dump(include={"translation", "other", "log_prob"})
        shown |= {"mode": _MODES[question.action], "question": question, "system": f"learner of {self._campaign}"}
        item = self._lines[question.source].model_copy(update=shown)
        if question.other is None:
            return item
        item = item.model_copy(update={"other_system": f"{item.system}, second sample"})
        return item.swapped() if random.Random(f"{self._campaign} {question.line}").random() < 0.5 else item


def learn_live(workspace: Workspace, name: str, dev: Path | None, keep: Path | None) -> Judgement:
    with workspace.database.reading() as connection:
        plan = campaigns.load_plan(connection, name)
        lines = {item.source: item for item in campaigns.load_stream(connection, name)}
    if plan.live is None:
        raise InputError(f"The campaign {name} has fixed tasks. Learn from its answers with `backtalk learn`.")
    live = plan.live
    config = OnlineConfig.of(workspace, live.method, live.settings, live.frozen)
    with workspace.campaign_checkpoint(name) as checkpoint:
        with workspace.exclusive():
            remember_test_sets(workspace, dev, keep)
            select = partition_sources(workspace, training=False).held_out_data.select
        origin = starting_origin(workspace, plan.versions[0])
        policy = load_origin(workspace, origin)
        evaluate = partial(chrf_on, policy, select)
        learner = config.learner(policy, translatable(workspace, policy, list(lines)), live.seed, select, evaluate)
        learner.resume(checkpoint)
        if select and not learner.state.step:
            learner.state.scores[0] = evaluate()
        teacher = AnnotatorTeacher(workspace.database, name, lines, learner.state.learned)
        learner.state.shown = max(learner.state.shown, teacher.lines_asked)
        failure = learner.finish(_ask_and_learn(workspace, name, learner, teacher, checkpoint))
        if not learner.state.best_step:
            checkpoint.unlink(missing_ok=True)
            raise failure or InputError(f"The campaign {name} has ended with no answer that could be learned from.")
        with workspace.exclusive():
            partition = partition_sources(workspace, training=False)
            baseline = judging.baseline_outputs(workspace, partition)
            outputs = candidate_outputs(workspace, policy, partition)
            manifest = config.manifest(workspace, origin, learner, live.seed, "campaign", teacher.answered)
            report = save_version(
                workspace, manifest, policy, partition, outputs, baseline, partial(add_regulator, learner)
            )
            judgement = judging.record_verdict(workspace, report, may_promote=not failure)
        checkpoint.unlink(missing_ok=True)
    if failure:
        raise BacktalkError(f"{failure} The last good state is version {judgement.version}. All answers are kept.")
    return judgement


def _ask_and_learn(
    workspace: Workspace, name: str, learner: OnlineLearner, teacher: AnnotatorTeacher, checkpoint: Path
) -> PolicyCollapse | None:
    """Ask and learn until the campaign is closed, or until every question has been asked and answered."""
    state, saved_at, saved_step, announced = learner.state, time.monotonic(), learner.state.step, False
    try:
        with (
            deferred_interrupt() as interrupt,
            workspace.progress.task(f"Training on the answers to {name}") as advance,
        ):
            while not interrupt.is_set():
                started = time.monotonic()
                with workspace.database.reading() as connection:
                    closed = campaigns.is_closed(connection, name)
                waiting = sum(teacher.open_tasks())
                learner.listen(teacher)
                if closed or not (waiting or learner.may_show()):
                    break
                if asking := learner.may_show(waiting * learner.mean_cost) and teacher.needs_tasks():
                    learner.show(teacher)
                elif not announced and not learner.may_show():
                    announced = True
                    workspace.progress.note("Everything has been asked. `campaign close` ends without the open tasks.")
                state.seconds += time.monotonic() - started
                if state.step > saved_step and started - saved_at >= learner.method.learn.checkpoint_seconds:
                    learner.save(checkpoint)
                    saved_at, saved_step = time.monotonic(), state.step
                advance(state.share)
                time.sleep(0 if asking else _POLL_SECONDS)
            learner.save(checkpoint)
        with workspace.database.writing() as connection:
            campaigns.close_campaign(connection, name)
        learner.listen(teacher, last=True)
    except PolicyCollapse as collapse:
        return collapse
    return None
