"""The score-function gradient over k samples, and its baselines (Kreutzer, 2020, eq. 82)."""

from torch import Tensor

from backtalk.objectives.shapes import same_shape

_LEAST_SPREAD = 1e-4


def reinforce_loss(logp: Tensor, advantage: Tensor) -> Tensor:
    """Return -mean_bk[advantage_bk * logp_bk] (Williams, 1992).

    The gradient is unbiased for that of negative expected reward if the outputs were sampled from the
    distribution that `logp` is under, and an output's baseline does not depend on that output.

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
    """Return [B, K] rewards as z-scores within each source's group. Biased: every source counts alike."""
    return (reward - reward.mean(dim=1, keepdim=True)) / reward.std(dim=1, keepdim=True).clamp(min=_LEAST_SPREAD)
