"""The steps of a `learn` that trains: planning the run, training the candidate, and judging it."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from backtalk.errors import InputError
from backtalk.evidence.audit.filters import FLAGGED
from backtalk.evidence.metrics.plugins import load_callable
from backtalk.evidence.metrics.rewards import FunctionReward
from backtalk.feedback.record import Kind
from backtalk.learning.auto import MethodPlan
from backtalk.models.policy import Policy
from backtalk.results import Judgement
from backtalk.storage.database.corrections import chosen_trust
from backtalk.storage.database.pages import count_training
from backtalk.storage.database.records import count_kinds
from backtalk.storage.manifest import Manifest, Origin, Ranges, from_ranges, in_ranges, ranges_by_reason, to_ranges
from backtalk.storage.model_directory import MANIFEST
from backtalk.workflows.feedback.auditing import filter_feedback
from backtalk.workflows.judge import judging
from backtalk.workflows.judge.held_out_outputs import candidate_outputs
from backtalk.workflows.judge.partition import Partition, partition_sources, remember_test_sets
from backtalk.workflows.learn import estimators
from backtalk.workflows.learn.ancestry import first_model
from backtalk.workflows.learn.announcing import announce_split, announce_start, announce_waiting
from backtalk.workflows.learn.candidate import Candidate, run_controls
from backtalk.workflows.learn.nothing_new import without_training
from backtalk.workflows.learn.run_plan import LearnOptions, RunPlan, clear_run
from backtalk.workflows.learn.saving import save_version
from backtalk.workflows.learn.starting_point import Start, run_context
from backtalk.workflows.versions.pipelines import convert_version
from backtalk.workflows.versions.switching import new_manifest
from backtalk.workflows.versions.weights import learned_from_erased, load_origin, origin_of_model, starting_origin
from backtalk.workflows.workspace import Workspace


class TrainingRun:
    """A run of `learn`, new or resumed. `started` is the time from which `--minutes` counts."""

    def __init__(
        self,
        workspace: Workspace,
        request: LearnOptions,
        resumed: RunPlan | None,
        function: Callable[..., float] | None,
        started: float,
    ):
        self._workspace, self._request, self._started = workspace, request, started
        self._settings = resumed.settings if resumed else request.settings(workspace.settings.learn)
        name = self._settings.reward or ""
        reward = FunctionReward(name, function or load_callable(name)) if ":" in name else None
        self._methods = MethodPlan(request.method, self._settings, workspace.settings.target_language, reward)

    def start(self, start: Start | None, dev: Path | None, keep: Path | None) -> Judgement:
        """Plan and perform a new run. `start` is None if the options say where the run starts."""
        workspace, request, start = self._workspace, self._request, start or Start()
        _check_request(workspace, request, self._methods)
        origin = start.origin or (
            _base_origin(workspace, request.base) if request.base else starting_origin(workspace, request.parent)
        )
        has_new_tests = remember_test_sets(workspace, dev, keep)
        policy = self._load(origin)
        partition = partition_sources(workspace, page=self._settings.page_records)
        plan = self._plan(start, origin, partition)
        if plan.inherited and origin.parent and _count_flagged(plan, plan.inherited.records):
            reason = f"version {origin.parent} learned from raters whom the audit now flags"
            origin, start = first_model(workspace, origin.parent), Start()
            update = {"origin": origin, "inherited": None, "afresh": reason, "select": partition.held_out_data.select}
            plan, policy = plan.model_copy(update=update | {"request": request}), self._load(origin)
        candidate = self._prepare(plan, policy, partition)
        if start.inherited and start.previous and not candidate.training.adds_to(start.known):
            return without_training(workspace, start.previous, has_new_tests, candidate.training.planned_use())
        return self._train_and_judge(candidate, policy, partition)

    def resume(self, plan: RunPlan, dev: Path | None, keep: Path | None) -> Judgement:
        workspace = self._workspace
        for number in workspace.versions.numbers()[-1:]:
            if workspace.versions.manifest(number).run == plan.run:
                return _finish(workspace, judging.judge(workspace, number, dev, keep))
        remember_test_sets(workspace, dev, keep)
        policy = self._load(plan.origin)
        partition = partition_sources(workspace, page=plan.page)
        usable = {number for number, record in partition.train.items() if record.moderation != "rejected"}
        if gone := set(from_ranges(plan.records)) - usable:
            raise InputError(
                f"{len(gone):,} records of that run have been retracted or rejected. Run `learn` without --resume."
            )
        if plan.page.count > 1 and _count_training(workspace, partition) != plan.total:
            raise InputError("Records of that run have been retracted or restored. Run `learn` without --resume.")
        return self._train_and_judge(self._prepare(plan, policy, partition), policy, partition)

    def _load(self, origin: Origin) -> Policy:
        policy = load_origin(self._workspace, origin)
        if origin.parent is not None:
            convert_version(self._workspace, origin.parent, policy)
        return policy

    def _plan(self, start: Start, origin: Origin, partition: Partition) -> RunPlan:
        workspace, request = self._workspace, self._request
        kept, filtered, warnings = filter_feedback(workspace, self._settings, partition.page, partition.train)
        announce_waiting(workspace, filtered)
        return RunPlan(
            run=uuid.uuid4().hex,
            # With the parent named, `--resume --from 0` is refused as a change.
            request=request.model_copy(update={"parent": origin.parent}) if start.inherited else request,
            settings=self._settings,
            origin=origin,
            page=partition.page,
            total=_count_training(workspace, partition),
            records=to_ranges(kept),
            held_out=to_ranges(partition.held_out),
            # A continued run is short, and keeps its last checkpoint, which has seen all of the new feedback.
            select={} if start.inherited else partition.held_out_data.select,
            filtered=ranges_by_reason(filtered),
            warnings=warnings,
            inherited=start.inherited,
            afresh=start.afresh,
            context=run_context(workspace, default=request.plain and request.minutes is None),
        )

    def _prepare(self, plan: RunPlan, policy: Policy, partition: Partition) -> Candidate:
        workspace, methods = self._workspace, self._methods
        feedback = {number: partition.train[number] for number in from_ranges(plan.records)}
        kinds: set[Kind] = {kind for record in feedback.values() for kind in record.kinds}
        if any(method.needs_estimator(kind) for kind, method in methods.methods().items() if kind in kinds):
            number = (
                plan.estimator or plan.settings.estimator or estimators.estimator_for_run(workspace, partition, plan)
            )
            if number in learned_from_erased(workspace).estimators:
                raise InputError(
                    f"Estimator {number} learned from erased records. Run `backtalk reward train` for another."
                )
            plan = plan.model_copy(update={"estimator": number})
            methods = replace(methods, reward=estimators.load_for_training(workspace, number))
        return Candidate(workspace, plan, policy, methods, feedback, self._started)

    def _train_and_judge(self, candidate: Candidate, policy: Policy, partition: Partition) -> Judgement:
        workspace, plan = self._workspace, candidate.plan
        announce_start(workspace, plan)
        candidate.announce()
        announce_split(workspace, partition, plan)

        trust = _inherited_trust(workspace, plan)
        judging_starts = time.monotonic()
        baseline = judging.baseline_outputs(workspace, partition, cached=plan.request.minutes is None, trust=trust)
        use, curve, used = candidate.train(judging_seconds=time.monotonic() - judging_starts)
        held_out = candidate_outputs(workspace, policy, partition, trust)
        with_controls = plan.request.controls and partition.held_out_data.judged

        manifest = new_manifest(
            workspace,
            plan.origin,
            run=plan.run,
            method=plan.request.method,
            seed=plan.request.seed,
            settings=used,
            feedback=use,
            curve=curve,
            context=plan.context,
            controls=run_controls(
                workspace, candidate.plan, candidate.methods, candidate.feedback, partition, held_out.outputs
            )
            if with_controls
            else None,
        )
        workspace.save_idle_use(None)
        report = save_version(workspace, manifest, policy, partition, held_out, baseline)
        return _finish(workspace, judging.record_verdict(workspace, report))


def _inherited_trust(workspace: Workspace, plan: RunPlan) -> float | None:
    """A continued version keeps its parent's trust in near matches, which saves translating the select part."""
    with workspace.database.reading() as connection:
        return chosen_trust(connection, plan.origin.parent) if plan.inherited and plan.origin.parent else None


