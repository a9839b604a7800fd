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
    """Return each metric's score by name, compared with the `baseline` if given. No lines give no scores."""
    scores = {}
    for metric in metrics if references else ():
        counts = metric.statistics(translations, references)
        value, contrast = float(metric.score(counts.sum(axis=0))), None
        if baseline is not None:
            baseline_counts = metric.statistics(baseline, references)
            baseline_value = float(metric.score(baseline_counts.sum(axis=0)))
            contrast = Contrast(
                baseline_value,
                bootstrap_interval(metric, baseline_counts),
                value - baseline_value,
                paired_interval(metric, counts, baseline_counts),
                approximate_randomisation(metric, counts, baseline_counts),
            )
        interval = bootstrap_interval(metric, counts)
        scores[metric.name] = Score(metric.name, metric.signature, metric.higher_is_better, value, interval, contrast)
    return scores


@dataclass(frozen=True)
class Change:
    """A translation that changed. `gain` is the change in its sentence score, or None without a reference."""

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
