"""Training the candidate of `learn` within the time allowed, and training its controls."""

import time
from collections import Counter
from dataclasses import asdict, replace
from typing import Any

from backtalk.errors import InputError
from backtalk.evidence.verdict.controls import credit_feedback
from backtalk.evidence.verdict.guards import Outputs
from backtalk.feedback.shuffling import shuffle_feedback, shuffle_reward
from backtalk.learning.methods.auto import AllMethodData, MethodPlan
from backtalk.learning.training.checkpoint import chrf_of
from backtalk.learning.training.method import Feedback
from backtalk.models.policy import Policy
from backtalk.results import Controls
from backtalk.storage.manifest import Curve, FeedbackUse
from backtalk.workflows.judge.partition import Partition
from backtalk.workflows.learn.paged_training import PagedTraining
from backtalk.workflows.learn.run_plan import CONTROLS, RunPlan
from backtalk.workflows.learn.saving import curve_of
from backtalk.workflows.versions.pipelines import translate_origin, translate_with
from backtalk.workflows.versions.weights import load_origin
from backtalk.workflows.workspace import Workspace

# Shares of --minutes: the most that tokenising may take, and the least that training gets.
_PREPARING, _TRAINING = 0.1, 0.25
_SAVING_SECONDS = 10


class Candidate:
    """Making one prepares the examples, and refuses if there are none."""

    def __init__(
        self,
        workspace: Workspace,
        plan: RunPlan,
        policy: Policy,
        recipe: MethodPlan,
        feedback: Feedback,
        started: float,
    ):
        self._workspace, self.plan, self._policy, self._started = workspace, plan, policy, started
        self._budget = None if plan.request.minutes is None else 60 * plan.request.minutes
        if not plan.total:
            raise InputError("All of the feedback is about sources that are held out for judging. Add other feedback.")
        seconds = _PREPARING * self._budget if self._budget and plan.prepared is None else None
        self._syllabus = PagedTraining(
            workspace, plan, policy, feedback, lambda page: (page, recipe.lessons(page)), seconds=seconds
        )
        page = self._syllabus.first_usable()
        if page.schedule is None:
            reasons = Counter((page.filtered | page.curriculum.reasons(set())).values())
            listed = "; ".join(f"{count:,} × {reason}" for reason, count in reasons.most_common())
            raise InputError(f"None of the feedback can be learned from ({listed}). Add more, or other kinds.")
        self._schedule = page.schedule
        if plan.page.count > 1:
            workspace.progress.note(f"The log is read in {plan.page.count:,} pages. On one of them:")
        for lesson in page.curriculum.summaries(page.curriculum.records()):
            workspace.progress.note(
                f"{lesson.kind.capitalize()}: {lesson.learned:,} of {lesson.records:,} records, by "
                f"{lesson.method}, because {lesson.why}."
            )

    def train(self, judging_seconds: float) -> tuple[FeedbackUse, Curve, dict[str, Any]]:
        """Train the policy in place. Return what it learned from, how that went, and the settings used."""
        before = {0: self._starting_score()} if self.plan.select else {}
        if self.plan.prepared is None:
            self._start(judging_seconds)
        state, fit = self._syllabus.train(self.plan.seconds)
        used = self.plan.settings.model_dump() | asdict(self._schedule) | asdict(fit)
        curve = curve_of(replace(state, scores=before | state.scores))
        return self._syllabus.use(state), curve, used | {"estimator": self.plan.estimator}

    def _starting_score(self) -> float:
        """It is only drawn, so it can come from the served form, which is faster and whose texts are remembered."""
        workspace, select = self._workspace, self.plan.select
        outputs = translate_origin(workspace, self.plan.origin, list(select), lambda: self._policy)
        return chrf_of((outputs[source] for source in select), select, workspace.settings.target_language)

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
        self.plan = self.plan.model_copy(update={"prepared": self._syllabus.prepared, "seconds": seconds})
        self.plan.start(self._workspace.run_folder)


def run_controls(
    workspace: Workspace, plan: RunPlan, recipe: MethodPlan, feedback: Feedback, split: Partition, candidate: Outputs
) -> Controls:
    sources = split.evidence.judged
    start = translate_origin(workspace, plan.origin, sources, lambda: load_origin(workspace, plan.origin))
    outputs = {}
    for name in CONTROLS:
        if policy := train_control(workspace, plan, recipe, feedback, name):
            outputs[name] = translate_with(workspace, policy, sources, name="that control")
        else:
            workspace.progress.note(f"The control “{name}” is left out, since it has nothing to train on.")
    judged = {source: split.evidence.judge[source] for source in sources}
    return credit_feedback(judged, candidate, start, outputs, workspace.settings.judge, recipe.language)


def train_control(
    workspace: Workspace, plan: RunPlan, recipe: MethodPlan, feedback: Feedback, name: str
) -> Policy | None:
    """Return the control's model; None if the control leaves nothing to learn from."""
    policy, seed = load_origin(workspace, plan.origin), plan.request.seed

    def teach(page: Feedback) -> tuple[Feedback, AllMethodData]:
        if name == "none":
            return page, recipe.without_feedback(page)
        shuffled = shuffle_feedback(page.values(), seed)
        return shuffled, replace(recipe, reward=recipe.reward and shuffle_reward(recipe.reward, seed)).lessons(shuffled)

    syllabus = PagedTraining(workspace, plan, policy, feedback, teach, control=name)
    if not syllabus.first_usable().rounds:
        return None
    syllabus.train(plan.seconds)
    return policy
