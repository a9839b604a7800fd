"""`token-mrt`: credit for each sampled token that is part of a query's word. `token-mix` adds the logged text."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtalk.feedback.queries import query_matches
from backtalk.feedback.rewards import Reward
from backtalk.learning.methods.lines import LineItem, reward_samples, sample_lines
from backtalk.learning.methods.mrt import MinimumRisk
from backtalk.learning.objectives.expected_reward import token_risk_loss
from backtalk.learning.training.step import Step
from backtalk.models.padding import mask_of, pad
from backtalk.models.sampling import SampledTranslation
from backtalk.models.vocabulary import Vocabulary
from backtalk.settings import LearnSettings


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
        spans = query_matches(" ".join(line.goal.queries), " ".join(texts), soft=self.settings.match == "soft")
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
