"""A model's outputs on held-out data: its translations, and its log-probabilities of texts that people judged."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

import torch

from backtalk.errors import BacktalkError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.held_out import HeldOutData
from backtalk.evidence.verdict.indirect import HeldOutOutputs, TokenScores
from backtalk.feedback.record import Record
from backtalk.learning.training.examples import Example, ExampleBuilder, Target, Unusable
from backtalk.models.batching import by_tokens
from backtalk.models.policy import Policy
from backtalk.storage.manifest import LOCAL
from backtalk.translation.outside.base import OutsideEngine
from backtalk.translation.pipeline import MatchedTranslation, Pipeline
from backtalk.workflows.judge.partition import Partition
from backtalk.workflows.learn import estimators
from backtalk.workflows.versions.knowledge import KnowledgeLoader
from backtalk.workflows.versions.pipelines import open_pipeline, translate_all, translate_version, translate_with
from backtalk.workflows.versions.weights import engine_name, load_version
from backtalk.workflows.workspace import Workspace

_MAX_RECORDS = 1000
_BATCH_TOKENS = 1024
# The choices of trust in near matches, in log-odds. Another one must beat the default, 0, by `_DEFAULT_LEAD` chrF.
_TRUSTS, _DEFAULT_LEAD = (0.0, -1.5, -math.inf), 0.3
_MIN_LINES_FOR_TRUST, _MAX_LINES_FOR_TRUST = 30, 100


def candidate_outputs(workspace: Workspace, policy: Policy, partition: Partition) -> HeldOutOutputs:
    """Translate the held-out sources with the serving backend, and score the held-out feedback."""
    pipeline, sources = open_pipeline(workspace, policy), partition.held_out_data.sources
    outputs = translate_all(workspace, pipeline, "the candidate", sources) if sources else {}
    alone = HeldOutOutputs(outputs, score_records(policy, _weak_feedback(partition)), {})
    return _add_served(workspace, pipeline, partition.held_out_data, alone)


def version_outputs(workspace: Workspace, version: int, partition: Partition, *, cached: bool = True) -> HeldOutOutputs:
    """Return the same outputs as `candidate_outputs` for a version. An engine without weights gives no scores."""
    pipeline, sources = open_pipeline(workspace, version), partition.held_out_data.sources
    if isinstance(pipeline.engine, OutsideEngine):
        return outside_outputs(workspace, pipeline, partition.held_out_data)
    outputs = (translate_version if cached else translate_with)(workspace, version, sources)
    weak = _weak_feedback(partition) if engine_name(workspace, version) == LOCAL else {}
    alone = HeldOutOutputs(outputs, score_records(load_version(workspace, version), weak) if weak else {}, {})
    return _add_served(workspace, pipeline, partition.held_out_data, alone)


def outside_outputs(workspace: Workspace, pipeline: Pipeline, held_out: HeldOutData) -> HeldOutOutputs:
    """No trust in near matches is chosen for an outside engine, since `learn` chooses how many examples it gets."""
    engine, name = pipeline.engine, pipeline.engine.context.name
    assert isinstance(engine, OutsideEngine)
    alone = HeldOutOutputs(translate_all(workspace, pipeline, name, held_out.sources), {}, {})
    outputs = _add_served(workspace, pipeline, held_out, alone, choose_trust=False)
    if not engine.fetched:
        return outputs
    first, last = (datetime.fromtimestamp(each, UTC).strftime("%Y-%m-%d %H:%M") for each in engine.fetched)
    when = f"at {first}" if first == last else f"between {first} and {last}"
    fetched = f"The answers of {name} ({engine.settings.model}) were fetched {when} UTC."
    return replace(outputs, fetched=f"{fetched} An outside model can change under its name.")


def _add_served(
    workspace: Workspace, pipeline: Pipeline, held_out: HeldOutData, alone: HeldOutOutputs, choose_trust: bool = True
) -> HeldOutOutputs:
    """Add the translations with the glossary, and with a memory that has no held-out line and no near copy of one."""
    knowledge = KnowledgeLoader(workspace, None, [*held_out.judge, *held_out.select])()
    if not held_out.judge or not knowledge.matters_to(pipeline.engine):
        return alone
    name, trust = f"{pipeline.engine.context.name} and the memory", None

    def translate(lines: Iterable[str], trust: float) -> dict[str, MatchedTranslation]:
        served = replace(pipeline, knowledge=lambda: replace(knowledge, trust=trust))
        return translate_all(workspace, served, name, list(lines))

    select = dict(islice(held_out.select.items(), _MAX_LINES_FOR_TRUST))
    if choose_trust and knowledge.memory is not None and len(select) >= _MIN_LINES_FOR_TRUST:
        chrf = get_metric("chrF", workspace.settings.target_language)
        texts = {each: [output.text for output in translate(select, each).values()] for each in _TRUSTS}
        scores = {each: chrf.overall(texts[each], list(select.values())) for each in _TRUSTS}
        trust = max(_TRUSTS, key=lambda each: scores[each] + _DEFAULT_LEAD * (each == 0))
    served = translate(held_out.judge, trust or 0.0)
    lost = [source for source, output in served.items() if output.lost_terms] if knowledge.glossary else None
    return replace(alone, served=served, lost_terms=lost, trust=trust)


def _weak_feedback(partition: Partition) -> dict[int, Record]:
    """Return held-out records with a rating, a preference or a marking, up to a limit."""
    kinds = {"rating", "preference", "marking"}
    weak = ((number, record) for number, record in partition.judged.items() if kinds & set(record.kinds))
    return dict(islice(weak, _MAX_RECORDS))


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


@torch.no_grad()
def score_records(policy: Policy, feedback: Mapping[int, Record]) -> dict[tuple[int, str], TokenScores]:
    """Score each record's `translation` and `other`, by record number and field. Unusable texts are skipped."""
    builder = ExampleBuilder(policy, feedback.values())
    sentences: list[tuple[tuple[int, str], Example]] = []
    for number, record in feedback.items():
        for name, text, errors in (("translation", record.translation, record.errors), ("other", record.other, None)):
            try:
                examples = builder(Target((number,), record.source, text, True, errors)) if text else []
            except Unusable:
                continue
            sentences += [((number, name), example) for example in examples]
    lengths = [len(example) for _, example in sentences]
    scores: dict[tuple[int, str], TokenScores] = {}
    for batch in by_tokens(sorted(range(len(sentences)), key=lengths.__getitem__), lengths, _BATCH_TOKENS):
        chosen = [sentences[index] for index in batch]
        logp, _ = policy.score([example.prompt for _, example in chosen], [example.output for _, example in chosen])
        for (key, example), row in zip(chosen, logp.tolist(), strict=True):
            text_scores = scores.setdefault(key, TokenScores([], []))
            text_scores.log_probs.extend(row[: len(example.output)])
            text_scores.marked.extend(span > 0 for span in example.span)
    return scores
