"""`reward train` and `reward score`, and the estimator that a run of `learn` uses.

Importing this module does not import torch.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backtalk import formats
from backtalk.evidence.audit.filters import FILTERS
from backtalk.formats.references import read_translations
from backtalk.reports.models import list_warnings
from backtalk.results import EstimatorResult
from backtalk.settings import RewardSettings
from backtalk.storage.manifest import count_ranges, from_ranges
from backtalk.storage.model_directory import REPORT
from backtalk.workflows.feedback.auditing import filter_feedback
from backtalk.workflows.judge.partition import Partition, partition_sources, remember_test_sets
from backtalk.workflows.learn.run_plan import LearnOptions, RunPlan
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from backtalk.learning.estimators.estimator import Estimator


def train_reward(
    workspace: Workspace, aux: Path | None, dev: Path | None, seed: int, changes: Mapping[str, Any]
) -> EstimatorResult:
    from backtalk.workflows.learn.estimator_fitting import fit_estimator

    filters = {name: value for name, value in changes.items() if name in (*FILTERS, "drop_flagged")}
    reward_changes = {name: value for name, value in changes.items() if name not in filters}
    settings = RewardSettings.parse(workspace.settings.reward.model_dump() | reward_changes, "--set")
    filtering = LearnOptions(overrides=filters).settings(workspace.settings.learn)
    references = formats.read_references(aux, workspace.read_options) if aux else []
    remember_test_sets(workspace, dev, None)
    partition = partition_sources(workspace)
    kept, filtered, _ = filter_feedback(workspace, filtering, partition.page, partition.train)
    manifest = fit_estimator(
        workspace, replace(partition, train=kept), Counter(filtered.values()), settings, references, seed
    )
    names = ("estimator", "fitted", "simulated", "tested", "measures", "probes", "set_aside")
    shared = {name: getattr(manifest, name) for name in names}
    report = workspace.estimators.path(manifest.estimator) / REPORT
    return EstimatorResult(**shared, network=settings.network, warnings=list_warnings(manifest), report=report)


def estimator_for_run(workspace: Workspace, partition: Partition, plan: RunPlan) -> int:
    """Return the number of an estimator trained on exactly the run's feedback: the newest, or a newly trained one."""
    partition = replace(partition, train={number: partition.train[number] for number in from_ranges(plan.records)})
    filtered = {reason: count_ranges(ranges) for reason, ranges in plan.filtered.items()}
    return estimator_for(workspace, partition, filtered, plan.request.seed)


def estimator_for(workspace: Workspace, partition: Partition, filtered: dict[str, int], seed: int) -> int:
    """Like `estimator_for_run`, for the records in `partition.train`. `filtered` counts the others, by reason."""
    from backtalk.workflows.learn.estimator_fitting import fit_estimator, judgement_ranges

    for number in workspace.estimators.numbers()[-1:]:
        if workspace.estimators.manifest(number).records == judgement_ranges(partition):
            return number
    workspace.progress.note("The method needs a reward estimator, and none has seen this feedback. Training one.")
    return fit_estimator(workspace, partition, filtered, workspace.settings.reward, [], seed).estimator


def load_estimator(workspace: Workspace, number: int) -> "Estimator":
    from backtalk.learning.estimators.estimator import Estimator
    from backtalk.workflows.learn.estimator_fitting import feature_model

    workspace.estimators.require_intact(number)
    manifest = workspace.estimators.manifest(number)
    estimator = Estimator(manifest.settings, feature_model(workspace), manifest.encoder_revision)
    estimator.load(workspace.estimators.path(number))
    return estimator


def load_for_training(workspace: Workspace, number: int) -> "Estimator":
    for warning in list_warnings(workspace.estimators.manifest(number)):
        workspace.progress.note(f"Warning about estimator {number}: {warning}")
    return load_estimator(workspace, number)


def score_files(
    workspace: Workspace, paths: Sequence[Path], options: formats.ReadOptions, number: int | None
) -> list[float]:
    number = workspace.estimators.newest(number)
    pairs = [(record.source, record.translation or "") for record in read_translations(paths, options)]
    return estimate_pairs(workspace, pairs, number)


def estimate_pairs(workspace: Workspace, pairs: Sequence[tuple[str, str]], number: int) -> list[float]:
    estimator = load_estimator(workspace, number)
    with workspace.progress.task(f"Estimating {len(pairs):,} rewards") as advance:
        return estimator.estimate(pairs, advance)
