"""`dc`: doubly controlled. An estimator rewards new samples, and logged ratings correct its errors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from backtalk.errors import InputError
from backtalk.feedback.aggregation import Rated
from backtalk.feedback.record import Kind
from backtalk.feedback.rewards import LearnedReward, RewardContext
from backtalk.learning.methods.dpm import DeterministicPropensityMatching, RatedItem
from backtalk.learning.methods.lines import reward_samples, sample_lines, split_line
from backtalk.learning.objectives.expected_reward import reinforce_loss
from backtalk.learning.training.examples import ExampleBuilder
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step


class DoublyControlled(DeterministicPropensityMatching):
    """`dc`: doubly controlled estimation. An estimator rewards new samples, and logged ratings correct its errors."""

    name = "dc"
    single_pass = takes_reward = True
    largest_batch = 768

    def needs_estimator(self, kind: Kind) -> bool:
        if (name := self.settings.reward or "estimator") != "estimator" and ":" not in name:
            raise InputError(f"The method dc takes the reward `estimator` or your own function, not `{name}`.")
        return name == "estimator"

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Rated]:
        why = "an estimator rewards new samples, and the ratings correct it"
        return replace(super().select(kind, feedback), why=why)

    def prepare(self, builder: ExampleBuilder, target: Rated) -> list[RatedItem]:
        line = split_line(builder, target.records, RewardContext(target.source, (target.translation,)))
        return [replace(item, line=line) for item in super().prepare(builder, target)]

    def loss(self, step: Step, batch: Sequence[RatedItem]) -> Tensor:
        assert self.reward is not None
        lines = [item.line for item in batch if item.line is not None]
        rewards = self.rewards(step, batch)
        estimates = self.reward([line.goal for line in lines], [item.rated.translation for item in batch])
        error = rewards - rewards.new_tensor(estimates)
        step.log("Squared error of the estimator", error**2)
        samples = sample_lines(step, lines, self.settings)
        advantage = self.baseline.advantage(reward_samples(step, self.reward, lines, samples))
        if estimator := self._trainable_estimator():
            estimator.update([item.rated for item in batch])
        sampled = reinforce_loss(step.samples(samples, self.settings.temperature), advantage)
        return self.matching_loss(step, batch, error) + sampled

    def state_dict(self) -> dict[str, Any]:
        estimator = self._trainable_estimator()
        return super().state_dict() | ({"estimator": estimator.state_dict()} if estimator else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if estimator := self._trainable_estimator():
            estimator.load_state_dict(state["estimator"])

    def _trainable_estimator(self) -> LearnedReward | None:
        return self.reward if self.settings.update_estimator and isinstance(self.reward, LearnedReward) else None
