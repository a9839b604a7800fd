"""Bootstrap intervals and significance tests, which treat the rows of the statistics as independent draws.

Every `statistics` is [N, K], from `metric.statistics` or `sum_by_group`.
Row i of `baseline_statistics` belongs to the same source.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from backtalk.evidence.metrics.metric import Floats, Metric

# The most resamples times sentences that are held in memory at once: 16 MB of floats.
_CHUNK_CELLS = 2_000_000
# Relative to the scores. Rounding errors of a reordered sum are far smaller than this, and real differences larger.
_TIE_TOLERANCE = 1e-11
_TRIALS = 10_000
SMALLEST_P = 1 / (_TRIALS + 1)
"""The smallest p that `approximate_randomisation` gives with its default number of trials."""


def sum_by_group(statistics: Floats, groups: Sequence[int]) -> Floats:
    """Return one row for each group, so that its sentences are resampled together. Groups are numbered from 0."""
    sums = np.zeros((max(groups) + 1, statistics.shape[1]))
    np.add.at(sums, list(groups), statistics)
    return sums


def bootstrap_interval(
    metric: Metric, statistics: Floats, *, resamples: int = 1000, seed: int = 0
) -> tuple[float, float]:
    """Return the 95% percentile interval of the score, drawing N sentences with replacement."""
    _check(statistics, statistics, resamples)
    return _central_95(metric.score(_resampled_totals(statistics, resamples, seed)))


def paired_interval(
    metric: Metric, statistics: Floats, baseline_statistics: Floats, *, resamples: int = 1000, seed: int = 0
) -> tuple[float, float]:
    """Return the 95% percentile interval of score minus baseline score, on the same draws for both."""
    _check(statistics, baseline_statistics, resamples)
    # Summing the change, not the baseline, keeps the interval of identical outputs at exactly zero.
    both = np.hstack([statistics, baseline_statistics - statistics])
    totals, change = np.hsplit(_resampled_totals(both, resamples, seed), 2)
    return _central_95(metric.score(totals) - metric.score(totals + change))


def approximate_randomisation(
    metric: Metric, statistics: Floats, baseline_statistics: Floats, *, trials: int = _TRIALS, seed: int = 0
) -> float:
    """Return the two-sided p-value of the difference in score.

    Each trial swaps each sentence's two outputs with probability 1/2. The result is (c + 1) / (trials + 1),
    where c trials have an absolute difference at least as large as the observed one. Ties count, so
    identical outputs give exactly 1.
    """
    _check(statistics, baseline_statistics, trials)
    change = baseline_statistics - statistics
    change = change[change.any(axis=1)]
    if len(change) == 0:
        return 1.0
    random = np.random.default_rng(seed)
    swapped = np.vstack(
        [
            random.integers(2, size=(size, len(change)), dtype=bool).astype(np.float64) @ change
            for size in _chunk_sizes(trials, len(change))
        ]
    )
    totals, baseline_totals = statistics.sum(axis=0), baseline_statistics.sum(axis=0)
    observed = abs(metric.score(totals) - metric.score(baseline_totals))
    scores, baseline_scores = metric.score(totals + swapped), metric.score(baseline_totals - swapped)
    noise = _TIE_TOLERANCE * np.abs([scores, baseline_scores]).max()
    as_large = np.count_nonzero(np.abs(scores - baseline_scores) >= observed - noise)
    return (int(as_large) + 1) / (trials + 1)


def randomisation_bound(metric: Metric, statistics: Floats, baseline_statistics: Floats) -> float:
    """Return Hoeffding's bound on the p of `approximate_randomisation`, which can be below `SMALLEST_P`.

    The difference in score is taken as the sum of the rows' contributions d. Swapping a row negates its contribution,
    so p <= 2 exp(-(sum d)^2 / (2 sum d^2)).
    """
    change = (statistics - baseline_statistics) / 2
    middle = (statistics + baseline_statistics).sum(axis=0) / 2
    contributions = metric.score(middle + change) - metric.score(middle - change)
    squares = float(contributions @ contributions)
    return min(1.0, 2 * float(np.exp(-(contributions.sum() ** 2) / (2 * squares)))) if squares else 1.0


def _check(statistics: Floats, baseline_statistics: Floats, draws: int) -> None:
    if statistics.ndim != 2 or len(statistics) == 0 or baseline_statistics.shape != statistics.shape:
        raise ValueError(f"need [N, K] with N > 0; got {statistics.shape}, {baseline_statistics.shape}")
    if draws < 1:
        raise ValueError(f"need at least one random draw; got {draws}")


def _chunk_sizes(draws: int, sentences: int) -> Iterator[int]:
    step = max(1, _CHUNK_CELLS // sentences)
    return (min(step, draws - start) for start in range(0, draws, step))


def _resampled_totals(statistics: Floats, resamples: int, seed: int) -> Floats:
    """Return [resamples, K] sums over N rows drawn with replacement."""
    random = np.random.default_rng(seed)
    sentences = len(statistics)
    totals = []
    for size in _chunk_sizes(resamples, sentences):
        drawn = random.integers(sentences, size=(size, sentences))
        # Offsets give each resample its own bins, so one call counts them all.
        drawn += sentences * np.arange(size)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        totals.append(counts.astype(np.float64) @ statistics)
    return np.vstack(totals)


def _central_95(values: Floats) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
