"""Sharing items out, with the overlap and the repeats that `audit` needs to measure agreement."""

import math
import random
from collections.abc import Sequence

from backtalk.feedback.tasks import Item

# Fewer than these would leave the audit's verdict `unknown`.
LEAST_SHARED, LEAST_REPEATED = 20, 5
_GAP = 10


def assign(
    items: Sequence[Item], annotators: Sequence[str], overlap: float, repeat: float, in_order: bool, rng: random.Random
) -> dict[str, list[Item]]:
    """Return each annotator's tasks. Everyone gets the shared items, and a run of the others.

    Args:
        overlap: the share of the items that everyone sees.
        repeat: the share of their items that each sees a second time.
        in_order: keep the order of the documents.
    """
    places = list(range(len(items)))
    shared = set(rng.sample(places, _count(overlap, LEAST_SHARED, len(items))))
    rest = [place for place in places if place not in shared]
    work = {}
    for number, annotator in enumerate(annotators):
        first, last = (len(rest) * each // len(annotators) for each in (number, number + 1))
        own = sorted([*shared, *rest[first:last]])
        own = _with_repeats(own if in_order else rng.sample(own, len(own)), repeat, rng)
        work[annotator] = [
            items[at].turned() if items[at].other is not None and rng.random() < 0.5 else items[at] for at in own
        ]
    return work


def _count(share: float, least: int, available: int) -> int:
    return min(available, max(least, math.ceil(share * available))) if share else 0


def _with_repeats(places: list[int], share: float, rng: random.Random) -> list[int]:
    """A repeat comes `_GAP` tasks after its first showing or later, where the list is long enough for that."""
    count = _count(share, LEAST_REPEATED, len(places))
    again = rng.sample(range(max(count, len(places) - _GAP)), count)
    later = [(rng.uniform(at + _GAP, max(at + _GAP + 1, len(places))), places[at]) for at in again]
    return [place for _, place in sorted([*enumerate(places), *later])]
