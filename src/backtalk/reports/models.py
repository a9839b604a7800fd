"""The reports on a reward estimator and on a new recurrent model."""

from dataclasses import dataclass
from pathlib import Path

from backtalk.reports.pages import write_page
from backtalk.reports.plots import line_plot
from backtalk.results.standalone import Pretrained
from backtalk.settings import RecurrentSettings
from backtalk.storage.manifest import Curve, EstimatorManifest

MEASURES = {
    "mse": "Mean squared error",
    "macro_distance": "Distance of the mean estimate from the mean rating",
    "micro_distance": "Mean distance of an estimate from its rating",
    "pearson": "Pearson correlation with ratings",
    "spearman": "Spearman correlation with ratings",
    "preference_accuracy": "Share of choices predicted",
    "spearman_with_ter": "Spearman correlation with TER, which should be negative",
}
DAMAGE = {
    "copy": "a copy of the source",
    "drop": "a translation with a fifth of its words dropped",
    "permute": "a translation with its words shuffled",
    "delete": "an empty translation",
}
_MIN_CORRELATION, _MIN_ACCURACY = 0.2, 0.55


def list_warnings(manifest: EstimatorManifest) -> list[str]:
    warnings = [
        f"The estimator does not reliably penalise {DAMAGE[probe.name]} ({probe.after:.2f} against {probe.before:.2f}, "
        f"lower in {probe.noticed:.0%} of lines), so a model that is trained on its rewards may learn this error."
        for probe in manifest.probes
        if not probe.passed
    ]
    measures = manifest.measures
    if measures.get("pearson", 0) < _MIN_CORRELATION and measures.get("preference_accuracy", 0) < _MIN_ACCURACY:
        warnings.append("The estimates hardly agree with the held-out feedback.")
    return warnings


def write_estimator_report(manifest: EstimatorManifest, path: Path) -> None:
    write_page(
        "estimator.html", path, manifest=manifest, warnings=list_warnings(manifest), labels=MEASURES, damage=DAMAGE
    )


@dataclass(frozen=True)
class AttentionPlot:
    """`weights` has a row for each token of the `output`, and a column for each token of the `source`."""

    source: list[str]
    output: list[str]
    weights: list[list[float]]


def write_pretraining_report(
    result: Pretrained, settings: RecurrentSettings, curve: Curve, attention: list[AttentionPlot], path: Path
) -> None:
    plots = {"loss_plot": line_plot(curve.losses, curve.steps), "score_plot": line_plot(curve.scores, curve.steps)}
    write_page("pretraining.html", path, result=result, settings=settings, curve=curve, attention=attention, **plots)
