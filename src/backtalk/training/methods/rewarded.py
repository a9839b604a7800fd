"""What the methods that learn from rewards share: a baseline that survives a checkpoint."""

from dataclasses import asdict
from typing import Any, ClassVar

from backtalk.feedback.rewards import Reward
from backtalk.settings import BaselineName, LearnSettings
from backtalk.training.baselines import Baseline
from backtalk.training.method import ItemT, Method, TargetT


class Rewarded(Method[TargetT, ItemT]):
    rate_factor = 0.2
    usual_baseline: ClassVar[BaselineName] = "running"

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        self.baseline = Baseline(settings.baseline or self.usual_baseline)

    def state_dict(self) -> dict[str, Any]:
        return {"baseline": asdict(self.baseline)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.baseline = Baseline(**state["baseline"])
