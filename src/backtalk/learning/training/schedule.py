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
# A run that continues has at least this share of the learning rate.
_LOWEST_RATE_SHARE = 0.3
_MANY_EXAMPLES = 4000
# Freezing was measured on decoders of at least this many layers.
_DEEP_DECODER = 6


@dataclass(frozen=True)
class Batch:
    """The items of one step, with their method. `rate_factor` scales the schedule's learning rate."""

    method: Method[Any, Any]
    items: list[TrainingItem]
    rate_factor: float


@dataclass(frozen=True)
class Schedule:
    """`learning_rate` is `rate_share` times the rate of a run that starts afresh."""

    epochs: int
    learning_rate: float
    batch_tokens: int
    rate_share: float = 1.0


def warmup_and_decay(share: float) -> float:
    """Return the learning rate's factor when `share` of a round is done: a linear warm-up, then a linear decay to 0."""
    return max(0.0, min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP)))


def choose_schedule(
    settings: LearnSettings, method_data: Sequence[MethodData[Any]], family_rate: float, new_share: float = 1.0
) -> Schedule:
    """Few examples get more passes in small batches; many get one pass in large ones.

    `new_share` is the share of the targets that the model has not learned yet. The smaller it is, the lower the
    learning rate: at the full rate, a short run undoes more of the earlier training than it adds.
    """
    with_items = [data for data in method_data if data.items]
    first = min(min(data.rounds) for data in with_items)
    items = [item for data in with_items if first in data.rounds for item in data.items]
    suitable = 64 * round(2.5 * math.sqrt(sum(map(len, items))) / 64)
    largest = min(data.method.largest_batch for data in with_items)
    rate_share = max(_LOWEST_RATE_SHARE, math.sqrt(new_share))
    few = len(items) < (500 if new_share == 1 else 100)
    smallest = 256 if few or new_share == 1 else 512
    return Schedule(
        epochs=settings.epochs or (3 if few else 2 if len(items) < _MANY_EXAMPLES else 1),
        learning_rate=(settings.learning_rate or family_rate) * rate_share,
        batch_tokens=settings.batch_tokens or min(largest, max(smallest, suitable)),
        rate_share=rate_share,
    )


def choose_frozen_layers(settings: LearnSettings, method_data: Sequence[MethodData[Any]], layers: int) -> int:
    """Return how many of the decoder's `layers` to freeze.

    A run on many examples may need them all. A run that continues learned less without them, and is short anyway.
    """
    if settings.frozen_layers is not None:
        return settings.frozen_layers
    suits = all(
        data.method.freezes_layers and not data.rehearsal for data in method_data if data.items or data.rehearsal
    )
    few = sum(len(data.items) for data in method_data) < _MANY_EXAMPLES
    return layers // 2 if suits and few and layers >= _DEEP_DECODER and not settings.train_embeddings else 0


def order_batches(
    settings: LearnSettings,
    method_data: Sequence[MethodData[Any]],
    schedule: Schedule,
    seed: int,
    *,
    new_first: bool = False,
) -> list[list[Batch]]:
    """Return the batches of each round that has any. All items of a batch come from one `MethodData`.

    Each item of the rehearsal is trained on once, mixed into one of the epochs. With `new_first`, the rehearsal waits
    until every new item has been trained on, so that a run that is cut short has seen as many of those as possible.
    """
    rng = random.Random(seed)
    rounds = []
    for round_index in sorted({min(data.rounds) for data in method_data if data.items}):
        in_round = [data for data in method_data if round_index in data.rounds]
        passes = [1 if data.method.single_pass and settings.epochs is None else schedule.epochs for data in in_round]
        longest = max(count for data, count in zip(in_round, passes, strict=True) if data.items)
        rehearsing = range(1, max(2, longest)) if new_first else range(longest)
        batches: list[Batch] = []
        for epoch in range(rehearsing.stop):
            epoch_batches = []
            for data, count in zip(in_round, passes, strict=True):
                old = data.rehearsal[epoch - rehearsing.start :: len(rehearsing)] if epoch in rehearsing else []
                items = [*(data.items if epoch < count else ()), *old]
                epoch_batches += _batches(data.method, items, settings, schedule, rng)
            batches += rng.sample(epoch_batches, len(epoch_batches))
        rounds.append(batches)
    return rounds


def _batches(
    method: Method[Any, Any], items: list[TrainingItem], settings: LearnSettings, schedule: Schedule, rng: random.Random
) -> list[Batch]:
    factor = schedule.rate_share * (1.0 if settings.learning_rate else method.rate_factor)
    lengths = [len(item) for item in items]
    order = rng.sample(range(len(lengths)), len(lengths))
    pools = (sorted(order[start : start + _POOL], key=lengths.__getitem__) for start in range(0, len(order), _POOL))
    return [
        Batch(method, [items[index] for index in batch], factor)
        for pool in pools
        for batch in by_tokens(pool, lengths, schedule.batch_tokens)
    ]
