"""`self`: self-training on the starting model's translations, with attention dropout. The feedback is not used."""

from collections.abc import Sequence

from torch import Tensor

from backtalk.feedback.record import KINDS, Kind
from backtalk.feedback.teachers import RewardContext
from backtalk.learning.methods.lines import LineItem, LineTarget, by_source, distillation_loss, split_line
from backtalk.learning.training.examples import ExampleBuilder
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.learning.training.step import Step


class SelfTraining(Method[LineTarget, LineItem]):
    name = "self"
    kinds = KINDS
    rate_factor = 0.4
    single_pass = needs_start = True

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[LineTarget]:
        targets = [LineTarget(records, RewardContext(source)) for source, records in by_source(feedback).items()]
        return MethodData(self, kind, "the model's own translations of the sources serve as references", targets)

    def prepare(self, builder: ExampleBuilder, target: LineTarget) -> list[LineItem]:
        return [split_line(builder, target.records, target.context)]

    def loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor:
        prompts = [prompt for item in batch for prompt in item.prompts]
        outputs = [output.ids for output in step.at_start().policy.best(prompts)]
        with step.attention_dropout(self.settings.attention_dropout):
            return distillation_loss(step, batch, outputs)
