"""`learn` for an outside engine: choosing how it uses the feedback, and judging that as a version."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import get_args

from backtalk.errors import BacktalkError, InputError
from backtalk.evidence.audit.filters import FILTERS
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.held_out import References, trusted_reference
from backtalk.evidence.verdict.next_steps import explain_shortage
from backtalk.feedback.record import Record
from backtalk.reports.verdict import write_report
from backtalk.results import Judgement, LessonSummary
from backtalk.settings import MIN_ESTIMATOR_SOURCES, EngineName, Service
from backtalk.storage.manifest import LOCAL, FeedbackUse, Manifest, merge_ranges, ranges_by_reason, to_ranges
from backtalk.storage.model_directory import REPORT
from backtalk.text.source_keys import source_key
from backtalk.translation.engine import Objections
from backtalk.translation.outside.base import OutsideEngine
from backtalk.translation.pipeline import Knowledge
from backtalk.workflows.feedback.auditing import filter_feedback
from backtalk.workflows.judge import judging
from backtalk.workflows.judge.held_out_outputs import outside_outputs
from backtalk.workflows.judge.partition import Partition, partition_sources, remember_test_sets
from backtalk.workflows.learn.estimators import estimator_for
from backtalk.workflows.learn.nothing_new import without_training
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.versions.knowledge import KnowledgeLoader
from backtalk.workflows.versions.pipelines import open_pipeline, translate_all
from backtalk.workflows.versions.switching import untrained_manifest
from backtalk.workflows.versions.weights import engine_name, origin_of_version, require_weights
from backtalk.workflows.workspace import Workspace

METHOD = "prompting"
_MIN_SELECT_LINES, _MAX_SELECT_LINES = 10, 100
_ENOUGH_CORRECTIONS = 80
# A way must gain this much chrF to replace the best so far. The samples of a line cost several requests.
_MIN_GAIN = 0.3
_UNUSED = "this version does not use feedback of that kind or origin"
# These settings choose the feedback. All others are about training.
_SELECTING = {*FILTERS, "drop_flagged", "trust_visitors", "max_per_visitor", "page_records"}

Change = dict[str, object]


def outside_start(workspace: Workspace, request: LearnOptions) -> tuple[int | None, LearnOptions]:
    """Return the outside version that the request is about, or else None and the request for training."""
    current = workspace.history().current
    trains = request.method != "auto" or request.controls or not request.overrides.keys() <= _SELECTING
    if request.base:
        return None, request
    if "parent" in request.model_fields_set:
        version = request.parent
    elif engine_name(workspace, current) != LOCAL:
        version = 0 if trains else current
    elif workspace.settings.engine:
        return None, request.model_copy(update={"base": workspace.versions.manifest(current).base_model})
    else:
        return None, request
    if trains or engine_name(workspace, version) not in get_args(EngineName):
        # A misspelt setting gets its own error.
        request.settings(workspace.settings.learn)
        require_weights(workspace, version)
    return None if engine_name(workspace, version) == LOCAL else version, request


def learn_prompting(
    workspace: Workspace, version: int, request: LearnOptions, dev: Path | None, keep: Path | None
) -> Judgement:
    """Make a version that differs from `version` only in how it uses the feedback, and judge it."""
    deadline = time.monotonic() + 60 * request.minutes if request.minutes else None
    settings, engine = request.settings(workspace.settings.learn), open_pipeline(workspace, version).engine
    assert isinstance(engine, OutsideEngine)
    has_new_tests = remember_test_sets(workspace, dev, keep)
    partition = partition_sources(workspace, page=settings.page_records)
    kept, filtered, warnings = filter_feedback(workspace, settings, partition.page, partition.train)
    if not kept:
        raise InputError("There is no feedback to learn from. Add some with `backtalk import FILE`.")
    if request.plain and not has_new_tests and (previous := _version_that_saw(workspace, version, kept)):
        return without_training(workspace, previous, has_new_tests=False)

    # The engine's service has the project's style note filled in, which a version must not keep as its own.
    service = workspace.versions.manifest(version).service if version else Service(url=engine.service.url)
    assert service is not None
    manifest = untrained_manifest(workspace, origin_of_version(workspace, version), engine.name, service)
    held_out = partition.held_out_data
    select = _lines_to_choose_on(held_out.select, kept.values(), workspace.settings.target_language)
    estimator = None
    if "samples" in engine.ways:
        estimator = _estimator(workspace, replace(partition, train=kept), filtered, request.seed)
    if not (changes := _changes(engine, service, kept.values(), estimator, bool(select))):
        more = "" if select else f" To compare ways of using corrections, `learn` needs about {_ENOUGH_CORRECTIONS}."
        raise InputError(
            f"The engine `{engine.name}` has no other way to use this feedback. Corrections and terms are served "
            f"already.{more} To train a local model on the feedback, run `backtalk learn --base MODEL`."
        )
    _announce(workspace, engine, partition, select, changes)
    if select:
        knowledge = KnowledgeLoader(workspace, None, [*held_out.judge, *held_out.select, *select])()
        service, scores = _choose(workspace, manifest, changes, select, knowledge, deadline)
    else:
        service, scores = service.model_copy(update={k: v for each in changes for k, v in each.items()}), {}

    lessons, used = _summarise(engine, service, kept)
    use = FeedbackUse(
        newest=partition.page.newest,
        learned=to_ranges(used),
        held_out=to_ranges(partition.held_out),
        set_aside=ranges_by_reason(filtered | dict.fromkeys(kept.keys() - used, _UNUSED)),
        lessons=lessons,
        warnings=warnings,
    )
    manifest = manifest.model_copy(
        update={
            "service": service,
            "method": METHOD,
            "seed": request.seed,
            "learned_from": "log",
            "settings": service.model_dump(include={*engine.ways, "estimator"}),
            "feedback": use,
            "tried": scores,
        }
    )
    return _judge_and_add(workspace, manifest, partition)


def _version_that_saw(workspace: Workspace, start: int, kept: Iterable[int]) -> int | None:
    """Return the last version that `learn` made from `start`, or else `start`, if its run had just these records."""
    manifests = reversed(workspace.versions.readable_manifests().values())
    last = next((each for each in manifests if each.method == METHOD and start in (each.parent, each.version)), None)
    if last and merge_ranges(last.feedback.learned, last.feedback.set_aside.get(_UNUSED, [])) == to_ranges(kept):
        return last.version
    return None


def _judge_and_add(workspace: Workspace, manifest: Manifest, partition: Partition) -> Judgement:
    """The version is added only once the service has given all answers, so a failure leaves none behind."""
    baseline = judging.baseline_outputs(workspace, partition)
    outputs = outside_outputs(workspace, open_pipeline(workspace, manifest), partition.held_out_data)
    report = judging.assess(workspace, manifest, partition, outputs, baseline)
    with workspace.versions.adding(manifest.version, manifest) as folder:
        write_report(report, folder / REPORT)
    workspace.save_idle_use(None)
    return judging.record_verdict(workspace, report)


def _lines_to_choose_on(select: References, train: Iterable[Record], language: str) -> References:
    """Return lines of the select part. If it is too small, a fifth of the train part's corrections are added.

    Nothing is trained on those corrections, and they are hidden from the prompts while the ways are tried.
    """
    if len(select) < _MIN_SELECT_LINES:
        found = {each.source: [text] for each in train if (text := trusted_reference(each, language))}
        select = select | {source: found[source] for source in sorted(found, key=source_key)[: len(found) // 5]}
    return dict(islice(select.items(), _MAX_SELECT_LINES)) if len(select) >= _MIN_SELECT_LINES else {}


def _estimator(workspace: Workspace, partition: Partition, filtered: Mapping[int, str], seed: int) -> int | None:
    """Return an estimator for the ratings and choices, or None if there are too few, or none can be trained."""
    judged = {record.source for record in partition.train.values() if {"rating", "preference"} & set(record.kinds)}
    if len(judged) < MIN_ESTIMATOR_SOURCES:
        return None
    try:
        return estimator_for(workspace, partition, Counter(filtered.values()), seed)
    except BacktalkError as error:
        workspace.progress.note(f"Choosing among samples by a reward estimator is not tried. {error}")
        return None


def _changes(
    engine: OutsideEngine, service: Service, records: Iterable[Record], estimator: int | None, can_score: bool
) -> list[Change]:
    """Return the changes to `service` that the feedback allows. Without references, only those that add feedback."""
    kinds = {kind for record in records if record.origin != "anonymous" or record.correction for kind in record.kinds}
    can_rank = estimator or ("correction" in kinds and not engine.takes_instructions)
    possible = {
        "examples": can_score and "correction" in kinds,
        "formality": can_score,
        "marks": "marking" in kinds,
        "liked": kinds & {"rating", "marking"},
        "samples": can_rank,
    }
    changes: list[Change] = []
    for name, values in engine.ways.items():
        if possible[name]:
            changes += [{name: value} for value in (values if can_score else values[-1:])]
    for change in changes:
        if "samples" in change:
            change["estimator"] = None if change["samples"] == 1 else estimator
    return [each for each in changes if service.model_copy(update=each) != service]


def _announce(
    workspace: Workspace, engine: OutsideEngine, partition: Partition, select: References, changes: list[Change]
) -> None:
    def requests(lines: Iterable[str]) -> int:
        sentences = {sentence for line in lines for sentence in engine.segmenter.split(line).sentences}
        return -(-len(sentences) // engine.questions_per_request)

    def per_sentence(samples: object) -> int:
        return len(engine.questions("", int(str(samples)), (), Objections()))

    held_out, now = partition.held_out_data, engine.service.samples
    ways = [per_sentence(each.get("samples", now)) for each in ({}, *changes)]
    # Both versions translate the judge part with the feedback and without it.
    judging = (ways[0] + max(ways)) * (requests(held_out.judge) + requests(held_out.sources))
    tried = f"{len(ways)} ways of using the feedback are tried on {len(select):,} sources, and the best is judged"
    plan = tried if select else "There are too few references to choose on, so all feedback is used. That is judged"
    workspace.progress.note(
        f"No weights are changed. {plan} on {len(held_out.judge):,}. This takes about "
        f"{sum(ways) * requests(select) + judging:,} requests to {engine.service.url}: fewer where answers are cached, "
        "and more where a translation needs a second try."
    )
    if lacking := explain_shortage(len(held_out.judged), can_compare=False):
        workspace.progress.note(lacking)


def _choose(
    workspace: Workspace,
    manifest: Manifest,
    changes: list[Change],
    select: References,
    knowledge: Knowledge,
    deadline: float | None,
) -> tuple[Service, dict[str, float]]:
    """Try each change in turn on the best way so far. Return the best way that is new, and each way's chrF."""
    chrf, scores = get_metric("chrF", workspace.settings.target_language), dict[Service, float]()
    names = list(dict.fromkeys(name for each in changes for name in each))

    def describe(way: Service) -> str:
        values = {name: getattr(way, name) for name in names}
        return ", ".join(f"{name} = {str(value).lower()}" for name, value in values.items())

    def score(way: Service) -> float:
        pipeline = open_pipeline(workspace, manifest.model_copy(update={"service": way}), knowledge=lambda: knowledge)
        outputs = translate_all(workspace, pipeline, describe(way), list(select))
        scores[way] = chrf.overall([each.text for each in outputs.values()], list(select.values()))
        workspace.progress.note(f"  chrF {scores[way]:.1f}")
        return scores[way]

    assert manifest.service is not None
    best = start = manifest.service
    score(start)
    for change in changes:
        if deadline and len(scores) > 1 and time.monotonic() > deadline:
            workspace.progress.note("The other ways are not tried, since --minutes has run out.")
            break
        way = best.model_copy(update=change)
        if score(way) > scores[best] + _MIN_GAIN:
            best = way
    if best == start:
        workspace.progress.note(f"No way clearly beat that of version {manifest.parent}. The next best is judged.")
        best = max((way for way in scores if way != start), key=scores.__getitem__)
    return best, {describe(way): value for way, value in scores.items()}


def _summarise(
    engine: OutsideEngine, service: Service, kept: Mapping[int, Record]
) -> tuple[list[LessonSummary], set[int]]:
    """Return how each kind of feedback is used, and the numbers of the records that are."""
    prompted = engine.takes_instructions
    examples = f", and the {service.examples} most similar are examples" * (prompted and service.examples > 0)
    uses = [
        ("correction", "memory", f"exact matches are served{examples}", True),
        ("marking", METHOD, "the errors in similar lines are named", prompted and service.marks),
        ("rating", METHOD, "well-rated translations of similar lines are examples", prompted and service.liked),
        *(
            (kind, "estimator", f"it chooses among {service.samples} samples", service.estimator)
            for kind in ("rating", "preference")
        ),
    ]
    lessons, used = [], set[int]()
    for kind, method, why, _ in (each for each in uses if each[3]):
        if records := {number: record for number, record in kept.items() if kind in record.kinds}:
            taken = {n for n, record in records.items() if method != METHOD or record.origin != "anonymous"}
            lessons.append(LessonSummary(kind, method, why, len(records), len(taken), len(taken)))
            used |= taken
    return lessons, used
