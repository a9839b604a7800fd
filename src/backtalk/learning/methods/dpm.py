"""`dpm`: deterministic propensity matching, on the ratings of translations that were not sampled."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backtalk.feedback.aggregation import Rated, rate_translations
from backtalk.feedback.record import Kind
from backtalk.learning.methods.baselines import MethodWithBaseline
from backtalk.learning.methods.lines import LineItem
from backtalk.learning.objectives.counterfactual import dpm_loss
from backtalk.learning.training.examples import Example, ExampleBuilder, Target
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step


@dataclass(frozen=True)
class RatedItem:
    """A rated translation, as tokenised sentences. `line` is its source, for a method that also samples."""

    rated: Rated
    sentences: list[Example]
    line: LineItem | None = None

    @property
    def records(self) -> tuple[int, ...]:
        return self.rated.records

    def __len__(self) -> int:
        return sum(map(len, self.sentences))


class DeterministicPropensityMatching(MethodWithBaseline[Rated, RatedItem]):
    """`dpm`: deterministic propensity matching, on the ratings of translations that were not sampled."""

    name = "dpm"
    kinds = ("rating",)

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Rated]:
        rated = rate_translations(feedback, self.settings.normalise_ratings)
        return MethodData(self, kind, "probability moves from translations rated low to those rated high", rated)

    def prepare(self, builder: ExampleBuilder, target: Rated) -> list[RatedItem]:
        return [RatedItem(target, builder(Target(target.records, target.source, target.translation, by_model=True)))]

    def loss(self, step: Step, batch: Sequence[RatedItem]) -> Tensor:
        return self.matching_loss(step, batch, self.baseline.advantage(self.rewards(step, batch)[None])[0])

    def rewards(self, step: Step, batch: Sequence[RatedItem]) -> Tensor:
        return torch.tensor([item.rated.reward for item in batch], device=step.policy.device)

    def matching_loss(self, step: Step, batch: Sequence[RatedItem], advantage: Tensor) -> Tensor:
        logp, length = step.lines([item.sentences for item in batch])
        step.log("Log-probability of a logged token", logp / length)
        per_token = length if self.settings.length_normalise else None
        return dpm_loss(logp, advantage, length=per_token, self_normalise=self.settings.self_normalise)
