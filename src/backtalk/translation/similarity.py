"""Finding the remembered sentences that are most like a new one, by the words and pairs of words that they share."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from backtalk.text.words import find_words

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

_SHORTLIST = 128
# A term that more sentences have than this is too common to be worth looking up.
_MOST_POSTINGS = 5000
# Once a chosen sentence has a term, that term counts this much in choosing the next. So the choices cover the query.
_COVERED = 0.5
# New sentences go into a small second index until there are this many, since sorting the first one takes long.
_MOST_RECENT = 2000


def hash_terms(sentence: str) -> bytes:
    words = [word[0].casefold() for word in find_words(sentence)]
    terms = {crc32(term.encode(errors="replace")) for term in (*words, *map(" ".join, pairwise(words)))}
    return np.array(sorted(terms), dtype="<u4").tobytes()


class _Postings:
    """For each term, the sentences that have it. The sentences are numbered from `first`."""

    def __init__(self, sentences: Sequence[bytes], first: int):
        terms = np.frombuffer(b"".join(sentences), dtype="<u4")
        order = np.argsort(terms, kind="stable")
        owners = np.repeat(np.arange(first, first + len(sentences), dtype=np.int32), [len(s) // 4 for s in sentences])
        self._terms, self.sentences = terms[order], owners[order]

    def ranges(self, terms: NDArray[np.uint32]) -> tuple[Ints, Ints]:
        return self._terms.searchsorted(terms, "left"), self._terms.searchsorted(terms, "right")


class SimilarityIndex:
    """The similarity of two sentences is Dice's coefficient of their terms, each weighted by its rarity (IDF)."""

    def __init__(self) -> None:
        self._sentences: list[bytes] = []
        self._settled = 0
        self._postings = [_Postings([], 0)] * 2

    def __len__(self) -> int:
        return len(self._sentences)

    def add(self, sentences: Sequence[bytes]) -> None:
        """Add sentences, given as the results of `hash_terms`. They are numbered in the order of adding."""
        self._sentences += sentences
        if len(self) - self._settled > _MOST_RECENT:
            self._settled, self._postings[0] = len(self), _Postings(self._sentences, 0)
        self._postings[1] = _Postings(self._sentences[self._settled :], self._settled)

    def search(self, sentence: str, count: int, usable: NDArray[np.bool_]) -> list[tuple[int, float]]:
        """Return the number and the similarity of up to `count` of the `usable` sentences, the most similar first."""
        query = np.frombuffer(hash_terms(sentence), dtype="<u4")
        weights = self._rarity(query)
        shortlist = self._shortlist(query, weights, usable)
        if not len(shortlist):
            return []
        candidates = [np.frombuffer(self._sentences[each], dtype="<u4") for each in shortlist]
        terms, rows = np.concatenate(candidates), np.repeat(np.arange(len(shortlist)), list(map(len, candidates)))
        columns = query.searchsorted(terms).clip(max=len(query) - 1)
        shared, found = np.zeros((len(shortlist), len(query))), query[columns] == terms
        shared[rows[found], columns[found]] = 1
        shared *= 2 / (weights.sum() + np.bincount(rows, self._rarity(terms)))[:, None]
        similarity, chosen = shared @ weights, list[int]()
        for _ in range(min(count, len(shortlist))):
            gain = shared @ weights
            gain[chosen] = -1
            chosen.append(best := int(gain.argmax()))
            weights = np.where(shared[best] > 0, _COVERED * weights, weights)
        return [(int(shortlist[row]), float(similarity[row])) for row in chosen]

    def coverage(self, sentence: str, others: Iterable[str]) -> float:
        """Return the share of the sentence's weighted terms that any of the other sentences has."""
        query, found = (np.frombuffer(b"".join(map(hash_terms, each)), dtype="<u4") for each in ([sentence], others))
        weights = self._rarity(query)
        return float(weights[np.isin(query, found)].sum() / weights.sum()) if len(query) else 0.0

    def _rarity(self, terms: NDArray[np.uint32]) -> Floats:
        counts = sum(last - first for first, last in (each.ranges(terms) for each in self._postings))
        # The floor keeps the weights of a memory of a few sentences close to those of a larger one.
        rarity: Floats = np.log1p(max(len(self), 100) / (1 + counts))
        return rarity

    def _shortlist(self, query: NDArray[np.uint32], weights: Floats, usable: NDArray[np.bool_]) -> Ints:
        """Return the sentences that share the most weight with the query. Of equal ones, the newest comes first."""
        scores = np.zeros(len(self))
        for postings in self._postings:
            for first, last, weight in zip(*postings.ranges(query), weights, strict=True):
                scores[postings.sentences[max(first, last - _MOST_POSTINGS) : last]] += weight
        found = np.flatnonzero((scores > 0) & usable)[::-1]
        if len(found) > _SHORTLIST:
            found = found[scores[found] >= np.partition(scores[found], -_SHORTLIST)[-_SHORTLIST]]
        shortlist: Ints = found[np.argsort(-scores[found], kind="stable")[:_SHORTLIST]]
        return shortlist
