"""Baselines and control variates, which reduce the variance of a policy gradient."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from torch import Tensor

from backtalk.feedback.teachers import Reward
from backtalk.learning.objectives.expected_reward import leave_one_out, standardise
from backtalk.learning.training.method import ItemT, Method, TargetT
from backtalk.settings import BaselineName, LearnSettings


@dataclass
class Baseline:
    """A baseline that is chosen by name. `total` and `count` are the sum and the number of the rewards so far."""

    name: BaselineName
    total: float = 0.0
    count: int = 0

    def advantage(self, reward: Tensor) -> Tensor:
        """Return [B, K] rewards minus the baseline. Each row is a group. With K = 1, the running mean is used."""
        # A mean that included the present rewards would bias the gradient.
        earlier = self.total / max(1, self.count)
        self.total, self.count = self.total + reward.sum().item(), self.count + reward.numel()
        if self.name == "none":
            return reward
        if self.name in ("running", "logged") or reward.shape[1] == 1:
            return reward - earlier
        return leave_one_out(reward) if self.name == "leave-one-out" else standardise(reward)


@dataclass
class ScoreVariate:
    """The score function as a control variate (Kreutzer, 2020, eq. 61), with one coefficient for each tensor.

    The score's mean is 0, so the best coefficient is E[gradient · score] / E[score · score]. `products` and `squares`
    are the running sums for that numerator and that denominator.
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
    """A linear regression of the reward (y) on a feature of the source (x). The fields are sums over earlier steps."""

    count: int = 0
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    xy: float = 0.0

    def advantage(self, reward: Tensor, feature: Tensor) -> Tensor:
        count = max(1, self.count)
        # The small constant keeps the slope near 0 until the feature has varied.
        slope = (self.xy - self.x * self.y / count) / (self.xx - self.x**2 / count + 0.01)
        expected = self.y / count + slope * (feature - self.x / count)
        self.count += reward.numel()
        self.x, self.xx = self.x + feature.sum().item(), self.xx + feature.square().sum().item()
        self.y, self.xy = self.y + reward.sum().item(), self.xy + (feature * reward).sum().item()
        return reward - expected


class MethodWithBaseline(Method[TargetT, ItemT]):
    rate_factor = 0.2
    default_baseline: ClassVar[BaselineName] = "running"

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        self.baseline = Baseline(settings.baseline or self.default_baseline)

    def state_dict(self) -> dict[str, Any]:
        return {"baseline": asdict(self.baseline)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.baseline = Baseline(**state["baseline"])
