"""Losses on sampled outputs: the score-function gradient with its baselines, and minimum risk training.

See Kreutzer (2020): eq. 82 for the score-function gradient, and eq. 64 to 66 for minimum risk training.
"""

import torch
from torch import Tensor

from backtalk.learning.objectives import same_shape

_MIN_STD = 1e-4


def reinforce_loss(logp: Tensor, advantage: Tensor) -> Tensor:
    """Return -mean_bk[advantage_bk * logp_bk] (Williams, 1992).

    The gradient is unbiased for that of negative expected reward if the outputs were sampled from the
    distribution that gave `logp`, and an output's baseline does not depend on that output.

    Args:
        logp: [B, K] log-probability of each of K whole samples for B sources.
        advantage: [B, K] reward minus baseline; receives no gradient.
    """
    same_shape(2, logp, advantage)
    return -(advantage.detach() * logp).mean()


def leave_one_out(reward: Tensor) -> Tensor:
    """Return [B, K] rewards, each minus the mean of the other K - 1 for its source. The gradient stays unbiased."""
    count = reward.shape[1]
    return (reward - reward.mean(dim=1, keepdim=True)) * count / (count - 1)


def standardise(reward: Tensor) -> Tensor:
    """Return [B, K] rewards as z-scores within each source. This biases the gradient: all sources weigh the same."""
    return (reward - reward.mean(dim=1, keepdim=True)) / reward.std(dim=1, keepdim=True).clamp(min=_MIN_STD)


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
    """Return -sum_n[q_n * sum_t advantage_nt * logp_nt] / sum_n q_n, in which each token has a separate reward.

    Args:
        logp: [N, T] log-probability of each token of N sampled sentences.
        mask: [N, T] bool, True up to and including the end token.
        advantage: [N, T] each token's reward minus a baseline; receives no gradient.
        q: [N] the renormalised probability of the sample that each sentence belongs to; receives no gradient.
    """
    same_shape(2, logp, mask, advantage)
    same_shape(1, q, logp[:, 0])
    credit = (advantage.detach() * logp.masked_fill(~mask, 0.0)).sum(dim=1)
    return -(q.detach() * credit).sum() / q.detach().sum()
