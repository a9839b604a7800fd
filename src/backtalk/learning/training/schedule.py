"""How long, how fast and in what order to train. Defaults follow the amount of feedback."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from backtalk.learning.training.method import Method, MethodData, TrainingItem
from backtalk.models.batching import by_tokens
from backtalk.settings import LearnSettings

_WARM_UP = 0.1
# Examples are sorted by length within pools of this many, which cuts padding and still varies the batches.
_POOL = 256


@dataclass(frozen=True)
class Batch:
    """`rate_factor` scales the schedule's learning rate."""

    method: Method[Any, Any]
    items: list[TrainingItem]
    rate_factor: float


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    batch_tokens: int


def rise_and_fall(share: float) -> float:
    """Return the part of the learning rate to use at a share of a round: a linear rise, then a linear fall to 0."""
    return max(0.0, min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP)))


def choose_schedule(settings: LearnSettings, lessons: Sequence[MethodData[Any]], family_rate: float) -> Schedule:
    """Few examples get more passes in small batches; many get one pass in large ones."""
    taught = [lesson for lesson in lessons if lesson.items]
    first = min(min(lesson.rounds) for lesson in taught)
    items = [item for lesson in taught if first in lesson.rounds for item in lesson.items]
    fitting = 64 * round(2.5 * math.sqrt(sum(map(len, items))) / 64)
    largest = min(lesson.method.largest_batch for lesson in taught)
    return Schedule(
        epochs=settings.epochs or (3 if len(items) < 500 else 2 if len(items) < 4000 else 1),
        learning_rate=settings.learning_rate or family_rate,
        batch_tokens=settings.batch_tokens or min(largest, max(256, fitting)),
    )


def order_batches(
    settings: LearnSettings, lessons: Sequence[MethodData[Any]], schedule: Schedule, seed: int
) -> list[list[Batch]]:
    """Return the batches of each round that has any. A batch is from one lesson."""
    rng = random.Random(seed)
    rounds = []
    for turn in sorted({turn for lesson in lessons if lesson.items for turn in lesson.rounds}):
        batches: list[Batch] = []
        for epoch in range(schedule.epochs):
            due = [each for each in lessons if not (epoch and each.method.single_pass and settings.epochs is None)]
            own = [batch for each in due if turn in each.rounds for batch in _batches(each, settings, schedule, rng)]
            batches += rng.sample(own, len(own))
        rounds.append(batches)
    return rounds


def _batches(lesson: MethodData[Any], settings: LearnSettings, schedule: Schedule, rng: random.Random) -> list[Batch]:
    factor = 1.0 if settings.learning_rate else lesson.method.rate_factor
    items, share = lesson.items, lesson.lower_case
    items = [lesson.method.in_lower_case(item) if share and rng.random() < share else item for item in items]
    lengths = [len(item) for item in items]
    order = rng.sample(range(len(lengths)), len(lengths))
    pools = (sorted(order[start : start + _POOL], key=lengths.__getitem__) for start in range(0, len(order), _POOL))
    return [
        Batch(lesson.method, [items[index] for index in batch], factor)
        for pool in pools
        for batch in by_tokens(pool, lengths, schedule.batch_tokens)
    ]
