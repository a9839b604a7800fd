"""`markings`: one weight on the log-probability of sound tokens, another on marked ones."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtalk.feedback.record import Kind
from backtalk.models.batching import pad
from backtalk.models.policy import Policy
from backtalk.objectives.likelihood import likelihood_loss
from backtalk.training.examples import Example, Target
from backtalk.training.method import Feedback, Lesson, Method, score


class Markings(Method):
    name = "markings"
    kinds = ("marking",)
    why = "unmarked words are reinforced, and marked ones are not"

    def select(self, kind: Kind, feedback: Feedback) -> Lesson:
        targets = [
            Target((number,), record.source, record.translation or "", by_model=True, errors=record.errors)
            for number, record in feedback.items()
        ]
        return Lesson(self, kind, self.why, targets)

    def loss(self, policy: Policy, batch: Sequence[Example]) -> Tensor:
        logp, mask = score(policy, batch)
        marked = pad([example.span for example in batch], 0, policy.device) > 0
        sound = self.settings.correct_weight * self.credit(batch, marked)
        return likelihood_loss(logp, mask, torch.where(marked, self.settings.error_weight, sound))

    def credit(self, batch: Sequence[Example], marked: Tensor) -> Tensor:
        """Return [B, T]: how far each token counts as right, which for a marked one is 0."""
        credit = torch.where(marked.cumsum(dim=1) > 0, self.settings.after_error_weight, 1.0)
        credit[range(len(batch)), [len(example.output) - 1 for example in batch]] *= self.settings.end_weight
        return credit.masked_fill(marked, 0.0)
