"""`markings` and `unlikelihood`: learning from translations in which the errors are marked."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtalk.feedback.record import Kind, Record, Span
from backtalk.feedback.teachers import Reward
from backtalk.learning.objectives.likelihood import likelihood_loss, unlikelihood_loss
from backtalk.learning.training.examples import Example, ExampleBuilder, Target
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.learning.training.step import Step
from backtalk.models.decoding import pad
from backtalk.settings import LearnSettings
from backtalk.text.edits import word_edits

_WHY = {
    "tokens": "unmarked words are reinforced, and marked ones are not",
    "sentence": "each sentence is reinforced by the share of it that is right",
    "random": "a random half of the tokens is reinforced, in place of those that people left unmarked",
}


class Markings(Method[Target, Example]):
    """`markings`: weighted likelihood, with one weight for unmarked tokens and another for marked tokens."""

    name = "markings"

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        self.why = _WHY[settings.marks]
        self.kinds = ("correction", "marking") if settings.marks == "sentence" else ("marking",)

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Target]:
        targets = [
            Target((number,), record.source, record.translation, by_model=True, errors=_errors(record, kind))
            for number, record in feedback.items()
            if record.translation is not None
        ]
        return self.method_data(kind, self.why, targets, feedback, "has no translation that was corrected")

    def prepare(self, builder: ExampleBuilder, target: Target) -> list[Example]:
        # A defective translation is not screened out if its errors are marked, since that is useful feedback.
        return builder(target) if target.errors else builder.screened(target)

    def loss(self, step: Step, batch: Sequence[Example]) -> Tensor:
        logp, mask = step.examples(batch)
        marked = pad([example.span for example in batch], 0, logp.device) > 0
        if self.settings.marks == "sentence":
            right = (mask & ~marked).sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp(min=1)
            return likelihood_loss(logp, mask, right.expand_as(logp))
        if self.settings.marks == "random":
            marked = (torch.rand(marked.shape, generator=step.generator) < 0.5).to(logp.device)
        unmarked_weight = self.settings.correct_weight * self.token_weights(batch, marked)
        return likelihood_loss(logp, mask, torch.where(marked, self.settings.error_weight, unmarked_weight))

    def token_weights(self, batch: Sequence[Example], marked: Tensor) -> Tensor:
        """Return [B, T] weights that say how far each token counts as correct. A marked token gets 0."""
        weights = torch.where(marked.cumsum(dim=1) > 0, self.settings.after_error_weight, 1.0)
        weights[range(len(batch)), [len(example.output) - 1 for example in batch]] *= self.settings.end_weight
        for row, example in zip(weights, batch, strict=True):
            row[list(example.signs)] *= self.settings.sign_weight
        return weights.masked_fill(marked, 0.0)


def _errors(record: Record, kind: Kind) -> tuple[Span, ...] | None:
    if kind == "marking":
        return record.errors
    edits = word_edits(record.translation or "", record.correction or "")
    return tuple(Span(start=start, end=end) for (start, end), _ in edits)


class Unlikelihood(Markings):
    """`unlikelihood`: the likelihood of unmarked tokens, plus a bounded penalty on each marked span."""

    name = "unlikelihood"

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        self.why, self.kinds = "unmarked words are reinforced, and marked ones get a bounded penalty", ("marking",)

    def loss(self, step: Step, batch: Sequence[Example]) -> Tensor:
        logp, mask = step.examples(batch)
        span = pad([example.span for example in batch], 0, logp.device)
        severity = pad([example.severity for example in batch], 0.0, logp.device)
        likelihood = likelihood_loss(logp, mask, self.token_weights(batch, span > 0))
        if self.settings.penalise == "first":
            span = span.masked_fill(span == torch.nn.functional.pad(span, (1, -1)), 0)
        return likelihood + self.settings.penalty * unlikelihood_loss(logp, mask, span, severity)
