"""Finding sources that are at least 90% similar, so that training on one of them teaches the other."""

from collections.abc import Iterable, Mapping

import numpy as np
from rapidfuzz import fuzz, process

from backtalk.text.source_keys import normalise

_NEAR_COPY = 90
_ROWS_AT_ONCE = 256


def near_copies(judged: Iterable[str], trained: Iterable[str]) -> list[tuple[str, str]]:
    """Return each judged source that has a near copy among the training sources, with the most similar of those."""
    originals = {normalise(source): source for source in trained}
    choices = list(originals)
    matches = (
        (source, process.extractOne(normalise(source), choices, scorer=fuzz.ratio, score_cutoff=_NEAR_COPY))
        for source in judged
    )
    return [(source, originals[match[0]]) for source, match in matches if match]


def find_near_copies(keys: Iterable[str], sources: Mapping[str, str], limit: int) -> dict[str, list[str]]:
    """Return the keys of up to `limit` near copies in `sources`, for each of the `keys` that has any."""
    texts = {key: normalise(source) for key, source in sources.items()}
    wanted, every, choices, found = list(keys), list(texts), list(texts.values()), {}
    for start in range(0, len(wanted), _ROWS_AT_ONCE):
        batch = wanted[start : start + _ROWS_AT_ONCE]
        queries = [texts[key] for key in batch]
        similar = process.cdist(queries, choices, scorer=fuzz.ratio, score_cutoff=_NEAR_COPY, dtype=np.uint8)
        for key, row in zip(batch, similar, strict=True):
            if others := [every[at] for at in np.flatnonzero(row)[: limit + 1] if every[at] != key]:
                found[key] = others[:limit]
    return found
