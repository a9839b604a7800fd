"""`dpm`: deterministic propensity matching, on the ratings of translations that were not sampled."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backtalk.feedback.ratings import Rated, rate_translations
from backtalk.feedback.record import Kind
from backtalk.objectives.counterfactual import dpm_loss
from backtalk.training.examples import Example, ExampleBuilder, Target
from backtalk.training.lines import Line
from backtalk.training.method import Feedback, Lesson
from backtalk.training.methods.rewarded import Rewarded
from backtalk.training.step import Step


@dataclass(frozen=True)
class Logged:
    """A rated translation, as its sentences. `line` is its source, for a method that samples too."""

    rated: Rated
    sentences: list[Example]
    line: Line | None = None

    @property
    def records(self) -> tuple[int, ...]:
        return self.rated.records

    def __len__(self) -> int:
        return sum(map(len, self.sentences))


class DeterministicPropensityMatching(Rewarded[Rated, Logged]):
    name = "dpm"
    kinds = ("rating",)

    def select(self, kind: Kind, feedback: Feedback) -> Lesson[Rated]:
        rated = rate_translations(feedback, self.settings.normalise_ratings)
        return Lesson(self, kind, "probability moves from translations rated low to those rated high", rated)

    def prepare(self, builder: ExampleBuilder, target: Rated) -> list[Logged]:
        return [Logged(target, builder(Target(target.records, target.source, target.translation, by_model=True)))]

    def loss(self, step: Step, batch: Sequence[Logged]) -> Tensor:
        return self.matching_loss(step, batch, self.baseline.advantage(self.rewards(step, batch)[None])[0])

    def rewards(self, step: Step, batch: Sequence[Logged]) -> Tensor:
        return torch.tensor([item.rated.reward for item in batch], device=step.policy.device)

    def matching_loss(self, step: Step, batch: Sequence[Logged], advantage: Tensor) -> Tensor:
        logp, length = step.lines([item.sentences for item in batch])
        step.log("Log-probability of a logged token", logp / length)
        per_token = length if self.settings.length_normalise else None
        return dpm_loss(logp, advantage, length=per_token, self_normalise=self.settings.self_normalise)
