"""`unlikelihood`: the likelihood of sound tokens, and a bounded penalty on each marked span."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtalk.models.batching import pad
from backtalk.models.policy import Policy
from backtalk.objectives.likelihood import likelihood_loss
from backtalk.objectives.unlikelihood import unlikelihood_loss
from backtalk.training.examples import Example
from backtalk.training.method import score
from backtalk.training.methods.markings import Markings


class Unlikelihood(Markings):
    name = "unlikelihood"
    why = "unmarked words are reinforced, and marked ones get a bounded penalty"

    def loss(self, policy: Policy, batch: Sequence[Example]) -> Tensor:
        logp, mask = score(policy, batch)
        span = pad([example.span for example in batch], 0, policy.device)
        severity = pad([example.severity for example in batch], 0.0, policy.device)
        sound = likelihood_loss(logp, mask, self.credit(batch, span > 0))
        if self.settings.penalise == "first":
            span = span.masked_fill(span == torch.nn.functional.pad(span, (1, -1)), 0)
        return sound + self.settings.penalty * unlikelihood_loss(logp, mask, span, severity)
