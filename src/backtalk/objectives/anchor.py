"""The pull back to the starting model."""

from torch import Tensor

from backtalk.objectives.shapes import same_shape


def kl_loss(logits: Tensor, start_logits: Tensor) -> Tensor:
    """Return mean_n KL(p_n || start_n), summed exactly over the vocabulary.

    Args:
        logits: [N, V] at N positions. A token that both rule out with -inf counts as 0.
        start_logits: [N, V] the starting model's, at the same positions; receives no gradient.
    """
    same_shape(2, logits, start_logits)
    logp, start = logits.float().log_softmax(dim=1), start_logits.detach().float().log_softmax(dim=1)
    return (logp.exp() * (logp - start).masked_fill(logp.isneginf(), 0.0)).sum(dim=1).mean()
