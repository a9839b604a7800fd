"""A sequential test by betting (Waudby-Smith and Ramdas, 2024), which stays valid however often one looks.

Each observation was assigned at random to the candidate or to the baseline, and has a score. The test bets that high
scores belong to the candidate. If the scores do not depend on the assignment, each bet multiplies the wealth by a
factor with mean 1. By Ville's inequality, the wealth then ever reaches 1/alpha with a probability of at most alpha.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# The best bet is the difference between the versions divided by the variance of the scores. Neither is known, so the
# wealth is split over several constant bets. Most goes to 0.5, which suits 0.2 stars at a deviation of 1.2 stars.
_BETS = 2.0 ** np.arange(-5, 3)
_LOG_WEIGHTS = np.log([0.02, 0.03, 0.06, 0.14, 0.40, 0.20, 0.08, 0.07])
_MAX_STAKE = 0.9


def level_of_attempt(alpha: float, attempt: int) -> float:
    """Return the significance level of the k-th attempt, alpha / (k (k + 1)). All attempts together sum to alpha."""
    return alpha / (attempt * (attempt + 1))


def log_factors(is_candidate: ArrayLike, scores: ArrayLike, share: float = 0.5) -> Floats:
    """Return the logarithm of the factor by which each observation multiplies the wealth of each bet.

    The factor is 1 + (is_candidate - share) * bet * score, limited so that it stays between 0.1 and 1.9.

    Args:
        is_candidate: [N] whether the observation was assigned to the candidate, which has the probability `share`.
        scores: [N] higher is better. Negate them to test whether the candidate is worse.

    Returns:
        [N, B], for B bets.
    """
    limit = _MAX_STAKE / max(share, 1 - share)
    stakes = np.clip(np.outer(np.asarray(scores, float), _BETS), -limit, limit)
    factors: Floats = np.log1p((np.asarray(is_candidate, float) - share)[:, None] * stakes)
    return factors


def log_wealth(summed_factors: Floats) -> Floats:
    """Combine the bets: take `log_factors` summed over observations, [..., B], and return the log wealth, [...]."""
    total: Floats = np.logaddexp.reduce(summed_factors + _LOG_WEIGHTS, axis=-1)
    return total


def sign_test(won: int, lost: int) -> float:
    """Return the one-sided, anytime-valid p-value for the hypothesis that wins are no more likely than losses."""
    win, loss = log_factors([True, False], [1, 1])
    return float(np.exp(-max(0.0, float(log_wealth(won * win + lost * loss)))))
