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

_CONTEXT_LINES = 2

Context = tuple[tuple[str, ...], tuple[str, ...]]


def find_contexts(records: Iterable[Record]) -> dict[tuple[str | None, str], Context]:
    """Return the sources that precede and follow each source in its document, by document and source."""
    documents: dict[str, dict[str, None]] = {}
    for record in records:
        if record.document is not None:
            documents.setdefault(record.document, {})[record.source] = None
    return {
        (document, source): (sources[max(0, at - _CONTEXT_LINES) : at], sources[at + 1 : at + 1 + _CONTEXT_LINES])
        for document, sources in zip(documents, map(tuple, documents.values()), strict=True)
        for at, source in enumerate(sources)
    }


def sort_by_contrast(pairs: Sequence[TaskItem], references: Mapping[str, str], language: str) -> list[TaskItem]:
    """Put first the pairs that differ most in quality and least in length (Kreutzer, 2020, §5.1.1).

    If any pair lacks a reference, quality is unknown. The chrF distance between the two translations is used then.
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
    length_difference = [abs(len(a) - len(b)) / max(len(a), len(b)) for a, b in zip(first, second, strict=True)]
    return [pairs[at] for at in np.argsort(rankdata(-difference) + rankdata(length_difference), kind="stable")]


def balanced_ratings(records: Iterable[Record], rng: random.Random) -> list[TaskItem]:
    """Return the distinct ratings, ordered so that every prefix covers the scale evenly (Kreutzer, 2020, §4.1.1)."""
    by_level: dict[int, dict[TaskItem, None]] = {}
    for record in records:
        if record.unit_rating is not None:
            item = TaskItem(**record.model_dump(include={"source", "translation", "rating", "scale"}))
            by_level.setdefault(round(4 * record.unit_rating), {})[item] = None
    drawn = (rng.sample(list(items), len(items)) for items in by_level.values())
    return [item for item in chain.from_iterable(zip_longest(*drawn)) if item is not None]


# With fewer shared or repeated items, the audit's verdict would be `unknown`.
_MIN_SHARED, _MIN_REPEATED = 20, 5
_REPEAT_GAP = 10


def assign(
    items: Sequence[TaskItem],
    annotators: Sequence[str],
    overlap: float,
    repeat: float,
    in_order: bool,
    rng: random.Random,
) -> dict[str, list[TaskItem]]:
    """Return each annotator's tasks. Every annotator gets the shared items, and a contiguous slice of the rest.

    Args:
        overlap: the share of the items that every annotator sees.
        repeat: the share of an annotator's items that are shown a second time.
        in_order: keep the order of the documents, and do not shuffle.
    """
    indices = list(range(len(items)))
    shared = set(rng.sample(indices, _count(overlap, _MIN_SHARED, len(items))))
    rest = [index for index in indices if index not in shared]
    tasks = {}
    for number, annotator in enumerate(annotators):
        first, last = (len(rest) * each // len(annotators) for each in (number, number + 1))
        assigned = sorted([*shared, *rest[first:last]])
        assigned = _with_repeats(assigned if in_order else rng.sample(assigned, len(assigned)), repeat, rng)
        tasks[annotator] = [
            items[at].swapped() if items[at].other is not None and rng.random() < 0.5 else items[at] for at in assigned
        ]
    return tasks


def _count(share: float, minimum: int, available: int) -> int:
    return min(available, max(minimum, math.ceil(share * available))) if share else 0


def _with_repeats(indices: list[int], share: float, rng: random.Random) -> list[int]:
    """Insert repeats, each at least `_REPEAT_GAP` tasks after the first showing if the list is long enough."""
    count = _count(share, _MIN_REPEATED, len(indices))
    again = rng.sample(range(max(count, len(indices) - _REPEAT_GAP)), count)
    later = [(rng.uniform(at + _REPEAT_GAP, max(at + _REPEAT_GAP + 1, len(indices))), indices[at]) for at in again]
    return [index for _, index in sorted([*enumerate(indices), *later])]
