"""Comparing two versions' translations: scores with intervals and paired tests, and the sentences that changed most."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backtalk.evidence.metrics import Metric, approximate_randomisation, bootstrap_interval, paired_interval
from backtalk.evidence.metrics.metric import Floats
from backtalk.evidence.metrics.significance import SMALLEST_P, randomisation_bound, sum_by_group
from backtalk.evidence.verdict.guards import Outputs
from backtalk.evidence.verdict.held_out import HeldOutData, References
from backtalk.results import Contrast, Score


def score_translations(
    metrics: Iterable[Metric],
    references: Sequence[Sequence[str]],
    translations: Sequence[str],
    baseline: Sequence[str] | None = None,
    groups: Sequence[int] | None = None,
    threshold: float = 1.0,
) -> dict[str, Score]:
    """Return each metric's score by name, compared with the `baseline` if given. No lines give no scores.

    The lines with the same number in `groups` are resampled together. `threshold` is passed to `paired_p`.
    """

    def count(metric: Metric, texts: Sequence[str]) -> Floats:
        counts = metric.statistics(texts, references)
        return counts if groups is None else sum_by_group(counts, groups)

    scores = {}
    for metric in metrics if references else ():
        counts = count(metric, translations)
        value, contrast = float(metric.score(counts.sum(axis=0))), None
        if baseline is not None:
            baseline_counts = count(metric, baseline)
            baseline_value = float(metric.score(baseline_counts.sum(axis=0)))
            contrast = Contrast(
                baseline_value,
                bootstrap_interval(metric, baseline_counts),
                value - baseline_value,
                paired_interval(metric, counts, baseline_counts),
                paired_p(metric, counts, baseline_counts, threshold),
            )
        interval = bootstrap_interval(metric, counts)
        scores[metric.name] = Score(metric.name, metric.signature, metric.higher_is_better, value, interval, contrast)
    return scores


def paired_p(metric: Metric, counts: Floats, baseline_counts: Floats, threshold: float) -> float:
    """Return the p of approximate randomisation, or its bound if the trials are too few to get below `threshold`."""
    p = approximate_randomisation(metric, counts, baseline_counts)
    return min(p, randomisation_bound(metric, counts, baseline_counts)) if threshold <= p <= SMALLEST_P else p


def score_outputs(
    metrics: Iterable[Metric],
    held_out: HeldOutData,
    sources: Sequence[str],
    candidate: Outputs,
    baseline: Outputs,
    threshold: float = 1.0,
) -> dict[str, Score]:
    """Compare two versions on some of the judged sources, resampling by document."""
    new, old = ([outputs[source].text for source in sources] for outputs in (candidate, baseline))
    references = [held_out.judge[source] for source in sources]
    return score_translations(metrics, references, new, old, held_out.groups(sources), threshold)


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
