"""`learn`: train a candidate, judge it, and promote it if it is better."""

import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from backtalk.errors import InputError
from backtalk.evidence.metrics.plugins import load_callable
from backtalk.evidence.metrics.rewards import FunctionReward
from backtalk.evidence.verdict.next_steps import explain_shortage
from backtalk.feedback.record import Kind
from backtalk.feedback.visitors import PENDING
from backtalk.learning.auto import MethodPlan
from backtalk.results import Judgement
from backtalk.storage.database.pages import count_training
from backtalk.storage.database.records import count_kinds
from backtalk.storage.manifest import Manifest, Origin, from_ranges, ranges_by_reason, to_ranges
from backtalk.storage.model_directory import MANIFEST
from backtalk.workflows.feedback.auditing import filter_feedback
from backtalk.workflows.judge import judging
from backtalk.workflows.judge.held_out_outputs import candidate_outputs
from backtalk.workflows.judge.partition import Partition, partition_sources, remember_test_sets
from backtalk.workflows.learn import estimators
from backtalk.workflows.learn.candidate import Candidate, run_controls
from backtalk.workflows.learn.run_plan import LearnOptions, RunPlan, clear_run
from backtalk.workflows.learn.saving import save_version
from backtalk.workflows.versions.pipelines import convert_version
from backtalk.workflows.versions.switching import new_manifest
from backtalk.workflows.versions.weights import learned_from_erased, load_origin, origin_of_model, starting_origin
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
    settings = plan.settings if plan else request.settings(workspace.settings.learn)
    name = settings.reward or ""
    user_reward = FunctionReward(name, function or load_callable(name)) if ":" in name else None
    method_plan = MethodPlan(
        (plan.request if plan else request).method, settings, workspace.settings.target_language, user_reward
    )
    if plan is None:
        _check_request(workspace, request, method_plan)
        origin = _base_origin(workspace, request.base) if request.base else starting_origin(workspace, request.parent)
    else:
        origin = plan.origin
        for number in workspace.versions.numbers()[-1:]:
            if workspace.versions.manifest(number).run == plan.run:
                return _finish(workspace, judging.judge(workspace, number, dev, keep))
    remember_test_sets(workspace, dev, keep)
    policy = load_origin(workspace, origin)
    if origin.parent is not None:
        convert_version(workspace, origin.parent, policy)
    partition = partition_sources(workspace, page=plan.page if plan else settings.page_records)
    with workspace.database.reading() as connection:
        total = count_training(connection, partition.page.newest)
    if plan is None:
        kept, filtered, warnings = filter_feedback(workspace, settings, partition.page, partition.train)
        plan = RunPlan(
            run=uuid.uuid4().hex,
            request=request,
            settings=settings,
            origin=origin,
            page=partition.page,
            total=total,
            records=to_ranges(kept),
            held_out=to_ranges(partition.held_out),
            select=partition.held_out_data.select,
            filtered=ranges_by_reason(filtered),
            warnings=warnings,
        )
        _announce_waiting(workspace, filtered)
    usable = {number for number, record in partition.train.items() if record.moderation != "rejected"}
    if gone := set(from_ranges(plan.records)) - usable:
        raise InputError(
            f"{len(gone):,} records of that run have been retracted or rejected. Run `learn` without --resume."
        )
    if total != plan.total and plan.page.count > 1:
        raise InputError("Records of that run have been retracted or restored. Run `learn` without --resume.")
    feedback = {number: partition.train[number] for number in from_ranges(plan.records)}
    kinds: set[Kind] = {kind for record in feedback.values() for kind in record.kinds}
    if any(method.needs_estimator(kind) for kind, method in method_plan.methods().items() if kind in kinds):
        number = plan.estimator or settings.estimator or estimators.estimator_for_run(workspace, partition, plan)
        if number in learned_from_erased(workspace).estimators:
            raise InputError(
                f"Estimator {number} learned from erased records. Run `backtalk reward train` for another."
            )
        plan = plan.model_copy(update={"estimator": number})
        method_plan = replace(method_plan, reward=estimators.load_for_training(workspace, number))
    candidate = Candidate(workspace, plan, policy, method_plan, feedback, started)
    _announce_split(workspace, partition, plan.request.controls)

    judging_starts = time.monotonic()
    baseline = judging.baseline_outputs(workspace, partition, cached=plan.request.minutes is None)
    use, curve, used = candidate.train(judging_seconds=time.monotonic() - judging_starts)
    held_out = candidate_outputs(workspace, policy, partition)
    with_controls = plan.request.controls and partition.held_out_data.judged

    manifest = new_manifest(
        workspace,
        origin,
        run=plan.run,
        method=plan.request.method,
        seed=plan.request.seed,
        settings=used,
        feedback=use,
        curve=curve,
        controls=run_controls(workspace, candidate.plan, method_plan, feedback, partition, held_out.outputs)
        if with_controls
        else None,
    )
    report = save_version(workspace, manifest, policy, partition, held_out, baseline)
    return _finish(workspace, judging.record_verdict(workspace, report))


def _earlier_plan(workspace: Workspace, request: LearnOptions) -> RunPlan | None:
    if not RunPlan.exists(workspace.run_folder):
        workspace.progress.note("There is no unfinished run to resume, so this is a new one.")
        return None
    plan = RunPlan.load(workspace.run_folder)
    plan.check_unchanged(request, workspace.settings.learn)
    workspace.progress.note(f"Resuming the unfinished run of {plan.request.method}, with seed {plan.request.seed}.")
    return plan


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


def _announce_waiting(workspace: Workspace, set_aside: dict[int, str]) -> None:
    if waiting := sum(reason == PENDING for reason in set_aside.values()):
        workspace.progress.note(
            f"{waiting:,} records have a visitor's text, and are not learned from until they are approved. "
            "`backtalk review` lists them."
        )


def _announce_split(workspace: Workspace, partition: Partition, controls: bool) -> None:
    note, evidence = workspace.progress.note, partition.held_out_data
    raters = Counter(record.rater for record in partition.train.values())
    if len(raters) == 1 and None not in raters:
        note("All of the feedback comes from one rater, so nothing shows whether others would agree with it.")
    if evidence.select or evidence.judged or partition.held_out:
        unused = f" The {len(partition.held_out):,} records on those sources are not trained on, for a fair verdict."
        note(
            f"Held out: {len(evidence.select):,} sources to pick a checkpoint, and {len(evidence.judged):,} to judge."
            + (unused if partition.held_out else "")
        )
    else:
        note("No sources are held out, so the run keeps its last checkpoint.")
    if lacking := explain_shortage(len(evidence.judged)):
        note(lacking)
    if controls and not evidence.judged:
        note("The controls are left out, since there are no references to score them on.")


def _finish(workspace: Workspace, judgement: Judgement) -> Judgement:
    clear_run(workspace.run_folder)
    return judgement
