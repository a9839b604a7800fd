"""Losses on the tokens of a given text: weighted likelihood, unlikelihood, and the KL penalty.

Weighted likelihood covers corrections and markings (Kreutzer, 2020, eq. 85 and 86). Unlikelihood is that of Welleck
et al. (2020), applied to error spans as in Zhang et al. (2024).
"""

import torch
from torch import Tensor

from backtalk.learning.objectives import same_shape


def likelihood_loss(logp: Tensor, mask: Tensor, weight: Tensor | None = None) -> Tensor:
    """Return -sum_bt[weight_bt * logp_bt] / (number of tokens).

    Without weights this is maximum likelihood. A negative weight pushes its token down without bound.

    Args:
        logp: [B, T] log-probability of each token.
        mask: [B, T] bool, True for the tokens that carry a loss.
        weight: [B, T], 1 if absent; receives no gradient.

    Returns:
        [] averaged over the tokens of the mask; 0 if there are none.
    """
    same_shape(2, logp, mask, weight)
    logp = logp.masked_fill(~mask, 0.0)
    return -(logp if weight is None else weight.detach() * logp).sum() / mask.sum().clamp(min=1)


# A span that the model is certain of would otherwise have an infinite loss.
_NEAREST_TO_CERTAIN = 1e-6


def unlikelihood_loss(logp: Tensor, mask: Tensor, span: Tensor, severity: Tensor) -> Tensor:
    """Return -sum_s[severity_s * log(1 - p_s)] / (number of tokens), where p_s = prod_{t in s} p_t.

    Unlike a negative weight on log p, the loss is bounded below: it fades once a span is unlikely.

    Args:
        logp: [B, T] log-probability of each token.
        mask: [B, T] bool, True for the tokens that carry a loss.
        span: [B, T] int: 0 for an unmarked token, else the number of its span within the row, from 1 to T.
        severity: [B, T] weight of each token's span; a span takes the largest. Receives no gradient.

    Returns:
        [] summed over spans, averaged over the tokens of the mask as the likelihood is.
    """
    same_shape(2, logp, mask, span, severity)
    span = span.masked_fill(~mask, 0)
    slots = logp.new_zeros(len(logp), logp.shape[1] + 1)
    span_logp = slots.scatter_add(1, span, logp.masked_fill(~mask, 0.0))[:, 1:]
    weight = slots.scatter_reduce(1, span, severity.detach().to(logp.dtype), "amax")[:, 1:]
    log_complement = torch.log(-torch.expm1(span_logp - _NEAREST_TO_CERTAIN))
    return -(weight * log_complement).sum() / mask.sum().clamp(min=1)


def kl_loss(logits: Tensor, start_logits: Tensor) -> Tensor:
    """Return mean_n KL(p_n || start_n), summed exactly over the vocabulary.

    Args:
        logits: [N, V] at N positions. A token that both models rule out with -inf counts as 0.
        start_logits: [N, V] the starting model's, at the same positions; receives no gradient.
    """
    same_shape(2, logits, start_logits)
    logp, start = logits.float().log_softmax(dim=1), start_logits.detach().float().log_softmax(dim=1)
    return (logp.exp() * (logp - start).masked_fill(logp.isneginf(), 0.0)).sum(dim=1).mean()
