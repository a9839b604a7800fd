"""Learning from rewards that were logged for another system's outputs (Kreutzer, 2020, §4.2).

Each objective takes whole outputs: `logp` [B] is the sum of an output's token log-probabilities.
"""

import math

from torch import Tensor

from backtalk.learning.objectives import same_shape


def dpm_loss(logp: Tensor, advantage: Tensor, *, length: Tensor | None = None, self_normalise: bool = True) -> Tensor:
    """Return -sum_b[advantage_b * p_b] / Z (deterministic propensity matching, eq. 69 and 70).

    Z is sum_b p_b, or B without `self_normalise`. Z is held constant: otherwise a baseline in the advantage
    would have no gradient. With the batch's p-weighted mean reward as baseline, holding Z constant makes no difference.

    Args:
        logp: [B] of outputs that were logged without sampling.
        advantage: [B] reward minus baseline; receives no gradient.
        length: [B] tokens. If given, p_b is exp(logp_b / length_b).
    """
    same_shape(1, logp, advantage, length)
    if length is not None:
        logp = logp / length.clamp(min=1)
    normaliser = logp.detach().logsumexp(dim=0) if self_normalise else math.log(len(logp))
    return -(advantage.detach() * (logp - normaliser).exp()).sum()


def ips_loss(logp: Tensor, logged_logp: Tensor, advantage: Tensor, *, clip: float, self_normalise: bool) -> Tensor:
    """Return -sum_b[advantage_b * w_b] / Z, with w_b = min(exp(logp_b - logged_logp_b), clip).

    Z is B, or with `self_normalise` sum_b w_b held constant. Unclipped and with Z = B, the gradient is unbiased
    for that of negative expected reward. A clipped output has no gradient.

    Args:
        logp: [B] of outputs that the logging system sampled.
        logged_logp: [B] their log-probability under that system.
        advantage: [B] reward minus a baseline that does not depend on the output; receives no gradient.
    """
    same_shape(1, logp, logged_logp, advantage)
    log_weight = (logp - logged_logp.detach()).clamp(max=math.log(clip))
    return dpm_loss(log_weight, advantage, self_normalise=self_normalise)
