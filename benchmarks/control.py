"""Train one control of `learn --controls`, and translate standard input with the trained model.

    python benchmarks/control.py PROJECT NAME DEV

This script is needed because `learn` does not save its controls.
"""

import sys
from pathlib import Path

from backtalk import Progress
from backtalk.learning.auto import MethodPlan
from backtalk.workflows.judge.partition import partition_sources, remember_test_sets
from backtalk.workflows.learn.candidate import train_control
from backtalk.workflows.learn.run_plan import LearnOptions, RunPlan
from backtalk.workflows.versions.pipelines import open_pipeline
from backtalk.workflows.versions.weights import origin_of_version
from backtalk.workflows.workspace import Workspace


def main(project: str, name: str, dev: str) -> None:
    workspace = Workspace(Path(project), Progress())
    remember_test_sets(workspace, Path(dev), None)
    split, settings = partition_sources(workspace), workspace.settings.learn
    origin, select = origin_of_version(workspace, 0), split.held_out_data.select
    plan = RunPlan(
        run=name,
        request=LearnOptions(),
        settings=settings,
        origin=origin,
        page=split.page,
        total=len(split.train),
        records=[],
        held_out=[],
        select=select,
    )
    plan.start(workspace.run_folder)
    policy = train_control(workspace, plan, MethodPlan("auto", settings, "de"), split.train, name)
    for translation in open_pipeline(workspace, policy).translate(sys.stdin.read().splitlines()):
        print(translation.text)


if __name__ == "__main__":
    main(*sys.argv[1:])
