"""The report of an audit."""

from backtalk.reports.pages import write_page
from backtalk.reports.plots import BOTTOM, LEFT, RIGHT, TOP, Axis, LinePlot
from backtalk.results.audit import Audit, Comparison, FilterCurve

_LISTED_RATERS = 100
_TONES = {"reliable": "good", "noisy": "bad", "unknown": "inconclusive"}
_FILTERS = {
    "min_consistency": "Without raters whose intra-rater α is below the threshold",
    "min_agreement": "Without raters whose correlation with the others is below the threshold",
    "max_item_variance": "Without items whose variance, as a share of the largest, is above the threshold",
}


def write_audit_report(audit: Audit) -> None:
    write_page(
        "audit.html",
        audit.report,
        audit=audit,
        raters=audit.raters[:_LISTED_RATERS],
        tones=_TONES,
        filters=_FILTERS,
        filter_plot=_filter_plot,
        box_axis=_box_axis,
    )


def _filter_plot(curve: FilterCurve) -> LinePlot:
    alphas = {cut.threshold: cut.inter_alpha for cut in curve.cuts if cut.inter_alpha is not None}
    return LinePlot(
        alphas, Axis.around([0, 1], LEFT, RIGHT, 0.1), Axis.around([0, 1, *alphas.values()], BOTTOM, TOP, 0.1)
    )


def _box_axis(comparison: Comparison) -> Axis:
    values = [value for sample in comparison.modes.values() for value in (sample.mean, *sample.quantiles)]
    return Axis.around([0, *values], 130, RIGHT - 8, 0.01)
