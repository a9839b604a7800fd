"""Scores with intervals, and paired tests against another version."""

from collections.abc import Iterable, Sequence

from backtalk.metrics import Metric, approximate_randomisation, bootstrap_interval, paired_interval
from backtalk.results import Contrast, Score


def score_translations(
    metrics: Iterable[Metric],
    references: Sequence[Sequence[str]],
    translations: Sequence[str],
    baseline: Sequence[str] | None = None,
) -> dict[str, Score]:
    """Return each metric's score by its name; nothing if there are no lines."""
    scores = {}
    for metric in metrics if references else ():
        own = metric.statistics(translations, references)
        value, contrast = float(metric.score(own.sum(axis=0))), None
        if baseline is not None:
            other = metric.statistics(baseline, references)
            other_value = float(metric.score(other.sum(axis=0)))
            contrast = Contrast(
                other_value,
                bootstrap_interval(metric, other),
                value - other_value,
                paired_interval(metric, own, other),
                approximate_randomisation(metric, own, other),
            )
        interval = bootstrap_interval(metric, own)
        scores[metric.name] = Score(metric.name, metric.signature, metric.higher_is_better, value, interval, contrast)
    return scores
