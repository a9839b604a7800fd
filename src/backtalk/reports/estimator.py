"""The report on a reward estimator."""

from pathlib import Path

from backtalk.reports.pages import write_page
from backtalk.storage.manifest import EstimatorManifest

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
_LEAST_CORRELATION, _LEAST_ACCURACY = 0.2, 0.55


def list_warnings(manifest: EstimatorManifest) -> list[str]:
    warnings = [
        f"It does not reliably score {DAMAGE[probe.name]} lower ({probe.after:.2f} against {probe.before:.2f}, "
        f"lower in {probe.noticed:.0%} of lines), so a model trained on it can learn to write that."
        for probe in manifest.probes
        if not probe.passed
    ]
    measures = manifest.measures
    if measures.get("pearson", 0) < _LEAST_CORRELATION and measures.get("preference_accuracy", 0) < _LEAST_ACCURACY:
        warnings.append("Its estimates hardly follow the feedback that it was tested on.")
    return warnings


def write_estimator_report(manifest: EstimatorManifest, path: Path) -> None:
    write_page(
        "estimator.html", path, manifest=manifest, warnings=list_warnings(manifest), labels=MEASURES, damage=DAMAGE
    )
