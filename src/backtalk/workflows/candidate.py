"""The training half of `learn`: from the train part to trained weights, within the time allowed."""

import time
from collections import Counter
from dataclasses import asdict
from statistics import fmean
from typing import Any

from backtalk.errors import InputError
from backtalk.metrics import get_metric
from backtalk.models.policy import Policy
from backtalk.training.checkpoint import RunState
from backtalk.training.curriculum import Curriculum, choose_methods, plan_lessons
from backtalk.training.loop import Trainer
from backtalk.training.method import Feedback
from backtalk.training.schedule import choose_schedule, order_batches
from backtalk.versions.manifest import Curve, FeedbackUse, from_ranges, to_ranges
from backtalk.workflows.run import RunPlan
from backtalk.workflows.workspace import Workspace

_CURVE_POINTS = 25
# Shares of --minutes: the most that tokenising may take, and the least that training gets.
_PREPARING, _TRAINING = 0.1, 0.25
_SAVING_SECONDS = 10


class Candidate:
    """Making one prepares the examples, and refuses if there are none."""

    def __init__(self, workspace: Workspace, plan: RunPlan, policy: Policy, train: Feedback, started: float):
        self._workspace, self._plan, self._policy, self._started = workspace, plan, policy, started
        self._budget = None if plan.request.minutes is None else 60 * plan.request.minutes
        self._feedback = {number: train[number] for number in from_ranges(plan.records)}
        if not self._feedback:
            raise InputError("All of the feedback is about sources that are held out for judging. Add other feedback.")
        methods = choose_methods(plan.request.method, plan.settings)
        lessons = plan_lessons(methods, self._feedback, policy.target_language)
        self._curriculum = Curriculum(policy, lessons, plan.request.seed)
        with workspace.progress.task("Preparing the feedback") as advance:
            timed = self._budget is not None and plan.prepared is None
            self._curriculum.prepare(
                advance, plan.prepared, _PREPARING * self._budget if timed and self._budget else None
            )
        usable = self._curriculum.records()
        if not usable:
            reasons = Counter(self._curriculum.reasons(self._feedback, set()).values())
            listed = "; ".join(f"{count:,} × {reason}" for reason, count in reasons.most_common())
            raise InputError(f"None of the feedback can be learned from ({listed}). Add more, or other kinds.")
        for lesson in self._curriculum.summaries(usable):
            workspace.progress.note(
                f"{lesson.kind.capitalize()}: {lesson.learned:,} of {lesson.records:,} records, by "
                f"{lesson.method}, because {lesson.why}."
            )

    def train(self, judging_seconds: float) -> tuple[FeedbackUse, Curve, dict[str, Any]]:
        """Train the policy in place. Return what it learned from, how that went, and the settings used."""
        workspace, curriculum = self._workspace, self._curriculum
        if self._plan.prepared is None:
            self._start(judging_seconds)
        plan = self._plan
        examples = [example for own in curriculum.examples for example in own]
        schedule = choose_schedule(plan.settings, examples, self._policy.learning_rate)
        order = order_batches(curriculum.examples, schedule, plan.request.seed)
        checkpoint = workspace.run_folder / "checkpoint.pt"
        trainer = Trainer(self._policy, schedule, plan.settings, checkpoint, self._select if plan.select else None)
        with workspace.progress.task(f"Training on {len(examples):,} sentences") as advance:
            state = trainer.run([(curriculum.lessons[at].method, batch) for at, batch in order], plan.seconds, advance)
        learned = {n for _, batch in order[: state.best_step] for example in batch for n in example.records}
        return self._use(learned), _curve(state), plan.settings.model_dump() | asdict(schedule)

    def _start(self, judging_seconds: float) -> None:
        seconds = None
        if self._budget is not None:
            # Judging the candidate will take about as long as translating the same lines did just now.
            left = self._budget - (time.monotonic() - self._started) - judging_seconds - _SAVING_SECONDS
            seconds = max(left, _TRAINING * self._budget)
            if seconds > left:
                self._workspace.progress.note("Loading and judging take most of --minutes, so the run will overrun it.")
        if RunPlan.exists(self._workspace.run_folder):
            self._workspace.progress.note("This run replaces an unfinished one.")
        self._plan = self._plan.model_copy(update={"prepared": self._curriculum.prepared, "seconds": seconds})
        self._plan.start(self._workspace.run_folder)

    def _select(self) -> float:
        chrf = get_metric("chrF", self._policy.target_language)
        texts = [translation.text for translation in self._policy.translate(list(self._plan.select))]
        return float(chrf.score(chrf.statistics(texts, list(self._plan.select.values())).sum(axis=0)))

    def _use(self, learned: set[int]) -> FeedbackUse:
        by_reason: dict[str, list[int]] = {}
        for number, reason in self._curriculum.reasons(self._feedback, learned).items():
            by_reason.setdefault(reason, []).append(number)
        builder = self._curriculum.builder
        return FeedbackUse(
            newest=max(last for _, last in self._plan.records + self._plan.held_out),
            learned=to_ranges(learned),
            held_out=self._plan.held_out,
            set_aside={reason: to_ranges(numbers) for reason, numbers in by_reason.items()},
            lessons=self._curriculum.summaries(learned),
            skipped_sentences=builder.skipped_sentences,
            unwritable=dict(builder.unwritable.most_common()),
            unlearnable_tokens=builder.unlearnable_tokens,
        )


def _curve(state: RunState) -> Curve:
    width = -(-state.step // _CURVE_POINTS)
    starts = range(0, state.step, width)
    losses = {min(start + width, state.step): fmean(state.losses[start : start + width]) for start in starts}
    return Curve(
        steps=state.step, chosen_step=state.best_step, seconds=state.seconds, losses=losses, scores=state.scores
    )
