"""`simulate`: methods learn online from simulated raters, and the run that does best becomes a version."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from backtalk.errors import BacktalkError, InputError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.held_out import References
from backtalk.evidence.verdict.indirect import HeldOutOutputs
from backtalk.feedback.teachers import Question, Teacher
from backtalk.learning.online.learner import Collapse, OnlineLearner
from backtalk.learning.regulation.registry import FILE_NAME
from backtalk.learning.simulation.bandit_task import OutsideRun, RunScorer, ScoredTeacher
from backtalk.learning.simulation.teachers import RaterTeacher, RewardTeacher, TeacherRouter
from backtalk.reports.simulation import REPORT, write_simulation
from backtalk.results.online import SimulatedRun, Simulation
from backtalk.settings import Section
from backtalk.workflows.judge import judging
from backtalk.workflows.judge.held_out_outputs import candidate_outputs
from backtalk.workflows.learn.editing import load_marker
from backtalk.workflows.learn.saving import save_version
from backtalk.workflows.online.online_config import OnlineConfig, add_regulator
from backtalk.workflows.online.simulation_setup import SimulationSetup, find_reward, set_up_simulation
from backtalk.workflows.versions.weights import load_origin
from backtalk.workflows.workspace import Workspace

_LISTED = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


class SimulationOptions(Section):
    """The options of `simulate`."""

    path: Path
    method: Annotated[Sequence[str], Field(min_length=1), _LISTED] = ("er",)
    seed: Annotated[Sequence[Annotated[int, Field(ge=0, lt=2**63)]], Field(min_length=1), _LISTED] = (0,)
    dev: Path | None = None
    keep: Path | None = None
    from_version: int = 0
    reward: str | Callable[..., float] | None = None
    marker: int | None = None
    frozen: Path | None = None
    settings: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class _Trained:
    """A run's model, at its last good state."""

    course: OnlineConfig
    run: SimulatedRun
    learner: OnlineLearner
    witness: HeldOutOutputs

    @property
    def merit(self) -> tuple[bool, float]:
        state = self.learner.state
        return not self.run.stopped, state.scores.get(state.best_step, -self.run.late_regret)


def simulate(workspace: Workspace, brief: SimulationOptions) -> Simulation:
    courses = [OnlineConfig.of(workspace, label, brief.settings, brief.frozen) for label in dict.fromkeys(brief.method)]
    stage, special = _prepare(workspace, brief, courses)
    runs, best, failure = [], None, None
    for course, seed in ((course, seed) for course in courses for seed in dict.fromkeys(brief.seed)):
        run, trained, failure = _run(workspace, stage, course, seed, special)
        runs.append(run)
        if trained and (best is None or trained.merit > best.merit):
            best = trained
        del trained
        if failure and not isinstance(failure, Collapse):
            break
    if best is None:
        raise type(failure or InputError())(
            f"{runs[-1].stopped or 'No line gave anything to learn from.'} There was no good state to keep yet."
        )
    failed = failure if best.run.stopped or not isinstance(failure, Collapse) else None
    result = _keep(workspace, stage, best, runs, sound=not failed)
    if failed:
        raise type(failed)(f"{runs[-1].stopped} The last good state is version {result.version}; see {result.report}.")
    return result


def open_bandit_task(
    workspace: Workspace, brief: SimulationOptions
) -> tuple[SimulationSetup, Callable[[str, int], OutsideRun]]:
    """Return the stage for outside learners, and what starts a run of a name with a seed."""
    course = OnlineConfig.of(workspace, "er", brief.settings, None)
    stage, special = _prepare(workspace, brief, [course])

    def enter(name: str, seed: int) -> OutsideRun:
        return OutsideRun(name, seed, stage.contest, _teacher(stage, course, seed, special), course.online.evaluations)

    return stage, enter


def static_run(stage: SimulationSetup, runs: Sequence[SimulatedRun]) -> SimulatedRun:
    """Return what the starting model gets on the longest run's lines, if it shows its best and never learns."""
    contest, referee = stage.contest, RunScorer(stage.contest)
    if contest.select:
        referee.examine([contest.static[source] for source in contest.select])
    if runs and (longest := max(runs, key=lambda run: run.lines)).lines:
        sources = contest.order(longest.seed)[: longest.lines]
        shown = enumerate((source, contest.static[source]) for source in sources)
        referee.watch(
            [Question(line=at, action="none", source=source, translation=text) for at, (source, text) in shown]
        )
    return _scored(stage, referee.result("static", 0), contest.static)


