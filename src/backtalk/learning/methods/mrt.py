"""`mrt`, `mix`, `token-mrt` and `token-mix`: minimum risk training, with rewards for whole samples or for tokens."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from backtalk.errors import InputError
from backtalk.feedback.queries import query_matches
from backtalk.feedback.record import Kind
from backtalk.feedback.teachers import Reward
from backtalk.learning.methods.lines import LineItem, reward_samples, sample_lines
from backtalk.learning.methods.sampling import SamplingMethod
from backtalk.learning.objectives.expected_reward import renormalise, risk_loss, token_risk_loss
from backtalk.learning.training.step import Step
from backtalk.models.decoding import mask_of, pad
from backtalk.models.sampling import SampledTranslation
from backtalk.models.tokenizer import Vocabulary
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


class TokenMinimumRisk(MinimumRisk):
    """`token-mrt`: minimum risk training that rewards each sampled token which is part of a word of the query."""

    name = "token-mrt"
    takes_reward = False

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings.model_copy(update={"reward": "recall"}), language)

    def loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor:
        assert self.reward is not None
        samples = sample_lines(step, batch, self.settings)
        reward_samples(step, self.reward, batch, samples)  # Only to log the rewards of whole samples.
        flat = [(line, sample) for line, row in zip(batch, samples, strict=True) for sample in row]
        outputs = [output.ids for _, sample in flat for output in sample.outputs]
        logp = step.sentences([prompt for _, sample in flat for prompt in sample.prompts], outputs)
        mask = mask_of(outputs, logp.device)
        matches = [row for line, sample in flat for row in self.matches(step.policy.vocabulary, line, sample)]
        reward = pad(matches, 0.0, logp.device)[mask]
        advantage = torch.zeros_like(logp).masked_scatter(mask, self.baseline.advantage(reward[None])[0].to(logp))
        index = torch.tensor([at for at, (_, sample) in enumerate(flat) for _ in sample.outputs], device=logp.device)
        sample_logp = logp.new_zeros(len(flat)).index_add(0, index, logp.detach().sum(dim=1)).view(len(batch), -1)
        shares = self.shares(step, sample_logp, samples).flatten()
        return token_risk_loss(logp, mask, advantage, shares[index]) + self.text_loss(step, batch)

    def matches(self, vocabulary: Vocabulary, line: LineItem, sample: SampledTranslation) -> list[list[float]]:
        """Return 1 for each token of a word that matches the query, and else 0. A word matches once in a line."""
        texts = [vocabulary.decode(output.ids) for output in sample.outputs]
        spans = query_matches(" ".join(line.context.queries), " ".join(texts), soft=self.settings.match == "soft")
        rows, shift = [], 0
        for text, output in zip(texts, sample.outputs, strict=True):
            tokens = [(left + shift, right + shift) for left, right in vocabulary.locate(output.ids)]
            rows.append([float(any(left < end and right > start for start, end in spans)) for left, right in tokens])
            shift += len(text) + 1
        return rows


class TokenMix(TokenMinimumRisk):
    """`token-mix`: `token-mrt` plus the likelihood of the logged translation."""

    name = "token-mix"
    adds_likelihood = True
