"""Fitting a reward estimator to ratings (Kreutzer, 2020, eq. 77 and B.3)."""

import torch
from torch import Tensor

from backtalk.objectives.shapes import same_shape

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
