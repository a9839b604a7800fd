"""`mle`: maximum likelihood of corrections and references."""

from collections.abc import Sequence

from torch import Tensor

from backtalk.feedback.record import Kind
from backtalk.learning.objectives.likelihood import likelihood_loss
from backtalk.learning.training.examples import Example, ExampleBuilder, Target
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.learning.training.step import Step


class MaximumLikelihood(Method[Target, Example]):
    """`mle`: maximum likelihood of corrections and references."""

    name = "mle"
    kinds: tuple[Kind, ...] = ("correction",)

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Target]:
        numbers: dict[tuple[str, str], list[int]] = {}
        for number, record in feedback.items():
            numbers.setdefault((record.source, record.correction or ""), []).append(number)
        targets = [Target(tuple(found), *pair, by_model=False) for pair, found in numbers.items()]
        return MethodData(self, kind, "a correction shows exactly what to write", targets)

    def prepare(self, builder: ExampleBuilder, target: Target) -> list[Example]:
        return builder.screened(target)

    def in_lower_case(self, item: Example) -> Example:
        return item.in_lower_case()

    def loss(self, step: Step, batch: Sequence[Example]) -> Tensor:
        return likelihood_loss(*step.examples(batch))
