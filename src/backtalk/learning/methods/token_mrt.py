"""`token-mrt`: credit for each sampled token that is part of a query's word. `token-mix` adds the logged text."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtalk.feedback.queries import query_matches
from backtalk.feedback.rewards import Reward
from backtalk.learning.methods.lines import LineItem, reward_drafts, sample_lines
from backtalk.learning.methods.mrt import MinimumRisk
from backtalk.learning.objectives.expected_reward import token_risk_loss
from backtalk.learning.training.step import Step
from backtalk.models.padding import mask_of, pad
from backtalk.models.sampling import SampledTranslation
from backtalk.models.vocabulary import Vocabulary
from backtalk.settings import LearnSettings


class TokenMinimumRisk(MinimumRisk):
    name = "token-mrt"
    takes_reward = False

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings.model_copy(update={"reward": "recall"}), language)

    def loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor:
        assert self.reward is not None
        drafts = sample_lines(step, batch, self.settings)
        reward_drafts(step, self.reward, batch, drafts)
        flat = [(line, draft) for line, own in zip(batch, drafts, strict=True) for draft in own]
        outputs = [output.ids for _, draft in flat for output in draft.outputs]
        logp = step.sentences([prompt for _, draft in flat for prompt in draft.prompts], outputs)
        mask = mask_of(outputs, logp.device)
        matches = [row for line, draft in flat for row in self.matches(step.policy.vocabulary, line, draft)]
        reward = pad(matches, 0.0, logp.device)[mask]
        advantage = torch.zeros_like(logp).masked_scatter(mask, self.baseline.advantage(reward[None])[0].to(logp))
        owner = torch.tensor([at for at, (_, draft) in enumerate(flat) for _ in draft.outputs], device=logp.device)
        whole = logp.new_zeros(len(flat)).index_add(0, owner, logp.detach().sum(dim=1)).view(len(batch), -1)
        shares = self.shares(step, whole, drafts).flatten()
        return token_risk_loss(logp, mask, advantage, shares[owner]) + self.text_loss(step, batch)

    def matches(self, vocabulary: Vocabulary, line: LineItem, draft: SampledTranslation) -> list[list[float]]:
        """Return 1 for each token of a word that matches the query, and else 0. A word matches once in a line."""
        texts = [vocabulary.decode(output.ids) for output in draft.outputs]
        spans = query_matches(" ".join(line.goal.queries), " ".join(texts), soft=self.settings.match == "soft")
        rows, shift = [], 0
        for text, output in zip(texts, draft.outputs, strict=True):
            tokens = [(left + shift, right + shift) for left, right in vocabulary.locate(output.ids)]
            rows.append([float(any(left < end and right > start for start, end in spans)) for left, right in tokens])
            shift += len(text) + 1
        return rows


class TokenMix(TokenMinimumRisk):
    name = "token-mix"
    teaches_text = True
