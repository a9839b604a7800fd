"""A model's log-probabilities of the texts that people judged."""

from collections.abc import Mapping

import torch

from backtalk.evidence.verdict.indirect import TokenScores
from backtalk.feedback.record import Record
from backtalk.learning.training.examples import Example, ExampleBuilder, Target, Unusable
from backtalk.models.batching import by_tokens
from backtalk.models.policy import Policy

_BATCH_TOKENS = 1024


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
