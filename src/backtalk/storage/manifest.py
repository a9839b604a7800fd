"""The `manifest.json` of a version or another model: where it came from, and what it learned from."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from backtalk.results import Controls, LessonSummary, Probe
from backtalk.results.online import CorrectorResult, MarkerResult
from backtalk.settings import MarkerSettings, RewardSettings, Service

FORMAT = 1
LOCAL = "local"
"""The engine of a version that has weights."""

Ranges = list[tuple[int, int]]
"""Record numbers, as the first and last number of each consecutive range. Records count from 1 in import order."""

# Manifests store these texts as reasons for setting a record aside, and they are looked up there: do not reword.
NOT_REACHED = "was not reached in the time given, or by the chosen checkpoint"
UNUSED_KIND = "is of a kind that the method does not use"


def to_ranges(numbers: Iterable[int]) -> Ranges:
    ranges: Ranges = []
    for number in sorted(numbers):
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] + 1 == number else number, number))
    return ranges


def merge_ranges(*groups: Ranges) -> Ranges:
    """Return the numbers that are in any of the groups."""
    merged: Ranges = []
    for first, last in sorted(each for ranges in groups for each in ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(merged[-1][1], last)
        else:
            merged.append((first, last))
    return merged


def ranges_by_reason(reasons: Mapping[int, str]) -> dict[str, Ranges]:
    numbers: dict[str, list[int]] = {}
    for number, reason in reasons.items():
        numbers.setdefault(reason, []).append(number)
    return {reason: to_ranges(group) for reason, group in numbers.items()}


def from_ranges(ranges: Ranges) -> list[int]:
    return [number for first, last in ranges for number in range(first, last + 1)]


def count_ranges(ranges: Ranges) -> int:
    return sum(last - first + 1 for first, last in ranges)


def in_ranges(ranges: Ranges, number: int) -> bool:
    """Return whether the ranges contain the number."""
    place = bisect_right(ranges, number, key=lambda run: run[0])
    return place > 0 and number <= ranges[place - 1][1]


class _FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True)


class Origin(_FrozenModel):
    """The weights that a run starts from: the project's version `parent`, or another model if `parent` is None."""

    parent: int | None
    base_model: str
    base_revision: str
    prompt: str | None


class ModelManifest(_FrozenModel):
    """`checksums` has the SHA-256 of each file that must not change. Manifests of the first release have none."""

    format: int = FORMAT
    checksums: dict[str, str] | None = None


class Inheritance(_FrozenModel):
    """What all of a version's ancestors learned from. It is stored with the version, since they may be pruned.

    Attributes:
        estimators: the reward estimators that they used.
        simulated: whether any of them came from `simulate`, whose feedback is not stored.
        base: the model that the first of them started from, or None for version 0.
    """

    records: Ranges
    estimators: list[int]
    simulated: bool
    base: Origin | None


class FeedbackUse(_FrozenModel):
    """How a run used the records numbered up to `newest`.

    Attributes:
        lessons: a summary for each kind of feedback.
        inherited: set if the run continued from the current version. `learned` then includes the inherited records.
        rehearsed: how many of the inherited records the run trained on again.
        afresh: why a plain run did not continue from the current version.
    """

    newest: int
    learned: Ranges = []
    held_out: Ranges
    set_aside: dict[str, Ranges]
    lessons: list[LessonSummary] = []
    skipped_sentences: dict[str, int] = {}
    unwritable: dict[str, int] = {}
    unlearnable_tokens: int = 0
    warnings: list[str] = []
    inherited: Inheritance | None = None
    rehearsed: int = 0
    afresh: str | None = None


class RunContext(_FrozenModel):
    """The project as `learn` found it.

    Attributes:
        current: the version that was current.
        settings: those in backtalk.toml that affect what is learned, and differ from their defaults.
        default: whether the run had no option that affects training.
    """

    current: int
    settings: dict[str, Any]
    default: bool


class Curve(_FrozenModel):
    """A run's learning curve.

    `losses` and `logged` are means over windows of steps, keyed by each window's last step. `scores` is the chrF on the
    select part, by step.
    """

    steps: int
    chosen_step: int
    seconds: float
    losses: dict[int, float]
    logged: dict[str, dict[int, float]] = {}
    scores: dict[int, float]


class Manifest(Origin, ModelManifest):
    version: int
    run: str
    created: str
    source_language: str
    target_language: str
    method: str
    seed: int
    settings: dict[str, Any]
    libraries: dict[str, str]
    feedback: FeedbackUse
    curve: Curve
    controls: Controls | None = None
    learned_from: Literal["log", "simulation", "campaign", "nothing"] = "log"
    engine: str = LOCAL
    service: Service | None = None
    tried: dict[str, float] = {}
    """The chrF on the select part of each way of using the feedback that was tried for an outside engine."""
    context: RunContext | None = None


class EstimatorManifest(ModelManifest):
    """`records` are the ratings and preferences that were available for training. Histograms have ten bins."""

    estimator: int
    created: str
    seed: int
    settings: RewardSettings
    encoder_revision: str | None
    records: Ranges
    set_aside: dict[str, int] = {}
    epoch: int
    fitted: int
    simulated: int
    tested: int
    measures: dict[str, float]
    histograms: dict[str, list[int]]
    probes: list[Probe]


class MarkerManifest(ModelManifest):
    created: str
    seed: int
    settings: MarkerSettings
    encoder_revision: str
    records: Ranges
    result: MarkerResult


class CorrectorManifest(Origin, ModelManifest):
    """An edit is applied only if it is `margin` nats more likely than the unedited sentence. None means never."""

    created: str
    seed: int
    margin: float | None
    records: Ranges
    result: CorrectorResult
