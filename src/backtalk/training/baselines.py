"""What is subtracted from rewards, so that the gradient varies less."""

from dataclasses import dataclass

from torch import Tensor

from backtalk.objectives.reinforce import leave_one_out, standardise
from backtalk.settings import BaselineName


@dataclass
class Baseline:
    """`total` and `count` are of the rewards so far."""

    name: BaselineName
    total: float = 0.0
    count: int = 0

    def advantage(self, reward: Tensor) -> Tensor:
        """Return [B, K] rewards minus the baseline. A row is a group; a group of one takes the running baseline."""
        # Earlier rewards only: a mean that held this one would bias the gradient.
        earlier = self.total / max(1, self.count)
        self.total, self.count = self.total + reward.sum().item(), self.count + reward.numel()
        if self.name == "none":
            return reward
        if self.name == "running" or reward.shape[1] == 1:
            return reward - earlier
        return leave_one_out(reward) if self.name == "leave-one-out" else standardise(reward)
