"""The training half of `learn`: from the train part to trained weights, within the time allowed."""

import time
from collections import Counter
from dataclasses import asdict
from functools import partial
from itertools import chain
from typing import Any

from backtalk.errors import InputError
from backtalk.models.policy import Policy
from backtalk.training.checkpoint import RunState
from backtalk.training.curriculum import Curriculum
from backtalk.training.loop import Trainer
from backtalk.training.method import Feedback
from backtalk.training.recipe import Recipe
from backtalk.training.schedule import Schedule, choose_schedule, order_batches
from backtalk.training.selection import chrf_on
from backtalk.versions.manifest import Curve, FeedbackUse, by_reason, to_ranges
from backtalk.workflows.run import RunPlan
from backtalk.workflows.shelving import curve_of
from backtalk.workflows.workspace import Workspace

# Shares of --minutes: the most that tokenising may take, and the least that training gets.
_PREPARING, _TRAINING = 0.1, 0.25
_SAVING_SECONDS = 10


class Candidate:
    """Making one prepares the examples, and refuses if there are none."""

    def __init__(
        self, workspace: Workspace, plan: RunPlan, policy: Policy, recipe: Recipe, feedback: Feedback, started: float
    ):
        self._workspace, self.plan, self._policy, self._started = workspace, plan, policy, started
        self._budget = None if plan.request.minutes is None else 60 * plan.request.minutes
        if not feedback:
            raise InputError("All of the feedback is about sources that are held out for judging. Add other feedback.")
        self._curriculum = Curriculum(policy, recipe.lessons(feedback), feedback, plan.request.seed)
        with workspace.progress.task("Preparing the feedback") as advance:
            timed = self._budget is not None and plan.prepared is None
            self._curriculum.prepare(
                advance, plan.prepared, _PREPARING * self._budget if timed and self._budget else None
            )
        usable = self._curriculum.records()
        if not usable:
            reasons = Counter(self._curriculum.reasons(set()).values())
            listed = "; ".join(f"{count:,} × {reason}" for reason, count in reasons.most_common())
            raise InputError(f"None of the feedback can be learned from ({listed}). Add more, or other kinds.")
        for lesson in self._curriculum.summaries(usable):
            workspace.progress.note(
                f"{lesson.kind.capitalize()}: {lesson.learned:,} of {lesson.records:,} records, by "
                f"{lesson.method}, because {lesson.why}."
            )

    def train(self, judging_seconds: float) -> tuple[FeedbackUse, Curve, dict[str, Any]]:
        """Train the policy in place. Return what it learned from, how that went, and the settings used."""
        if self.plan.prepared is None:
            self._start(judging_seconds)
        state, schedule, learned = run_lessons(self._workspace, self.plan, self._policy, self._curriculum)
        used = self.plan.settings.model_dump() | asdict(schedule) | {"estimator": self.plan.estimator}
        return self._use(learned), curve_of(state), used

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
        self.plan = self.plan.model_copy(update={"prepared": self._curriculum.prepared, "seconds": seconds})
        self.plan.start(self._workspace.run_folder)

    def _use(self, learned: set[int]) -> FeedbackUse:
        builder = self._curriculum.builder
        return FeedbackUse(
            newest=max(last for _, last in chain(self.plan.records, self.plan.held_out, *self.plan.filtered.values())),
            learned=to_ranges(learned),
            held_out=self.plan.held_out,
            set_aside=self.plan.filtered | by_reason(self._curriculum.reasons(learned)),
            lessons=self._curriculum.summaries(learned),
            skipped_sentences=builder.skipped_sentences,
            unwritable=dict(builder.unwritable.most_common()),
            unlearnable_tokens=builder.unlearnable_tokens,
            warnings=self.plan.warnings,
        )


def run_lessons(
    workspace: Workspace, plan: RunPlan, policy: Policy, curriculum: Curriculum, control: str | None = None
) -> tuple[RunState, Schedule, set[int]]:
    """Train the policy in place. Return how it went, and the records that its chosen checkpoint has seen."""
    select = partial(chrf_on, policy, plan.select)
    settings, seed = plan.settings, plan.request.seed
    schedule = choose_schedule(settings, curriculum.lessons, policy.learning_rate)
    rounds = order_batches(settings, curriculum.lessons, schedule, seed)
    checkpoint = workspace.run_folder / f"{control or 'checkpoint'}.pt"
    trainer = Trainer(policy, rounds, schedule, settings, checkpoint, seed, select if plan.select else None)
    examples = sum(len(lesson.items) for lesson in curriculum.lessons)
    name = f" the control “{control}”" if control else ""
    with workspace.progress.task(f"Training{name} on {examples:,} examples") as advance:
        state = trainer.run(plan.seconds, advance)
    seen = (batch for batches, taken in zip(rounds, state.best_taken, strict=True) for batch in batches[:taken])
    return state, schedule, {number for batch in seen for item in batch.items for number in item.records}
