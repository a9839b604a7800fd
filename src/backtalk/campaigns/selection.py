"""Which items are worth an annotator's time."""

import random
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

import numpy as np
from scipy.stats import rankdata

from backtalk.feedback.record import Record
from backtalk.feedback.tasks import Item
from backtalk.metrics import get_metric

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


def by_contrast(pairs: Sequence[Item], references: Mapping[str, str], language: str) -> list[Item]:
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


def balanced_ratings(records: Iterable[Record], rng: random.Random) -> list[Item]:
    """Return the distinct ratings in an order whose every beginning is spread evenly over the scale (§4.1.1)."""
    by_fifth: dict[int, dict[Item, None]] = {}
    for record in records:
        if record.unit_rating is not None:
            item = Item(**record.model_dump(include={"source", "translation", "rating", "scale"}))
            by_fifth.setdefault(round(4 * record.unit_rating), {})[item] = None
    drawn = (rng.sample(list(items), len(items)) for items in by_fifth.values())
    return [item for item in chain.from_iterable(zip_longest(*drawn)) if item is not None]
