"""The report that compares online runs."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from backtalk.reports.pages import render_page, write_page
from backtalk.reports.plots import Band, BandPlot, Points, band_plot
from backtalk.results.online import Moment, SimulatedRun
from backtalk.storage.manifest import Manifest

REPORT = "simulation.html"
STATIC = "static model"


def write_simulation(
    path: Path, static: SimulatedRun, runs: Sequence[SimulatedRun], kept: SimulatedRun, manifest: Manifest
) -> None:
    write_page("simulation.html", path, **_values(static, runs), kept=kept, manifest=manifest)


def render_bandit_task(static: SimulatedRun, runs: Sequence[SimulatedRun]) -> str:
    return render_page("simulation.html", **_values(static, runs), manifest=None)


def _values(static: SimulatedRun, runs: Sequence[SimulatedRun]) -> dict[str, Any]:
    methods: dict[str, list[SimulatedRun]] = {}
    for run in runs:
        methods.setdefault(run.method, []).append(run)

    def plot(points: Callable[[SimulatedRun], Points], unchanged: Points | None = None) -> BandPlot | None:
        bands = {name: Band.of([points(run) for run in method_runs]) for name, method_runs in methods.items()}
        return band_plot(bands | ({STATIC: Band.of([unchanged])} if unchanged else {}))

    longest = max((run.moments for run in runs), key=len, default=[])
    lines, cost = (max([0, *(getattr(run, name) for run in runs)]) for name in ("lines", "cost"))
    start = [each.bleu for each in static.held_out[:1]]
    by_lines = plot(_curve("held_out", "lines", "bleu"), [(x, y) for y in start for x in (0, lines)])
    by_cost = plot(_curve("held_out", "cost", "bleu"), [(x, y) for y in start for x in (0, cost)])
    regret = plot(_curve("moments", "lines", "regret"), [(each.lines, each.static_regret) for each in longest])
    lead = plot(lambda run: [(each.lines, each.cumulative_reward - each.static_reward) for each in run.moments])
    plots = [
        ("BLEU on the select part", "lines", by_lines),
        ("BLEU on the select part", "cost", by_cost),
        ("Mean regret so far", "lines", regret),
        ("Cumulative reward minus the static model's", "lines", lead),
    ]
    return {
        "static": static,
        "runs": runs,
        "methods": methods,
        "summary": _summary,
        "plots": [(caption, label, drawn) for caption, label, drawn in plots if drawn],
        "choices": {name: drawn for name, method_runs in methods.items() if (drawn := _choices(method_runs))},
    }


def _curve(field: str, x: str, y: str) -> Callable[[SimulatedRun], Points]:
    return lambda run: [(getattr(each, x), getattr(each, y)) for each in getattr(run, field)]


def _summary(runs: Sequence[SimulatedRun], name: str, digits: int) -> str:
    """Format the mean and standard deviation over the seeds of the field or score `name`."""
    values = [value for run in runs if (value := getattr(run, name, run.scores.get(name))) is not None]
    spread = f" ± {stdev(values):,.{digits}f}" if len(values) > 1 else ""
    return f"{fmean(values):z,.{digits}f}{spread}" if values else "–"


def _choices(runs: Sequence[SimulatedRun]) -> BandPlot | None:
    """Plot the share of each action over the stream. Return None unless a regulator chose between actions."""
    taken = sorted({action for run in runs for action in run.actions})
    if len(taken) < 2 or {"score", "preference"} & set(taken):
        return None

    def shares(moments: Sequence[Moment], action: str) -> Points:
        counts = [(0, 0), *((each.lines, each.actions.get(action, 0)) for each in moments[1::2] or moments)]
        return [(x, 100 * (y - y0) / (x - x0)) for (x0, y0), (x, y) in pairwise(counts)]

    return band_plot({action: Band.of([shares(run.moments, action) for run in runs]) for action in taken})
