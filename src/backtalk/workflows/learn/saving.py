"""The end of every run that trains: the candidate is judged, becomes a version, and may be promoted."""

from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean

from backtalk.evidence.verdict.indirect import HeldOutOutputs
from backtalk.learning.training.checkpoint import RunState
from backtalk.models.policy import Policy
from backtalk.reports.verdict import Report, write_report
from backtalk.storage.manifest import Curve, Manifest
from backtalk.storage.model_directory import REPORT
from backtalk.workflows.judge import judging
from backtalk.workflows.judge.partition import Partition
from backtalk.workflows.versions.pipelines import convert_version
from backtalk.workflows.workspace import Workspace

_CURVE_POINTS = 25


def save_version(
    workspace: Workspace,
    manifest: Manifest,
    policy: Policy,
    split: Partition,
    witness: HeldOutOutputs,
    baseline: judging.BaselineOutputs,
    add_files: Callable[[Path], None] = lambda folder: None,
) -> Report:
    """Weigh the evidence and write the version's folder. The verdict is not recorded yet."""
    report = judging.assess(workspace, manifest, split, witness, baseline)
    with workspace.versions.adding(manifest.version, manifest) as folder:
        policy.save(folder)
        write_report(report, folder / REPORT)
        add_files(folder)
    convert_version(workspace, manifest.version, policy)
    return report


def curve_of(state: RunState) -> Curve:
    width = -(-state.step // _CURVE_POINTS)

    def thinned(values: Mapping[int, float]) -> dict[int, float]:
        stretches: dict[int, list[float]] = {}
        for step, value in values.items():
            stretches.setdefault(min(-(-step // width) * width, state.step), []).append(value)
        return {last: fmean(own) for last, own in stretches.items()}

    return Curve(
        steps=state.step,
        chosen_step=state.best_step,
        seconds=state.seconds,
        losses=thinned(dict(enumerate(state.losses, 1))),
        logged={name: thinned(values) for name, values in state.logged.items()},
        scores=state.scores,
    )
