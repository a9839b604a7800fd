"""`self`: self-training on the starting model's translations, with attention dropout. The feedback is not used."""

from collections.abc import Sequence

from torch import Tensor

from backtalk.feedback.record import KINDS, Kind
from backtalk.feedback.teachers import RewardContext
from backtalk.learning.methods.lines import DistillationItem, LineTarget, by_source, distillation_loss, split_line
from backtalk.learning.training.examples import ExampleBuilder
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.learning.training.step import Step


class SelfTraining(Method[LineTarget, DistillationItem]):
    name = "self"
    kinds = KINDS
    rate_factor = 0.4
    single_pass = needs_start = True

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[LineTarget]:
        targets = [LineTarget(records, RewardContext(source)) for source, records in by_source(feedback).items()]
        return MethodData(self, kind, "the model's own translations of the sources serve as references", targets)

    def prepare(self, builder: ExampleBuilder, target: LineTarget) -> list[DistillationItem]:
        line = split_line(builder, target.records, target.context)
        return [DistillationItem(line, line.split.sentences, line.prompts)]

    def in_lower_case(self, item: DistillationItem) -> DistillationItem:
        return item.in_lower_case()

    def loss(self, step: Step, batch: Sequence[DistillationItem]) -> Tensor:
        prompts = [prompt for item in batch for prompt in item.line.prompts]
        outputs = [output.ids for output in step.at_start().policy.best(prompts)]
        with step.attention_dropout(self.settings.attention_dropout):
            return distillation_loss(step, batch, outputs)
