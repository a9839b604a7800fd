"""`dpm`, `ips` and `dc`: counterfactual learning from the ratings of logged translations."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from torch import Tensor

from backtalk.errors import InputError
from backtalk.feedback.aggregation import RatedTranslation, rate_translations
from backtalk.feedback.record import Kind
from backtalk.feedback.teachers import LearnedReward, Reward, RewardContext
from backtalk.learning.methods.baselines import Baseline, MethodWithBaseline
from backtalk.learning.methods.lines import LineItem, reward_samples, sample_lines, split_line
from backtalk.learning.objectives.counterfactual import dpm_loss, ips_loss
from backtalk.learning.objectives.expected_reward import reinforce_loss
from backtalk.learning.training.examples import Example, ExampleBuilder, Target
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step
from backtalk.settings import LearnSettings


@dataclass(frozen=True)
class RatedItem:
    """A rated translation, as tokenised sentences. `line` is its source, for a method that also samples."""

    rated: RatedTranslation
    sentences: list[Example]
    line: LineItem | None = None

    @property
    def records(self) -> tuple[int, ...]:
        return self.rated.records

    def __len__(self) -> int:
        return sum(map(len, self.sentences))


class DeterministicPropensityMatching(MethodWithBaseline[RatedTranslation, RatedItem]):
    """`dpm`: deterministic propensity matching, on the ratings of translations that were not sampled."""

    name = "dpm"
    kinds = ("rating",)

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[RatedTranslation]:
        rated = rate_translations(feedback, self.settings.normalise_ratings)
        return MethodData(self, kind, "probability moves from translations rated low to those rated high", rated)

    def prepare(self, builder: ExampleBuilder, target: RatedTranslation) -> list[RatedItem]:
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


class InversePropensityScoring(DeterministicPropensityMatching):
    """`ips`: inverse propensity scoring, on the ratings of translations sampled with a known probability."""

    name = "ips"

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[RatedTranslation]:
        self._log_probs = {number: each.log_prob for number, each in feedback.items() if each.log_prob is not None}
        # A translation that was sampled twice must count twice, or its weight would be too low.
        draws = [
            replace(rated, records=(number,))
            for rated in rate_translations(feedback, self.settings.normalise_ratings)
            for number in rated.records
            if number in self._log_probs
        ]
        why = "each rating counts by how much likelier its translation has become since it was sampled"
        return self.method_data(kind, why, draws, feedback, "has no `log_prob`, which `dpm` does without")

    def loss(self, step: Step, batch: Sequence[RatedItem]) -> Tensor:
        logp, _ = step.lines([item.sentences for item in batch])
        logged = logp.new_tensor([self._log_probs[item.records[0]] for item in batch])
        step.log("Share of weights clipped", logp - logged > math.log(self.settings.clip))
        advantage = self.baseline.advantage(self.rewards(step, batch)[None])[0]
        return ips_loss(logp, logged, advantage, clip=self.settings.clip, self_normalise=self.settings.self_normalise)


class DoublyControlled(DeterministicPropensityMatching):
    """`dc`: doubly controlled estimation. An estimator rewards new samples, and logged ratings correct its errors.

    With the baseline "logged", the ratings are compared with their running mean instead of with their estimates.
    """

    name = "dc"
    single_pass = takes_reward = True
    largest_batch = 768

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        self._logged_baseline = Baseline("running")

    def needs_estimator(self, kind: Kind) -> bool:
        if (name := self.settings.reward or "estimator") != "estimator" and ":" not in name:
            raise InputError(f"The method dc takes the reward `estimator` or your own function, not `{name}`.")
        return name == "estimator"

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[RatedTranslation]:
        why = "an estimator rewards new samples, and the ratings correct it"
        return replace(super().select(kind, feedback), why=why)

    def prepare(self, builder: ExampleBuilder, target: RatedTranslation) -> list[RatedItem]:
        line = split_line(builder, target.records, RewardContext(target.source, (target.translation,)))
        return [replace(item, line=line) for item in super().prepare(builder, target)]

    def loss(self, step: Step, batch: Sequence[RatedItem]) -> Tensor:
        assert self.reward is not None
        lines = [item.line for item in batch if item.line is not None]
        rewards = self.rewards(step, batch)
        estimates = self.reward([line.context for line in lines], [item.rated.translation for item in batch])
        error = rewards - rewards.new_tensor(estimates)
        step.log("Squared error of the estimator", error**2)
        samples = sample_lines(step, lines, self.settings)
        advantage = self.baseline.advantage(reward_samples(step, self.reward, lines, samples))
        if estimator := self._trainable_estimator():
            estimator.update([item.rated for item in batch])
        sampled = reinforce_loss(step.samples(samples, self.settings.temperature), advantage)
        logged = self._logged_baseline.advantage(rewards[None])[0] if self.baseline.name == "logged" else error
        return self.matching_loss(step, batch, logged) + sampled

    def state_dict(self) -> dict[str, Any]:
        estimator = self._trainable_estimator()
        state = super().state_dict() | {"logged_baseline": asdict(self._logged_baseline)}
        return state | ({"estimator": estimator.state_dict()} if estimator else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._logged_baseline = Baseline(**state.get("logged_baseline", {"name": "running"}))
        if estimator := self._trainable_estimator():
            estimator.load_state_dict(state["estimator"])

    def _trainable_estimator(self) -> LearnedReward | None:
        return self.reward if self.settings.update_estimator and isinstance(self.reward, LearnedReward) else None
