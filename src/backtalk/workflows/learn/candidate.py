"""Training the candidate of `learn` within the time allowed, and training its controls."""

import time
from collections import Counter
from dataclasses import asdict, replace
from typing import Any

from backtalk.errors import InputError
from backtalk.evidence.verdict.controls import credit_feedback
from backtalk.evidence.verdict.guards import Outputs
from backtalk.feedback.shuffling import shuffle_feedback, shuffle_reward
from backtalk.learning.auto import AllMethodData, MethodPlan
from backtalk.learning.training.checkpoint import chrf_of
from backtalk.learning.training.method import Feedback
from backtalk.models.policy import Policy
from backtalk.results import Controls
from backtalk.storage.manifest import Curve, FeedbackUse
from backtalk.workflows.judge.partition import Partition
from backtalk.workflows.learn.paged_training import PagedTraining
from backtalk.workflows.learn.run_plan import CONTROL_SEEDS, CONTROLS, RunPlan, control_run
from backtalk.workflows.learn.saving import curve_of
from backtalk.workflows.versions.pipelines import translate_origin, translate_with
from backtalk.workflows.versions.weights import load_origin
from backtalk.workflows.workspace import Workspace

# Shares of --minutes: the most that tokenising may take, and the least that training gets.
_PREPARING_SHARE, _TRAINING_SHARE = 0.1, 0.25
_SAVING_SECONDS = 10


class Candidate:
    """The model that `learn` trains. The constructor prepares the examples, and `announce` checks them."""

    def __init__(
        self,
        workspace: Workspace,
        plan: RunPlan,
        policy: Policy,
        methods: MethodPlan,
        feedback: Feedback,
        started: float,
    ):
        self._workspace, self.plan, self._policy, self._started = workspace, plan, policy, started
        self.methods, self.feedback = methods, feedback
        self._budget = None if plan.request.minutes is None else 60 * plan.request.minutes
        if not plan.total:
            raise InputError("All of the feedback is about sources that are held out for judging. Add other feedback.")
        seconds = _PREPARING_SHARE * self._budget if self._budget and plan.prepared is None else None
        self.training = PagedTraining(
            workspace, plan, policy, feedback, lambda page: (page, methods.select_data(page)), seconds=seconds
        )

    def announce(self) -> None:
        """Say how each kind of feedback is used. Raise `InputError` if there are no examples."""
        workspace, plan, page = self._workspace, self.plan, self.training.first_usable()
        if page.schedule is None:
            reasons = Counter((page.filtered | page.data.reasons(set())).values())
            listed = "; ".join(f"{count:,} × {reason}" for reason, count in reasons.most_common())
            raise InputError(f"None of the feedback can be learned from ({listed}). Add more, or other kinds.")
        self._schedule = page.schedule
        if plan.page.count > 1:
            workspace.progress.note(f"The log is read in {plan.page.count:,} pages. On one of them:")
        for summary in page.data.summaries(page.data.records()):
            workspace.progress.note(
                f"{summary.kind.capitalize()}: {summary.learned:,} of {summary.records:,} records, by "
                f"{summary.method}, because {summary.why}."
            )

    def train(self, judging_seconds: float) -> tuple[FeedbackUse, Curve, dict[str, Any]]:
        """Train the policy in place. Return the feedback that was used, the training curve and the settings used."""
        before = {0: self._starting_score()} if self.plan.select else {}
        if self.plan.prepared is None:
            self._save_plan(judging_seconds)
        state, memory_plan = self.training.train(self.plan.seconds)
        used = self.plan.settings.model_dump() | asdict(self._schedule) | asdict(memory_plan)
        used["frozen_layers"] = self._policy.frozen_layers
        curve = curve_of(replace(state, scores=before | state.scores))
        return self.training.feedback_use(state), curve, used | {"estimator": self.plan.estimator}

    def _starting_score(self) -> float:
        """Return the starting model's chrF. It is only plotted, so the faster serving engine and its cache will do."""
        workspace, select = self._workspace, self.plan.select
        outputs = translate_origin(workspace, self.plan.origin, list(select), lambda: self._policy)
        return chrf_of((outputs[source] for source in select), select, workspace.settings.target_language)

    def _save_plan(self, judging_seconds: float) -> None:
        seconds = None
        if self._budget is not None:
            # Judging the candidate will take about as long as translating the same lines did just now.
            left = self._budget - (time.monotonic() - self._started) - judging_seconds - _SAVING_SECONDS
            seconds = max(left, _TRAINING_SHARE * self._budget)
            if seconds > left:
                self._workspace.progress.note("Loading and judging take most of --minutes, so the run will overrun it.")
        if RunPlan.exists(self._workspace.run_folder):
            self._workspace.progress.note("This run replaces an unfinished one.")
        self.plan = self.plan.model_copy(update={"prepared": self.training.prepared, "seconds": seconds})
        self.plan.start(self._workspace.run_folder)


def run_controls(
    workspace: Workspace,
    plan: RunPlan,
    methods: MethodPlan,
    feedback: Feedback,
    partition: Partition,
    candidate: Outputs,
) -> Controls:
    """Train each control with several seeds, and return how much of the candidate's gain is due to the feedback."""
    sources = partition.held_out_data.judged
    start = translate_origin(workspace, plan.origin, sources, lambda: load_origin(workspace, plan.origin))
    outputs: dict[str, list[Outputs]] = {}
    for name in CONTROLS:
        for repeat in range(CONTROL_SEEDS):
            if not (policy := train_control(workspace, plan, methods, feedback, name, repeat)):
                break
            outputs.setdefault(name, []).append(translate_with(workspace, policy, sources, name="that control"))
            del policy
        if name not in outputs:
            workspace.progress.note(f"The control “{name}” is left out, since it has nothing to train on.")
    settings = workspace.settings.judge
    return credit_feedback(partition.held_out_data, candidate, start, outputs, settings, methods.language)


def train_control(
    workspace: Workspace, plan: RunPlan, methods: MethodPlan, feedback: Feedback, name: str, repeat: int = 0
) -> Policy | None:
    """Return the control's trained model, or None if it has nothing to learn from. `repeat` is added to the seed."""
    policy, seed = load_origin(workspace, plan.origin), plan.request.seed + repeat
    plan = plan.model_copy(update={"request": plan.request.model_copy(update={"seed": seed})})

    def select_data(page: Feedback) -> tuple[Feedback, AllMethodData]:
        if name == "none":
            return page, methods.without_feedback(page)
        shuffled = shuffle_feedback(page.values(), seed)
        reward = methods.reward and shuffle_reward(methods.reward, seed)
        return shuffled, replace(methods, reward=reward).select_data(shuffled)

    training = PagedTraining(workspace, plan, policy, feedback, select_data, control=control_run(name, repeat))
    if not training.first_usable().rounds:
        return None
    training.train(plan.seconds)
    return policy
