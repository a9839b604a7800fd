"""`simulate`: methods learn online from simulated raters, and the best run becomes a version."""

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
from backtalk.learning.online.learner import OnlineLearner, PolicyCollapse
from backtalk.learning.registry import DEFAULT_ONLINE_METHOD
from backtalk.learning.regulation.method import Regulated
from backtalk.learning.regulation.registry import REGULATOR_FILE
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

_AS_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


class SimulationOptions(Section):
    """The options of `simulate`."""

    path: Path
    method: Annotated[Sequence[str], Field(min_length=1), _AS_LIST] = (DEFAULT_ONLINE_METHOD,)
    seed: Annotated[Sequence[Annotated[int, Field(ge=0, lt=2**63)]], Field(min_length=1), _AS_LIST] = (0,)
    dev: Path | None = None
    keep: Path | None = None
    from_version: int = 0
    reward: str | Callable[..., float] | None = None
    marker: int | None = None
    frozen: Path | None = None
    settings: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class _TrainedRun:
    """A finished run, with its model restored to the best checkpoint."""

    config: OnlineConfig
    run: SimulatedRun
    learner: OnlineLearner
    outputs: HeldOutOutputs

    @property
    def rank(self) -> tuple[bool, float]:
        """A run that finished beats a run that failed. Then the validation score decides, or else the late regret."""
        state = self.learner.state
        return not self.run.stopped, state.scores.get(state.best_step, -self.run.late_regret)


def simulate(workspace: Workspace, options: SimulationOptions) -> Simulation:
    labels = dict.fromkeys(options.method)
    configs = [OnlineConfig.of(workspace, label, options.settings, options.frozen) for label in labels]
    setup, overrides = _prepare(workspace, options, configs)
    runs, best, failure = [], None, None
    for config, seed in ((config, seed) for config in configs for seed in dict.fromkeys(options.seed)):
        run, trained, failure = _run(workspace, setup, config, seed, overrides)
        runs.append(run)
        if trained and (best is None or trained.rank > best.rank):
            best = trained
        del trained
        if failure and not isinstance(failure, PolicyCollapse):
            break
    if best is None:
        raise type(failure or InputError())(
            f"{runs[-1].stopped or 'No line gave anything to learn from.'} There was no good state to keep yet."
        )
    failed = failure if best.run.stopped or not isinstance(failure, PolicyCollapse) else None
    result = _save_best(workspace, setup, best, runs, may_promote=not failed)
    if failed:
        raise type(failed)(f"{runs[-1].stopped} The last good state is version {result.version}; see {result.report}.")
    return result


def open_bandit_task(
    workspace: Workspace, options: SimulationOptions
) -> tuple[SimulationSetup, Callable[[str, int], OutsideRun]]:
    """Set up the task for external learners. Also return a function that starts a run, given a name and a seed."""
    config = OnlineConfig.of(workspace, DEFAULT_ONLINE_METHOD, options.settings, None)
    setup, overrides = _prepare(workspace, options, [config])

    def start_run(name: str, seed: int) -> OutsideRun:
        return OutsideRun(name, seed, setup.task, _teacher(setup, config, seed, overrides), config.online.evaluations)

    return setup, start_run


def static_run(setup: SimulationSetup, runs: Sequence[SimulatedRun]) -> SimulatedRun:
    """Return the baseline run: the starting model translates the longest run's lines, and never learns."""
    task, scorer = setup.task, RunScorer(setup.task)
    if task.select:
        scorer.score_select_part([task.static[source] for source in task.select])
    if runs and (longest := max(runs, key=lambda run: run.lines)).lines:
        sources = task.order(longest.seed)[: longest.lines]
        shown = enumerate((source, task.static[source]) for source in sources)
        scorer.watch(
            [Question(line=at, action="none", source=source, translation=text) for at, (source, text) in shown]
        )
    return _with_test_scores(setup, scorer.result("static", 0), task.static)


def _prepare(
    workspace: Workspace, options: SimulationOptions, configs: Sequence[OnlineConfig]
) -> tuple[SimulationSetup, dict[str, Teacher]]:
    """Return the setup, and for some actions a teacher that answers in place of the simulated raters."""
    regulated = any(config.method == Regulated.name for config in configs)
    if not regulated and (options.frozen or options.marker is not None):
        raise InputError("--frozen and --marker are for --method regulated.")
    if len({(config.raters.metric, config.online.oracle, config.online.passes) for config in configs}) > 1:
        raise InputError("All methods must have the same `metric`, `oracle` and `passes`, or they cannot be compared.")
    if any(config.online.effort != "actions" for config in configs):
        raise InputError("Simulated raters take no time, so `effort` must be actions. Add --set effort=actions.")
    reward = find_reward(workspace, options.reward or configs[0].raters.metric)
    overrides: dict[str, Teacher] = (
        {} if options.marker is None else {"marking": load_marker(workspace, options.marker)}
    )
    setup = set_up_simulation(
        workspace, options.path, options.dev, options.keep, options.from_version, reward, configs[0].online
    )
    for config in configs:
        config.check(setup.task.select)
    if options.reward:
        overrides |= dict.fromkeys(("score", "preference"), RewardTeacher(setup.task))
    return setup, overrides


