"""The sentences that changed most between two versions."""

from dataclasses import dataclass

from backtalk.evaluation.evidence import References
from backtalk.evaluation.guards import Outputs
from backtalk.metrics import Metric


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
