"""What a correction of each line of a stream is worth, judged by how often the line and its phrases come.

The lines are valued in greedy order, with feature decay (Biçici and Yuret, 2011): a phrase counts less for each more
valuable line that has it. A long line has more to teach but also costs more, so all values are per character.
"""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from backtalk.text.variables import template
from backtalk.text.words import find_words

_LONGEST_PHRASE = 3
_DECAY = 0.3
# A first occurrence says little about how often a line or a phrase will return.
_DISCOUNT = 0.9
# An exact match gets every word right, where a learned phrase only helps.
_EXACT_WEIGHT = 3.0


@dataclass(frozen=True)
class LineValue:
    """`exact` is the value of serving the line from the memory, and `phrases` that of what it teaches the model."""

    exact: float
    phrases: float


def _phrases(text: str) -> set[str]:
    words = [word[0].casefold() for word in find_words(text)] or [text]
    return {" ".join(words[at : at + n]) for n in range(1, _LONGEST_PHRASE + 1) for at in range(len(words) - n + 1)}


def value_lines(sources: Sequence[str]) -> dict[str, LineValue]:
    """Return a value for each `template` of the sources, since the memory carries numbers and placeholders over."""
    counts = Counter(map(template, sources))
    phrases = {line: _phrases(line) for line in counts}
    occurrences: Counter[str] = Counter()
    for line, count in counts.items():
        occurrences.update(dict.fromkeys(phrases[line], count))
    weights = {phrase: math.sqrt(count - _DISCOUNT) for phrase, count in occurrences.items()}

    def value(line: str) -> LineValue:
        return LineValue(_EXACT_WEIGHT * (counts[line] - _DISCOUNT), fmean(weights[each] for each in phrases[line]))

    def rank(line: str) -> tuple[float, str]:
        return -(current := value(line)).exact - current.phrases, line

    # Values only fall, so a line that still leads after its value is updated is the best.
    heap, values = sorted(map(rank, counts)), {}
    while heap:
        line = heapq.heappop(heap)[1]
        if heap and (updated := rank(line)) > heap[0]:
            heapq.heappush(heap, updated)
            continue
        values[line] = value(line)
        for phrase in phrases[line]:
            weights[phrase] *= _DECAY
    return values
