"""`mle`: maximum likelihood of corrections and references."""

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor

from backtalk.feedback.record import Kind
from backtalk.models.policy import Policy
from backtalk.objectives.likelihood import likelihood_loss
from backtalk.training.examples import Example, Target
from backtalk.training.method import Feedback, Lesson, Method, score


class MaximumLikelihood(Method):
    name = "mle"
    kinds: ClassVar[tuple[Kind, ...]] = ("correction",)

    def select(self, kind: Kind, feedback: Feedback) -> Lesson:
        numbers: dict[tuple[str, str], list[int]] = {}
        for number, record in feedback.items():
            numbers.setdefault((record.source, record.correction or ""), []).append(number)
        targets = [Target(tuple(found), *pair, by_model=False) for pair, found in numbers.items()]
        return Lesson(self, kind, "a correction shows exactly what to write", targets)

    def loss(self, policy: Policy, batch: Sequence[Example]) -> Tensor:
        return likelihood_loss(*score(policy, batch))
