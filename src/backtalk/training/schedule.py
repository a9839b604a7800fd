"""How long, how fast and in what order to train. Defaults follow the amount of feedback."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from backtalk.models.batching import by_tokens
from backtalk.settings import LearnSettings
from backtalk.training.examples import Example

_WARM_UP = 0.1
# Examples are sorted by length within pools of this many, which cuts padding and still varies the batches.
_POOL = 256


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    batch_tokens: int

    def rate_at(self, share: float) -> float:
        """Return the learning rate at a share of the run: a linear rise, then a linear fall to 0."""
        return self.learning_rate * max(0.0, min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP)))


def choose_schedule(settings: LearnSettings, examples: Sequence[Example], family_rate: float) -> Schedule:
    """Few examples get more passes in small batches; many get one pass in large ones."""
    tokens = sum(map(len, examples))
    return Schedule(
        epochs=settings.epochs or (3 if len(examples) < 500 else 2 if len(examples) < 4000 else 1),
        learning_rate=settings.learning_rate or family_rate,
        batch_tokens=settings.batch_tokens or min(2048, max(256, 64 * round(2.5 * math.sqrt(tokens) / 64))),
    )


def order_batches(
    examples: Sequence[Sequence[Example]], schedule: Schedule, seed: int
) -> list[tuple[int, list[Example]]]:
    """Return every batch of the run, each from one lesson and with that lesson's index."""
    rng = random.Random(seed)
    run: list[tuple[int, list[Example]]] = []
    for _ in range(schedule.epochs):
        epoch = []
        for lesson, own in enumerate(examples):
            lengths = [len(example) for example in own]
            order = rng.sample(range(len(own)), len(own))
            for start in range(0, len(order), _POOL):
                pool = sorted(order[start : start + _POOL], key=lengths.__getitem__)
                batches = by_tokens(pool, lengths, schedule.batch_tokens)
                epoch += [(lesson, [own[index] for index in batch]) for batch in batches]
        rng.shuffle(epoch)
        run += epoch
    return run