def _count_training(workspace: Workspace, partition: Partition) -> int:
    with workspace.database.reading() as connection:
        return count_training(connection, partition.page.newest)


def _count_flagged(plan: RunPlan, learned: Ranges) -> int:
    return sum(in_ranges(learned, number) for number in from_ranges(plan.filtered.get(FLAGGED, [])))


def _base_origin(workspace: Workspace, base: str) -> Origin:
    """The model gets the project's `prompt`. Without one, a version for the same languages keeps its own prompt."""
    settings = workspace.settings
    prompt = settings.prompt
    if prompt is not None:
        workspace.progress.note(f"{base} gets the `prompt` from backtalk.toml: {prompt!r}.")
    else:
        with suppress(OSError, ValueError):
            version = Manifest.model_validate_json(Path(base, MANIFEST).read_bytes())
            if (version.source_language, version.target_language) == (
                settings.source_language,
                settings.target_language,
            ):
                prompt = version.prompt
    return origin_of_model(workspace, base).model_copy(update={"prompt": prompt})


def _check_request(workspace: Workspace, request: LearnOptions, method_plan: MethodPlan) -> None:
    """Refuse what cannot work, before a model is downloaded."""
    if request.base and "parent" in request.model_fields_set:
        raise InputError("Give either --from or --base: a run has one starting point.")
    methods = method_plan.methods()
    if "reward" in request.overrides and not any(method.takes_reward for method in methods.values()):
        raise InputError(f"The method {request.method} takes no reward. Add --method rl, mrt, mix or dc.")
    with workspace.database.reading() as connection:
        kinds = count_kinds(connection)
    if not kinds:
        raise InputError("There is no feedback to learn from. Add some with `backtalk import FILE`.")
    if not kinds.keys() & methods.keys():
        raise InputError(
            f"The method {request.method} learns from feedback of the kind {' or '.join(methods)}, and this "
            f"project has only {' and '.join(kinds)}. Leave out --method to use that."
        )


def _finish(workspace: Workspace, judgement: Judgement) -> Judgement:
    clear_run(workspace.run_folder)
    return judgement
