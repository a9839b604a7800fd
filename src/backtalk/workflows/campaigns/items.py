"""Choosing the items of a campaign, and assigning them with the overlap and the repeats that `audit` needs."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

import numpy as np
from scipy.stats import rankdata

from backtalk.evidence.metrics import get_metric
from backtalk.feedback.campaign_tasks import TaskItem
from backtalk.feedback.record import Record

_CONTEXT = 2

Context = tuple[tuple[str, ...], tuple[str, ...]]


def find_contexts(records: Iterable[Record]) -> dict[tuple[str | None, str], Context]:
    """Return the sources before and after each one in its document, by document and source."""
    documents: dict[str, dict[str, None]] = {}
    for record in records:
        if record.document is not None:
            documents.setdefault(record.document, {})[record.source] = None
    return {
        (document, source): (sources[max(0, at - _CONTEXT) : at], sources[at + 1 : at + 1 + _CONTEXT])
        for document, sources in zip(documents, map(tuple, documents.values()), strict=True)
        for at, source in enumerate(sources)
    }


def by_contrast(pairs: Sequence[TaskItem], references: Mapping[str, str], language: str) -> list[TaskItem]:
    """Put first the pairs that differ most in quality and least in length (Kreutzer, 2020, §5.1.1).

    Without a reference for each, quality is unknown, and the difference is that of one side from the other.
    """
    chrf = get_metric("chrF", language)
    first, second = [pair.translation for pair in pairs], [pair.other or "" for pair in pairs]

    def scores(texts: Sequence[str], against: Sequence[str]) -> np.ndarray:
        return np.asarray(chrf.score(chrf.statistics(texts, [[text] for text in against])))

    if all(pair.source in references for pair in pairs):
        known = [references[pair.source] for pair in pairs]
        difference = np.abs(scores(first, known) - scores(second, known))
    else:
        difference = 100 - scores(first, second)
    misfit = [abs(len(a) - len(b)) / max(len(a), len(b)) for a, b in zip(first, second, strict=True)]
    return [pairs[at] for at in np.argsort(rankdata(-difference) + rankdata(misfit), kind="stable")]


def balanced_ratings(records: Iterable[Record], rng: random.Random) -> list[TaskItem]:
    """Return the distinct ratings in an order whose every beginning is spread evenly over the scale (§4.1.1)."""
    by_fifth: dict[int, dict[TaskItem, None]] = {}
    for record in records:
        if record.unit_rating is not None:
            item = TaskItem(**record.model_dump(include={"source", "translation", "rating", "scale"}))
            by_fifth.setdefault(round(4 * record.unit_rating), {})[item] = None
    drawn = (rng.sample(list(items), len(items)) for items in by_fifth.values())
    return [item for item in chain.from_iterable(zip_longest(*drawn)) if item is not None]


# Fewer than these would leave the audit's verdict `unknown`.
LEAST_SHARED, LEAST_REPEATED = 20, 5
_GAP = 10


def assign(
    items: Sequence[TaskItem],
    annotators: Sequence[str],
    overlap: float,
    repeat: float,
    in_order: bool,
    rng: random.Random,
) -> dict[str, list[TaskItem]]:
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
