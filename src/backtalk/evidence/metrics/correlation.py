"""Correlation coefficients and the area under the ROC curve. Each is None where it is undefined."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata


def pearson(first: ArrayLike, second: ArrayLike) -> float | None:
    if np.size(first) < 3 or not np.ptp(first) or not np.ptp(second):
        return None
    return float(np.corrcoef(np.asarray(first), np.asarray(second))[0, 1])


def spearman(first: ArrayLike, second: ArrayLike) -> float | None:
    return pearson(rankdata(first), rankdata(second))


def area_under_curve(scores: ArrayLike, labels: ArrayLike) -> float | None:
    """Return the probability that a positive example scores above a negative example. A tie counts half."""
    true = np.asarray(labels, dtype=bool)
    count, others = int(true.sum()), int((~true).sum())
    if not count or not others:
        return None
    return float((rankdata(scores)[true].sum() - count * (count + 1) / 2) / (count * others))
