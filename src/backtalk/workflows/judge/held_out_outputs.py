"""What a version says about the held-out part: its translations, and its scores of those that people judged."""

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


def candidate_outputs(workspace: Workspace, policy: Policy, split: Partition) -> HeldOutOutputs:
    """Translate the held-out sources as the candidate would be served, and score the held-out feedback."""
    outputs = translate_with(workspace, policy, split.evidence.sources)
    return HeldOutOutputs(outputs, score_records(policy, _weak(split)), {})


def version_outputs(workspace: Workspace, version: int, split: Partition, *, cached: bool = True) -> HeldOutOutputs:
    """Do the same for a version. An engine without weights gives no scores."""
    outputs = (translate_version if cached else translate_with)(workspace, version, split.evidence.sources)
    weak = _weak(split) if engine_name(workspace, version) == LOCAL else {}
    return HeldOutOutputs(outputs, score_records(load_version(workspace, version), weak) if weak else {}, {})


def _weak(split: Partition) -> dict[int, Record]:
    kinds = {"rating", "preference", "marking"}
    return dict(islice(((n, record) for n, record in split.judged.items() if kinds & set(record.kinds)), _MAX_RECORDS))


def estimate_rewards(workspace: Workspace, split: Partition, *witnesses: HeldOutOutputs) -> list[HeldOutOutputs]:
    """Add the newest estimator's rewards for their translations, if the project has one."""
    sources = list(split.evidence.judge)
    if not sources or not workspace.estimators.numbers():
        return list(witnesses)
    try:
        estimator = estimators.load_estimator(workspace, workspace.estimators.numbers()[-1])
    except BacktalkError as error:
        workspace.progress.note(f"The report will have no estimated reward, which the verdict does not need. {error}")
        return list(witnesses)
    pairs = list({(source, witness.outputs[source].text): None for witness in witnesses for source in sources})
    with workspace.progress.task("Estimating rewards") as advance:
        rewards = dict(zip(pairs, estimator.estimate(pairs, advance), strict=True))
    return [
        replace(witness, estimates={source: rewards[source, witness.outputs[source].text] for source in sources})
        for witness in witnesses
    ]


@torch.no_grad()
def score_records(policy: Policy, feedback: Mapping[int, Record]) -> dict[tuple[int, str], TokenScores]:
    """Return the scores of each record's `translation` and `other`, unless the model cannot read that."""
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
    readings: dict[tuple[int, str], TokenScores] = {}
    for batch in by_tokens(sorted(range(len(sentences)), key=lengths.__getitem__), lengths, _BATCH_TOKENS):
        chosen = [sentences[index] for index in batch]
        logp, _ = policy.score([example.prompt for _, example in chosen], [example.output for _, example in chosen])
        for (key, example), row in zip(chosen, logp.tolist(), strict=True):
            reading = readings.setdefault(key, TokenScores([], []))
            reading.log_probs.extend(row[: len(example.output)])
            reading.marked.extend(span > 0 for span in example.span)
    return readings
