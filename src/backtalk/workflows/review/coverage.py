"""Ordering lines by how much of the traffic a correction of each would reach.

This is greedy selection with feature decay (Biçici and Yuret, 2011). A line's terms are its runs of one to three words,
and the whole line. A term weighs as much as it recurs in the traffic, and less each time a corrected or chosen line has
it. The constants were compared on the support stream without its test part, and matter little.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import fsum

from backtalk.text.words import find_words

Term = tuple[str, ...]

_LONGEST_RUN = 3
_DECAY = 0.3
# A term's first occurrence says little about how often it will return.
_DISCOUNT = 0.9
# An exact match gets every word right, where a near match only helps.
_EXACT_WEIGHT = 3.0
# A longer line takes the reviewer longer, so its gain is scaled to this many words.
_USUAL_WORDS = 30
_MAX_CHARACTERS = 600
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Reach:
    """What a correction of `source` would reach.

    Attributes:
        occurrences: how often the line occurs, also with other numbers.
        similar: how many other lines share a run of three words with it.
        is_new: most of its words are in no corrected line.
    """

    source: str
    occurrences: int
    similar: int
    is_new: bool


def _words(text: str) -> Term:
    return tuple(word[0] for word in find_words(_DIGITS.sub("0", text[:_MAX_CHARACTERS].casefold())))


def _runs(words: Term) -> set[Term]:
    return {words[at : at + size] for size in range(1, _LONGEST_RUN + 1) for at in range(len(words) - size + 1)}


def by_reach(counts: Mapping[str, int], corrected: Iterable[str]) -> Iterator[Reach]:
    """Yield the sources of `counts`, each time the one that adds most to those before it and to the `corrected` ones.

    Of the sources that differ only in their numbers, only the first is yielded, since the memory carries numbers over.
    """
    sources: dict[Term, str] = {}
    occurrences: Counter[Term] = Counter()
    for source, count in counts.items():
        sources.setdefault(words := _words(source), source)
        occurrences[words] += count
    lines = [words for words in sources if words]
    runs, holders = list(map(_runs, lines)), defaultdict[Term, list[int]](list)
    for at, terms in enumerate(runs):
        for term in terms:
            holders[term].append(at)
    line_counts = [occurrences[words] for words in lines]
    weights = {term: sum(map(line_counts.__getitem__, found)) - _DISCOUNT for term, found in holders.items()}
    known: set[str] = set()

    def cover(terms: Iterable[Term]) -> None:
        for term in terms:
            weights[term] *= _DECAY

    def gain(at: int) -> float:
        exact = _EXACT_WEIGHT * len(lines[at]) * (line_counts[at] - _DISCOUNT)
        length = max(len(lines[at]), len(sources[lines[at]].split()), _USUAL_WORDS)
        # The order of a set differs between processes, and a plain sum would then round differently.
        return (exact + fsum(map(weights.__getitem__, runs[at]))) * _USUAL_WORDS / length

    for words in map(_words, corrected):
        known.update(words)
        cover(_runs(words) & weights.keys())
    # Gains only fall, so a line that still leads after its gain is updated is the best.
    heap = sorted((-gain(at), at) for at in range(len(lines)))
    while heap:
        at = heapq.heappop(heap)[1]
        if heap and (updated := (-gain(at), at)) > heap[0]:
            heapq.heappush(heap, updated)
            continue
        cover(runs[at])
        similar = {at}.union(*(holders[term] for term in runs[at] if len(term) == _LONGEST_RUN))
        is_new = 2 * sum(word in known for word in lines[at]) < len(lines[at])
        yield Reach(sources[lines[at]], line_counts[at], len(similar) - 1, is_new)
