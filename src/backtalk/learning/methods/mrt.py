"""`mrt`: expected reward, renormalised over k samples. `mix` adds the likelihood of a reference."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from backtalk.errors import InputError
from backtalk.feedback.record import Kind
from backtalk.feedback.rewards import Reward
from backtalk.learning.methods.lines import LineItem
from backtalk.learning.methods.sampling import SamplingMethod
from backtalk.learning.objectives.expected_reward import renormalise, risk_loss
from backtalk.learning.training.step import Step
from backtalk.models.sampling import SampledTranslation
from backtalk.settings import LearnSettings


class MinimumRisk(SamplingMethod):
    """`mrt`: minimum risk training, which maximises the expected reward renormalised over K samples."""

    name = "mrt"
    default_rewards: ClassVar[dict[Kind, str]] = {"correction": "bleu", "rating": "bleu", "query": "recall"}

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        if settings.samples < 2:
            raise InputError(f"The method {self.name} compares samples, so `samples` must be 2 or more.")

    def loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor:
        samples, logp, reward = self.sample(step, batch)
        return risk_loss(self.shares(step, logp, samples), reward) + self.text_loss(step, batch)

    def shares(self, step: Step, logp: Tensor, samples: Sequence[Sequence[SampledTranslation]]) -> Tensor:
        """Return [B, K]: each sample's share of the probability of its line's distinct samples."""
        ids = [[sample.ids for sample in row] for row in samples]
        distinct = torch.tensor([[row.index(each) == at for at, each in enumerate(row)] for row in ids])
        step.log("Distinct samples of a line", distinct.sum(dim=1))
        return renormalise(logp, distinct.to(logp.device), self.settings.sharpness)


class Mix(MinimumRisk):
    """`mix`: minimum risk training plus the likelihood of a reference."""

    name = "mix"
    adds_likelihood = True
