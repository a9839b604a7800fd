"""Losses for online bandit feedback (Kreutzer, 2020, §3.1), and for choosing the kind of feedback (§7.1.2)."""

import math

import torch
from torch import Tensor

from backtalk.learning.objectives import same_shape
from backtalk.learning.objectives.expected_reward import reinforce_loss


def cross_entropy_loss(logp: Tensor, reward: Tensor, min_prob: float) -> Tensor:
    """Return -mean_bk[reward * min_prob / max(p, min_prob) * logp] (eq. 47).

    For outputs sampled from p, the gradient is unbiased for that of -min_prob * sum_y reward(y) log p(y) if no
    output is less likely than `min_prob`. A less likely output is weighted as in the expected-reward loss.

    Args:
        logp: [B, K] log-probability of each whole sample.
        reward: [B, K], 0 or more; receives no gradient.
    """
    return reinforce_loss(logp, reward * (math.log(min_prob) - logp.detach()).clamp(max=0).exp())


def reversed_log_softmax(logits: Tensor) -> Tensor:
    """Return [N, V] log p-, which ranks tokens in the opposite order. An impossible token stays impossible."""
    return (-logits).masked_fill(logits.isinf(), -torch.inf).log_softmax(dim=1)


def ranking_loss(first: Tensor, second: Tensor, margin: Tensor) -> Tensor:
    """Return -mean_b[margin_b * (first_b - second_b)] / 2, which raises the winner and lowers the loser.

    Both outputs must be independent samples from the model. If the margin is the difference of their rewards, the
    gradient is unbiased for that of negative expected reward. If the margin is the sign of that difference, the reward
    of an output is in effect its chance to beat another sample, minus its chance to lose.

    Args:
        first, second: [B] log-probabilities of the pair's outputs.
        margin: [B] by how much the first output is better, negative if it is worse; receives no gradient.
    """
    same_shape(1, first, second, margin)
    return -(margin.detach() * (first - second)).mean() / 2


def pairwise_loss(first: Tensor, second: Tensor, margin: Tensor, binary: bool) -> Tensor:
    """Return -mean_b[delta_b * (first_b + second_b)], with delta = max(margin, 0) or its ceiling (eq. 39, 40, 44).

    The gradient is unbiased for that of the negative expected delta, if the two outputs were sampled independently
    from the distributions that gave their log-probabilities.

    Args:
        first, second: [B] log-probabilities of the pair's outputs.
        margin: [B] by how much the first output is better; receives no gradient.
    """
    same_shape(1, first, second, margin)
    delta = (margin > 0).to(first.dtype) if binary else margin.detach().clamp(min=0)
    return -(delta * (first + second)).mean()


def regulator_loss(logq: Tensor, cost: Tensor, gain: float, base_cost: float) -> Tensor:
    """Return -gain * mean_b[logq_b / (cost_b + base_cost)] (eq. 100).

    Args:
        logq: [B] log-probability of the action that was sampled for each line of a batch.
        cost: [B] what that action cost; receives no gradient.
        gain: the change in validation score that the batch caused.
    """
    same_shape(1, logq, cost)
    return -gain * (logq / (cost.detach() + base_cost)).mean()
