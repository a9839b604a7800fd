"""Losses on pairs: Bradley-Terry (Kreutzer, 2020, eq. 79), DPO (Rafailov et al., 2023) and CPO (Xu et al., 2024).

Every argument is [B]. `share` is the probability that the first of a pair is preferred, and receives no gradient.
"""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from backtalk.objectives.shapes import same_shape


def bradley_terry_loss(first: Tensor, second: Tensor, share: Tensor) -> Tensor:
    """Return -mean_b[share * log σ(first - second) + (1 - share) * log σ(second - first)]."""
    same_shape(1, first, second, share)
    return binary_cross_entropy_with_logits(first - second, share.detach())


def dpo_loss(
    winner: Tensor, loser: Tensor, winner_at_start: Tensor, loser_at_start: Tensor, share: Tensor, beta: float
) -> Tensor:
    """Return Bradley-Terry on beta times each whole output's gain in log-probability since the start."""
    same_shape(1, winner, loser, winner_at_start, loser_at_start)
    gains = winner - winner_at_start.detach(), loser - loser_at_start.detach()
    return bradley_terry_loss(beta * gains[0], beta * gains[1], share)


def cpo_loss(winner: Tensor, loser: Tensor, winner_length: Tensor, share: Tensor, beta: float) -> Tensor:
    """Return Bradley-Terry on beta times each whole output's log-probability, minus mean_b[winner / length]."""
    same_shape(1, winner, winner_length)
    return bradley_terry_loss(beta * winner, beta * loser, share) - (winner / winner_length.clamp(min=1)).mean()
