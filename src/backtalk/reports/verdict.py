"""The report of one `learn` or `judge`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from backtalk.evidence.verdict.scores import Change
from backtalk.feedback.record import Record
from backtalk.reports.model_card import write_card
from backtalk.reports.pages import write_page
from backtalk.reports.plots import Axis, line_plot
from backtalk.results import Judgement
from backtalk.storage.manifest import LOCAL, Manifest, count_ranges
from backtalk.text.edits import word_edits

_SHOWN = 6

Pieces = list[tuple[str, bool]]


@dataclass(frozen=True)
class Report:
    """The contents of a verdict's report. `set_aside` holds a few example records for each reason."""

    judgement: Judgement
    manifest: Manifest
    changes: list[Change]
    near_copies: list[tuple[str, str]]
    set_aside: dict[str, list[Record]]
    blind_pairs: list[Record]


def write_report(report: Report, path: Path) -> None:
    """Write the HTML report and, for a local model, the model card in the same folder."""
    if report.manifest.engine == LOCAL:
        write_card(report.manifest, report.judgement, path.parent)
    judgement, curve, changes = report.judgement, report.manifest.curve, report.changes
    scores = [*judgement.scores.values(), *judgement.keep.values()]
    ends = [end for score in scores if score.against for end in score.against.difference_interval]
    write_page(
        "verdict.html",
        path,
        **vars(report),
        difference_axis=Axis.around([0, *ends], 6, 154, 0.1),
        loss_plot=line_plot(curve.losses, curve.steps),
        logged_plots={name: line_plot(points, curve.steps) for name, points in curve.logged.items()},
        score_plot=line_plot(curve.scores, curve.steps),
        improved=[change for change in changes if (change.gain or 0) > 0],
        harmed=[change for change in reversed(changes) if (change.gain or 0) < 0],
        unscored=[change for change in changes if change.gain is None],
        held_out=count_ranges(report.manifest.feedback.held_out),
        shown=_SHOWN,
        diff=_diff,
    )


def _diff(change: Change) -> tuple[Pieces, Pieces]:
    """Split the old and the new text into pieces, each with a flag that says whether it changed."""
    edits = word_edits(change.before, change.after)
    return _pieces(change.before, (old for old, _ in edits)), _pieces(change.after, (new for _, new in edits))


def _pieces(text: str, spans: Iterable[tuple[int, int]]) -> Pieces:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [piece for piece in [*pieces, (text[done:], False)] if piece[0]]
