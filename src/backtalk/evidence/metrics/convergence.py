"""Estimates of the constants that determine how fast stochastic gradient descent converges (Kreutzer, 2020, §3.2)."""

import numpy as np
from numpy.typing import ArrayLike

from backtalk.results.online import Convergence

_PAIRS = 500


def estimate_convergence(updates: ArrayLike, weights: ArrayLike, seed: int) -> Convergence | None:
    """Estimate the squared norm, Lipschitz constant and variance of the updates. Return None for a single step.

    Args:
        updates: [K, D] each step's stochastic gradient, times its learning rate.
        weights: [K, D] the weights at which each gradient was computed.
    """
    s, w = np.asarray(updates, dtype=float), np.asarray(weights, dtype=float)
    if len(s) < 2:
        return None
    first, second = np.random.default_rng(seed).integers(len(s), size=(2, _PAIRS))
    moved, changed = (np.linalg.norm(each[first] - each[second], axis=1) for each in (w, s))
    return Convergence(
        squared_norm=float(s[-1] @ s[-1]),
        lipschitz=float((changed[moved > 0] / moved[moved > 0]).max(initial=0.0)),
        variance=float(s.var(axis=0).sum()),
    )
