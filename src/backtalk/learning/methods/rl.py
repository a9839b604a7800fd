"""`rl`: REINFORCE, the score-function gradient of expected reward, estimated from K samples at a temperature."""

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor

from backtalk.feedback.record import Kind
from backtalk.learning.methods.lines import LineItem
from backtalk.learning.methods.sampling import SamplingMethod
from backtalk.learning.objectives.expected_reward import reinforce_loss
from backtalk.learning.training.step import Step


class Reinforce(SamplingMethod):
    name = "rl"
    default_baseline = "leave-one-out"
    default_rewards: ClassVar[dict[Kind, str]] = {
        "correction": "chrf",
        "rating": "estimator",
        "preference": "estimator",
        "query": "recall",
    }

    def loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor:
        _, logp, reward = self.sample(step, batch, self.settings.temperature)
        return reinforce_loss(logp, self.baseline.advantage(reward))
