"""`self`: the starting model's own translations as references, under attention dropout. No feedback is read."""

from collections.abc import Sequence

from torch import Tensor

from backtalk.feedback.record import KINDS, Kind
from backtalk.feedback.rewards import Goal
from backtalk.training.examples import ExampleBuilder
from backtalk.training.lines import Line, Task, by_source, own_output_loss, split_line
from backtalk.training.method import Feedback, Lesson, Method
from backtalk.training.step import Step


class SelfTraining(Method[Task, Line]):
    name = "self"
    kinds = KINDS
    rate_factor = 0.4
    single_pass = needs_start = True

    def select(self, kind: Kind, feedback: Feedback) -> Lesson[Task]:
        tasks = [Task(records, Goal(source)) for source, records in by_source(feedback).items()]
        return Lesson(self, kind, "the model's own translations of the sources serve as references", tasks)

    def prepare(self, builder: ExampleBuilder, target: Task) -> list[Line]:
        return [split_line(builder, target.records, target.goal)]

    def loss(self, step: Step, batch: Sequence[Line]) -> Tensor:
        prompts = [prompt for line in batch for prompt in line.prompts]
        outputs = [output.ids for output in step.at_start().policy.best(prompts)]
        with step.policy.attention_dropout(self.settings.attention_dropout):
            return own_output_loss(step, batch, outputs)
