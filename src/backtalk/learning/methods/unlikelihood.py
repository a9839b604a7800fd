"""`unlikelihood`: the likelihood of sound tokens, and a bounded penalty on each marked span."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtalk.feedback.rewards import Reward
from backtalk.learning.methods.markings import Markings
from backtalk.learning.objectives.likelihood import likelihood_loss, unlikelihood_loss
from backtalk.learning.training.examples import Example
from backtalk.learning.training.step import Step
from backtalk.models.padding import pad
from backtalk.settings import LearnSettings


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
