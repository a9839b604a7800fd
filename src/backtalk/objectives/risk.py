"""Minimum risk training, for whole outputs and for tokens (Kreutzer, 2020, eq. 64 to 66)."""

import torch
from torch import Tensor

from backtalk.objectives.shapes import same_shape


def renormalise(logp: Tensor, distinct: Tensor, sharpness: float) -> Tensor:
    """Return [B, K] q = p^sharpness / (its sum over a source's distinct samples), and 0 for a repeated sample.

    Args:
        logp: [B, K] log-probability of each of K whole samples for B sources.
        distinct: [B, K] bool, False for a sample that came earlier in its row.
    """
    same_shape(2, logp, distinct)
    return (sharpness * logp).masked_fill(~distinct, -torch.inf).softmax(dim=1)


def risk_loss(q: Tensor, reward: Tensor) -> Tensor:
    """Return -mean_b[sum_k q_bk * reward_bk]. The gradient flows through `q`; both are [B, K]."""
    same_shape(2, q, reward)
    return -(q * reward.detach()).sum(dim=1).mean()


def token_risk_loss(logp: Tensor, mask: Tensor, advantage: Tensor, q: Tensor) -> Tensor:
    """Return -sum_n[q_n * sum_t advantage_nt * logp_nt] / sum_n q_n: credit for each token by itself.

    Args:
        logp: [N, T] log-probability of each token of N sampled sentences.
        mask: [N, T] bool, True up to and including the end token.
        advantage: [N, T] each token's reward minus a baseline; receives no gradient.
        q: [N] the renormalised probability of the sample that each sentence is of; receives no gradient.
    """
    same_shape(2, logp, mask, advantage)
    same_shape(1, q, logp[:, 0])
    credit = (advantage.detach() * logp.masked_fill(~mask, 0.0)).sum(dim=1)
    return -(q.detach() * credit).sum() / q.detach().sum()