def _prepare(
    workspace: Workspace, brief: SimulationOptions, courses: Sequence[OnlineConfig]
) -> tuple[SimulationSetup, dict[str, Teacher]]:
    """Return the stage, and the teachers that answer in place of the simulated raters, by action."""
    regulated = any(course.method == "regulated" for course in courses)
    if not regulated and (brief.frozen or brief.marker is not None):
        raise InputError("--frozen and --marker are for --method regulated.")
    if len({(course.raters.metric, course.online.oracle, course.online.passes) for course in courses}) > 1:
        raise InputError("All methods must have the same `metric`, `oracle` and `passes`, or they cannot be compared.")
    if any(course.online.effort != "actions" for course in courses):
        raise InputError("Simulated raters take no time, so `effort` must be actions. Add --set effort=actions.")
    reward = find_reward(workspace, brief.reward or courses[0].raters.metric)
    special: dict[str, Teacher] = {} if brief.marker is None else {"marking": load_marker(workspace, brief.marker)}
    stage = set_up_simulation(
        workspace, brief.path, brief.dev, brief.keep, brief.from_version, reward, courses[0].online
    )
    for course in courses:
        course.check(stage.contest.select)
    if brief.reward:
        special |= dict.fromkeys(("score", "preference"), RewardTeacher(stage.contest))
    return stage, special


def _teacher(stage: SimulationSetup, course: OnlineConfig, seed: int, special: Mapping[str, Teacher]) -> Teacher:
    return TeacherRouter(RaterTeacher(stage.contest.references, course.raters, stage.contest.language, seed), special)


def _run(
    workspace: Workspace, stage: SimulationSetup, course: OnlineConfig, seed: int, special: Mapping[str, Teacher]
) -> tuple[SimulatedRun, _Trained | None, BacktalkError | None]:
    contest, referee, started = stage.contest, RunScorer(stage.contest), time.monotonic()
    policy = load_origin(workspace, stage.origin)

    def evaluate() -> float:
        return referee.examine([each.text for each in policy.translate(list(contest.select))]).chrf

    sources = contest.order(seed)
    learner = course.learner(policy, sources, seed, contest.select, evaluate)
    if contest.select:
        learner.state.scores[0] = referee.examine([contest.static[source] for source in contest.select]).chrf
    teacher = ScoredTeacher(_teacher(stage, course, seed, special), referee)
    failure: BacktalkError | None = None
    try:
        with workspace.progress.task(f"Training {course.label}, seed {seed}, on {len(sources):,} lines") as advance:
            while learner.may_show():
                referee.watch(learner.show(teacher))
                learner.listen(teacher, last=True)
                advance(learner.state.share)
    except BacktalkError as error:
        failure = error
    failure = learner.finish(failure)
    learner.state.seconds = time.monotonic() - started
    stopped = f"{course.label} with seed {seed} stopped by line {learner.state.shown:,}. {failure}" if failure else None
    convergence = learner.diagnostics.estimates() if learner.diagnostics else None
    run = replace(referee.result(course.label, seed), convergence=convergence, stopped=stopped)
    if stopped:
        workspace.progress.note(stopped)
    if not learner.state.best_step:
        return run, None, failure
    witness = candidate_outputs(workspace, policy, stage.split)
    run = _scored(stage, run, {source: output.text for source, output in witness.outputs.items()})
    return run, _Trained(course, run, learner, witness), failure


def _scored(stage: SimulationSetup, run: SimulatedRun, texts: Mapping[str, str]) -> SimulatedRun:
    def score(name: str, lines: References) -> float:
        return get_metric(name, stage.contest.language).overall([texts[each] for each in lines], list(lines.values()))

    evidence = stage.split.evidence
    judged = {source: evidence.judge[source] for source in evidence.judged}
    scores = {name: score(name, judged) for name in ("BLEU", "chrF", "TER") if judged}
    return replace(run, scores=scores, keep=score("BLEU", evidence.keep) if evidence.keep else None)


def _keep(
    workspace: Workspace, stage: SimulationSetup, best: _Trained, runs: list[SimulatedRun], sound: bool
) -> Simulation:
    run, baseline = best.run, judging.baseline_outputs(workspace, stage.split)
    manifest = best.course.manifest(workspace, stage.origin, best.learner, run.seed, "simulation")
    static = static_run(stage, runs)

    def add_files(folder: Path) -> None:
        add_regulator(best.learner, folder)
        write_simulation(folder / REPORT, static, runs, run, manifest)

    report = save_version(
        workspace, manifest, best.learner.method.policy, stage.split, best.witness, baseline, add_files
    )
    judgement, folder = (
        judging.conclude(workspace, report, may_promote=sound),
        workspace.versions.path(manifest.version),
    )
    return Simulation(
        **{name: getattr(judgement, name) for name in ("version", "verdict", "promoted", "reasons")},
        **{name: getattr(run, name) for name in ("method", "seed", "cumulative_reward", "regret", "cost")},
        static=static,
        runs=runs,
        judgement=judgement,
        report=folder / REPORT,
        regulator=folder / FILE_NAME if (folder / FILE_NAME).exists() else None,
    )
