"""Comparing two versions' translations: scores with intervals and paired tests, and the sentences that changed most."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backtalk.evidence.metrics import Metric, approximate_randomisation, bootstrap_interval, paired_interval
from backtalk.evidence.verdict.guards import Outputs
from backtalk.evidence.verdict.held_out import References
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


@dataclass(frozen=True)
class Change:
    """`gain` is the change in the sentence's score; None where there is no reference."""

    source: str
    reference: str | None
    before: str
    after: str
    gain: float | None


def list_changes(lines: References, candidate: Outputs, baseline: Outputs, metric: Metric) -> list[Change]:
    """Return the lines whose translation changed, the greatest gain first."""
    changes = []
    for source, references in lines.items():
        before, after = baseline[source].text, candidate[source].text
        if before == after:
            continue
        gain = None
        if references:
            old, new = metric.score(metric.statistics([before, after], [references, references]))
            gain = float(new - old)
        changes.append(Change(source, references[0] if references else None, before, after, gain))
    return sorted(changes, key=lambda change: -(change.gain or 0))
