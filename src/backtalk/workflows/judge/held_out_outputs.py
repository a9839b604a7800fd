"""A model's outputs on held-out data: its translations, and its log-probabilities of texts that people judged."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import torch

from backtalk.errors import BacktalkError
from backtalk.evidence.verdict.indirect import HeldOutOutputs, TokenScores
from backtalk.feedback.record import Record
from backtalk.learning.training.examples import Example, ExampleBuilder, Target, Unusable
from backtalk.models.batching import by_tokens
from backtalk.models.policy import Policy
from backtalk.storage.manifest import LOCAL
from backtalk.workflows.judge.partition import Partition
from backtalk.workflows.learn import estimators
from backtalk.workflows.versions.pipelines import translate_version, translate_with
from backtalk.workflows.versions.weights import engine_name, load_version
from backtalk.workflows.workspace import Workspace

_MAX_RECORDS = 1000
_BATCH_TOKENS = 1024


def candidate_outputs(workspace: Workspace, policy: Policy, partition: Partition) -> HeldOutOutputs:
    """Translate the held-out sources with the serving backend, and score the held-out feedback."""
    outputs = translate_with(workspace, policy, partition.held_out_data.sources)
    return HeldOutOutputs(outputs, score_records(policy, _weak_feedback(partition)), {})


def version_outputs(workspace: Workspace, version: int, partition: Partition, *, cached: bool = True) -> HeldOutOutputs:
    """Return the same outputs as `candidate_outputs` for a version. An engine without weights gives no scores."""
    outputs = (translate_version if cached else translate_with)(workspace, version, partition.held_out_data.sources)
    weak = _weak_feedback(partition) if engine_name(workspace, version) == LOCAL else {}
    return HeldOutOutputs(outputs, score_records(load_version(workspace, version), weak) if weak else {}, {})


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
