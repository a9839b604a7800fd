"""Losses that fit people's ratings and choices: regression, Bradley-Terry, DPO and CPO.

See Kreutzer (2020, eq. 77, eq. 79 and B.3), Rafailov et al. (2023) for DPO, and Xu et al. (2024) for CPO.

Every argument is [B]. `share` is the probability that the first of a pair is preferred, and receives no gradient.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from backtalk.learning.objectives import same_shape

_BUCKETS = 10


def regression_loss(estimate: Tensor, reward: Tensor, weight: Tensor | None = None) -> Tensor:
    """Return the mean squared error, weighted if `weight` is given. All are [B]; only `estimate` has a gradient."""
    same_shape(1, estimate, reward, weight)
    weight = torch.ones_like(reward) if weight is None else weight.detach()
    return (weight * (estimate - reward.detach()) ** 2).sum() / weight.sum()


def inverse_frequency(reward: Tensor) -> Tensor:
    """Return [B]: 1 over the number of the batch's rewards, from 0 to 1, that fall into the same tenth."""
    bucket = (reward * _BUCKETS).long().clamp(0, _BUCKETS - 1)
    return 1 / torch.bincount(bucket)[bucket]


def bradley_terry_loss(first: Tensor, second: Tensor, share: Tensor) -> Tensor:
    """Return -mean_b[share * log σ(first - second) + (1 - share) * log σ(second - first)]."""
    same_shape(1, first, second, share)
    return binary_cross_entropy_with_logits(first - second, share.detach())


def dpo_loss(
    winner: Tensor, loser: Tensor, winner_at_start: Tensor, loser_at_start: Tensor, share: Tensor, beta: float
) -> Tensor:
    """Return the Bradley-Terry loss on beta times each output's gain in log-probability over the starting model."""
    same_shape(1, winner, loser, winner_at_start, loser_at_start)
    gains = winner - winner_at_start.detach(), loser - loser_at_start.detach()
    return bradley_terry_loss(beta * gains[0], beta * gains[1], share)


def cpo_loss(winner: Tensor, loser: Tensor, winner_length: Tensor, share: Tensor, beta: float) -> Tensor:
    """Return the Bradley-Terry loss on beta times each output's log-probability, minus mean_b[winner / length]."""
    same_shape(1, winner, winner_length)
    return bradley_terry_loss(beta * winner, beta * loser, share) - (winner / winner_length.clamp(min=1)).mean()
