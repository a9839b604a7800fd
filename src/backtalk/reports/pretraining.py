"""The report on a new recurrent model."""

from dataclasses import dataclass
from pathlib import Path

from backtalk.reports.pages import write_page
from backtalk.reports.plots import line_plot
from backtalk.results.standalone import Pretrained
from backtalk.settings import RecurrentSettings
from backtalk.storage.manifest import Curve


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
