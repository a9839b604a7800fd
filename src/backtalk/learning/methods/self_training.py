"""`self`: self-training on the starting model's translations, with attention dropout. The feedback is not used."""

from collections.abc import Sequence
from itertools import islice

from torch import Tensor

from backtalk.feedback.record import KINDS, Kind
from backtalk.feedback.teachers import RewardContext
from backtalk.learning.methods.lines import LineItem, LineTarget, by_source, distillation_loss, split_line
from backtalk.learning.methods.lookahead import DecodingMethod
from backtalk.learning.training.examples import ExampleBuilder
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step


class SelfTraining(DecodingMethod):
    name = "self"
    kinds = KINDS
    rate_factor = 0.4
    needs_start = True

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[LineTarget]:
        targets = [LineTarget(records, RewardContext(source)) for source, records in by_source(feedback).items()]
        return MethodData(self, kind, "the model's own translations of the sources serve as references", targets)

    def prepare(self, builder: ExampleBuilder, target: LineTarget) -> list[LineItem]:
        return [split_line(builder, target.records, target.context)]

    def decode(self, step: Step, items: Sequence[LineItem]) -> list[list[list[int]]]:
        outputs = iter(step.at_start().policy.best([prompt for item in items for prompt in item.prompts]))
        return [[output.ids for output in islice(outputs, len(item.prompts))] for item in items]

    def loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor:
        outputs = self.decoded(step, batch)
        with step.attention_dropout(self.settings.attention_dropout):
            return distillation_loss(step, batch, outputs)
