"""A model's outputs on held-out data: its translations, and its log-probabilities of texts that people judged."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING

from backtalk.errors import BacktalkError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.held_out import HeldOutData
from backtalk.evidence.verdict.indirect import HeldOutOutputs, TokenScores
from backtalk.storage.manifest import LOCAL
from backtalk.translation.outside.base import OutsideEngine
from backtalk.translation.pipeline import MatchedTranslation, Pipeline
from backtalk.workflows.judge.partition import Partition
from backtalk.workflows.learn import estimators
from backtalk.workflows.versions.knowledge import KnowledgeLoader
from backtalk.workflows.versions.pipelines import open_pipeline, translate_all, translate_version, translate_with
from backtalk.workflows.versions.weights import engine_name, load_version
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from backtalk.models.policy import Policy

_MAX_RECORDS = 1000
# The choices of trust in near matches, in log-odds. Another one must beat the default by `_DEFAULT_LEAD` chrF.
_DEFAULT_TRUST, _LESS_TRUST, _NO_TRUST = 0.0, -1.5, -math.inf
_DEFAULT_LEAD, _CLEAR_GAIN = 0.3, 1.0
_MIN_LINES_FOR_TRUST, _MAX_LINES_FOR_TRUST = 30, 100


def candidate_outputs(
    workspace: Workspace, policy: "Policy", partition: Partition, trust: float | None = None
) -> HeldOutOutputs:
    """Translate the held-out sources with the serving backend, and score the held-out feedback.

    Unless `trust` in near matches is given, it is chosen on the select part.
    """
    pipeline, sources = open_pipeline(workspace, policy), partition.held_out_data.sources
    outputs = translate_all(workspace, pipeline, "the candidate", sources) if sources else {}
    alone = HeldOutOutputs(outputs, _score_weak_feedback(partition, lambda: policy), {})
    return _add_served(workspace, pipeline, partition.held_out_data, alone, trust)


def version_outputs(
    workspace: Workspace, version: int, partition: Partition, *, cached: bool = True, trust: float | None = None
) -> HeldOutOutputs:
    """Return the same outputs as `candidate_outputs` for a version. An engine without weights gives no scores."""
    pipeline, sources = open_pipeline(workspace, version), partition.held_out_data.sources
    if isinstance(pipeline.engine, OutsideEngine):
        return outside_outputs(workspace, pipeline, partition.held_out_data)
    outputs = (translate_version if cached else translate_with)(workspace, version, sources)
    is_local = engine_name(workspace, version) == LOCAL
    scores = _score_weak_feedback(partition, lambda: load_version(workspace, version)) if is_local else {}
    alone = HeldOutOutputs(outputs, scores, {})
    return _add_served(workspace, pipeline, partition.held_out_data, alone, trust)


def outside_outputs(workspace: Workspace, pipeline: Pipeline, held_out: HeldOutData) -> HeldOutOutputs:
    """No trust in near matches is chosen for an outside engine, since `learn` chooses how many examples it gets."""
    engine, name = pipeline.engine, pipeline.engine.context.name
    assert isinstance(engine, OutsideEngine)
    engine.for_verdict = True
    alone = HeldOutOutputs(translate_all(workspace, pipeline, name, held_out.sources), {}, {})
    outputs = replace(_add_served(workspace, pipeline, held_out, alone, trust=0.0), trust=None)
    if not engine.fetched:
        return outputs
    first, last = (datetime.fromtimestamp(each, UTC).strftime("%Y-%m-%d %H:%M") for each in engine.fetched)
    when = f"at {first}" if first == last else f"between {first} and {last}"
    fetched = f"The answers of {name} ({engine.settings.model}) were fetched {when} UTC."
    return replace(outputs, fetched=f"{fetched} An outside model can change under its name.")


def _add_served(
    workspace: Workspace, pipeline: Pipeline, held_out: HeldOutData, alone: HeldOutOutputs, trust: float | None
) -> HeldOutOutputs:
    """Add the translations with the glossary, and with a memory that has no held-out line and no near copy of one."""
    knowledge = KnowledgeLoader(workspace, None, [*held_out.judge, *held_out.select])()
    if not held_out.judge or not knowledge.matters_to(pipeline.engine):
        return alone
    name = f"{pipeline.engine.context.name} and the memory"

    def translate(lines: Iterable[str], trust: float) -> dict[str, MatchedTranslation]:
        served = replace(pipeline, knowledge=lambda: replace(knowledge, trust=trust))
        return translate_all(workspace, served, name, list(lines))

    select = dict(islice(held_out.select.items(), _MAX_LINES_FOR_TRUST))
    if trust is None and knowledge.memory is not None and len(select) >= _MIN_LINES_FOR_TRUST:
        chrf, references = get_metric("chrF", workspace.settings.target_language), list(select.values())
        trust = choose_trust(lambda each: chrf.overall([o.text for o in translate(select, each).values()], references))
    served = translate(held_out.judge, trust or 0.0)
    lost = [source for source, output in served.items() if output.lost_terms] if knowledge.glossary else None
    return replace(alone, served=served, lost_terms=lost, trust=trust)


def choose_trust(score: Callable[[float], float]) -> float:
    """Return the trust with the best chrF. Less trust is tried only if the default gains little."""
    scores = {each: score(each) for each in (_DEFAULT_TRUST, _NO_TRUST)}
    if scores[_DEFAULT_TRUST] < scores[_NO_TRUST] + _CLEAR_GAIN:
        scores[_LESS_TRUST] = score(_LESS_TRUST)
    scores[_DEFAULT_TRUST] += _DEFAULT_LEAD
    return max(sorted(scores, reverse=True), key=scores.__getitem__)


def _score_weak_feedback(partition: Partition, load: Callable[[], "Policy"]) -> dict[tuple[int, str], TokenScores]:
    """Score the held-out records with a rating, a preference or a marking, up to a limit."""
    kinds = {"rating", "preference", "marking"}
    weak = ((number, record) for number, record in partition.judged.items() if kinds & set(record.kinds))
    if not (records := dict(islice(weak, _MAX_RECORDS))):
        return {}
    from backtalk.workflows.judge.record_scores import score_records

    return score_records(load(), records)


def estimate_rewards(workspace: Workspace, partition: Partition, *models: HeldOutOutputs) -> list[HeldOutOutputs]:
    """Add the newest estimator's rewards to each model's outputs, if the project has an estimator."""
    sources = list(partition.held_out_data.judge)
    if not sources or not workspace.estimators.numbers():
        return list(models)
    try:
        estimator = estimators.load_estimator(workspace, workspace.estimators.numbers()[-1])
    except BacktalkError as error:
        workspace.progress.note(f"The report will have no estimated reward, which the verdict does not need. {error}")
        return list(models)
    pairs = list({(source, model.outputs[source].text): None for model in models for source in sources})
    with workspace.progress.task("Estimating rewards") as advance:
        rewards = dict(zip(pairs, estimator.estimate(pairs, advance), strict=True))
    return [
        replace(model, estimates={source: rewards[source, model.outputs[source].text] for source in sources})
        for model in models
    ]
