"""Measures of word-level error tagging. Accuracy is left out, since marking nothing would score well on it."""

import numpy as np
from numpy.typing import ArrayLike

from backtalk.results.online import Tagging


def _mcc(hits: np.ndarray, marked: np.ndarray, wrong: int, words: int) -> np.ndarray:
    spread = np.sqrt(marked.astype(float) * wrong * (words - marked) * (words - wrong))
    return np.asarray((hits.astype(float) * words - marked * float(wrong)) / np.maximum(spread, 1e-12))


def measure_tags(truth: ArrayLike, predicted: ArrayLike) -> Tagging:
    """Compare two arrays that say for each word whether it is wrong. A measure whose denominator is 0 is 0."""
    true, tagged = np.asarray(truth, dtype=bool), np.asarray(predicted, dtype=bool)
    words, wrong, marked, hits = len(true), int(true.sum()), int(tagged.sum()), int((true & tagged).sum())
    return Tagging(
        words=words,
        error_share=wrong / max(1, words),
        mcc=float(_mcc(np.array(hits), np.array(marked), wrong, words)),
        f1_error=2 * hits / max(1, wrong + marked),
        precision=hits / max(1, marked),
        recall=hits / max(1, wrong),
        f1_correct=2 * (words - wrong - marked + hits) / max(1, 2 * words - wrong - marked),
    )


def best_threshold(truth: ArrayLike, scores: ArrayLike) -> tuple[float, float]:
    """Return the score threshold that gives the highest Matthews correlation, and that correlation."""
    values = np.asarray(scores, dtype=float)
    order = np.argsort(-values)
    ranked, hits = values[order], np.asarray(truth, dtype=bool)[order].cumsum()
    (cuts,) = np.nonzero(ranked[:-1] > ranked[1:])
    if not len(cuts):
        return float(values.max(initial=0.0)), 0.0
    correlations = _mcc(hits[cuts], cuts + 1, int(hits[-1]), len(values))
    cut = cuts[correlations.argmax()]
    return float(ranked[cut : cut + 2].mean()), float(correlations.max())
