"""Baselines, which are subtracted from rewards to reduce the gradient's variance, and the methods that keep one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from torch import Tensor

from backtalk.feedback.rewards import Reward
from backtalk.learning.objectives.expected_reward import leave_one_out, standardise
from backtalk.learning.training.method import ItemT, Method, TargetT
from backtalk.settings import BaselineName, LearnSettings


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


@dataclass
class ScoreVariate:
    """The score function as a control variate (Kreutzer, 2020, eq. 61), with one coefficient for each tensor.

    The score's mean is 0, so the best coefficient is E[gradient · score] / E[score · score]. Those are summed here.
    """

    products: dict[int, float] = field(default_factory=dict)
    squares: dict[int, float] = field(default_factory=dict)

    def subtract(self, gradients: Sequence[Tensor | None], scores: Sequence[Tensor]) -> None:
        """Change the gradients in place. The coefficients are from earlier steps only, which keeps them unbiased."""
        for index, (gradient, score) in enumerate(zip(gradients, scores, strict=True)):
            if gradient is not None:
                product, square = self.products.get(index, 0.0), self.squares.get(index, 0.0)
                self.products[index] = product + (gradient.flatten() @ score.flatten()).item()
                self.squares[index] = square + (score.flatten() @ score.flatten()).item()
                gradient.sub_(score, alpha=product / square if square else 0.0)


@dataclass
class FittedBaseline:
    """The reward to expect, as a straight line in something that is known of the source. It fits earlier steps only."""

    count: int = 0
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    xy: float = 0.0

    def advantage(self, reward: Tensor, known: Tensor) -> Tensor:
        count = max(1, self.count)
        # The small constant keeps the line flat until the points lie apart.
        slope = (self.xy - self.x * self.y / count) / (self.xx - self.x**2 / count + 0.01)
        expected = self.y / count + slope * (known - self.x / count)
        self.count += reward.numel()
        self.x, self.xx = self.x + known.sum().item(), self.xx + known.square().sum().item()
        self.y, self.xy = self.y + reward.sum().item(), self.xy + (known * reward).sum().item()
        return reward - expected


class MethodWithBaseline(Method[TargetT, ItemT]):
    rate_factor = 0.2
    usual_baseline: ClassVar[BaselineName] = "running"

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        self.baseline = Baseline(settings.baseline or self.usual_baseline)

    def state_dict(self) -> dict[str, Any]:
        return {"baseline": asdict(self.baseline)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.baseline = Baseline(**state["baseline"])