def _teacher(setup: SimulationSetup, config: OnlineConfig, seed: int, overrides: Mapping[str, Teacher]) -> Teacher:
    return TeacherRouter(RaterTeacher(setup.task.references, config.raters, setup.task.language, seed), overrides)


def _run(
    workspace: Workspace, setup: SimulationSetup, config: OnlineConfig, seed: int, overrides: Mapping[str, Teacher]
) -> tuple[SimulatedRun, _TrainedRun | None, BacktalkError | None]:
    task, scorer, started = setup.task, RunScorer(setup.task), time.monotonic()
    policy = load_origin(workspace, setup.origin)

    def evaluate() -> float:
        return scorer.score_select_part([each.text for each in policy.translate(list(task.select))]).chrf

    sources = task.order(seed)
    learner = config.learner(policy, sources, seed, task.select, evaluate)
    if task.select:
        learner.state.scores[0] = scorer.score_select_part([task.static[source] for source in task.select]).chrf
    teacher = ScoredTeacher(_teacher(setup, config, seed, overrides), scorer)
    failure: BacktalkError | None = None
    try:
        with workspace.progress.task(f"Training {config.label}, seed {seed}, on {len(sources):,} lines") as advance:
            while learner.may_show():
                scorer.watch(learner.show(teacher))
                learner.listen(teacher, last=True)
                advance(learner.state.share)
    except BacktalkError as error:
        failure = error
    failure = learner.finish(failure)
    learner.state.seconds = time.monotonic() - started
    stopped = f"{config.label} with seed {seed} stopped by line {learner.state.shown:,}. {failure}" if failure else None
    convergence = learner.diagnostics.estimates() if learner.diagnostics else None
    run = replace(scorer.result(config.label, seed), convergence=convergence, stopped=stopped)
    if stopped:
        workspace.progress.note(stopped)
    if not learner.state.best_step:
        return run, None, failure
    outputs = candidate_outputs(workspace, policy, setup.partition)
    run = _with_test_scores(setup, run, {source: output.text for source, output in outputs.outputs.items()})
    return run, _TrainedRun(config, run, learner, outputs), failure


def _with_test_scores(setup: SimulationSetup, run: SimulatedRun, texts: Mapping[str, str]) -> SimulatedRun:
    """Add to a run the scores of its final translations on the judge part and the keep set."""

    def score(name: str, lines: References) -> float:
        return get_metric(name, setup.task.language).overall([texts[each] for each in lines], list(lines.values()))

    held_out = setup.partition.held_out_data
    judged = {source: held_out.judge[source] for source in held_out.judged}
    scores = {name: score(name, judged) for name in ("BLEU", "chrF", "TER") if judged}
    return replace(run, scores=scores, keep=score("BLEU", held_out.keep) if held_out.keep else None)


def _save_best(
    workspace: Workspace, setup: SimulationSetup, best: _TrainedRun, runs: list[SimulatedRun], may_promote: bool
) -> Simulation:
    run, baseline = best.run, judging.baseline_outputs(workspace, setup.partition)
    manifest = best.config.manifest(workspace, setup.origin, best.learner, run.seed, "simulation")
    static = static_run(setup, runs)

    def add_files(folder: Path) -> None:
        add_regulator(best.learner, folder)
        write_simulation(folder / REPORT, static, runs, run, manifest)

    report = save_version(
        workspace, manifest, best.learner.method.policy, setup.partition, best.outputs, baseline, add_files
    )
    judgement = judging.record_verdict(workspace, report, may_promote=may_promote)
    folder = workspace.versions.path(manifest.version)
    return Simulation(
        **{name: getattr(judgement, name) for name in ("version", "verdict", "promoted", "reasons")},
        **{name: getattr(run, name) for name in ("method", "seed", "cumulative_reward", "regret", "cost")},
        static=static,
        runs=runs,
        judgement=judgement,
        report=folder / REPORT,
        regulator=folder / REGULATOR_FILE if (folder / REGULATOR_FILE).exists() else None,
    )
