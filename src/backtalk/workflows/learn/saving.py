"""Saving a trained candidate as a version, with its report and its learning curve."""

from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean

from backtalk.evidence.verdict.indirect import HeldOutOutputs
from backtalk.learning.training.checkpoint import RunState
from backtalk.models.policy import Policy
from backtalk.reports.verdict import VerdictReport, write_report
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
    partition: Partition,
    outputs: HeldOutOutputs,
    baseline: judging.BaselineOutputs,
    add_files: Callable[[Path], None] = lambda folder: None,
) -> VerdictReport:
    """Judge the candidate and write the version's folder. The caller records the verdict afterwards."""
    report = judging.assess(workspace, manifest, partition, outputs, baseline)
    with workspace.versions.adding(manifest.version, manifest) as folder:
        policy.save(folder)
        write_report(report, folder / REPORT)
        add_files(folder)
    convert_version(workspace, manifest.version, policy)
    return report


def curve_of(state: RunState) -> Curve:
    width = -(-state.step // _CURVE_POINTS)

    def averaged(values: Mapping[int, float]) -> dict[int, float]:
        windows: dict[int, list[float]] = {}
        for step, value in values.items():
            windows.setdefault(min(-(-step // width) * width, state.step), []).append(value)
        return {last: fmean(window) for last, window in windows.items()}

    return Curve(
        steps=state.step,
        chosen_step=state.best_step,
        seconds=state.seconds,
        losses=averaged(dict(enumerate(state.losses, 1))),
        logged={name: averaged(values) for name, values in state.logged.items()},
        scores=state.scores,
    )
