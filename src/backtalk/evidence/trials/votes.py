"""The sequential test on a trial's votes.

Versions are assigned to visitors and not to votes, so each visitor is one observation. A visitor's score is the
weighted sum of how far each of their first votes lies above the usual rating of its line.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from backtalk.evidence.sequential import Floats, log_factors, log_wealth
from backtalk.results import Interval

MAX_VOTES_PER_VISITOR = 10
MIN_VOTES = 30
"""No version is promoted on fewer votes."""

# The assumed correlation of one visitor's votes. Ten votes then weigh as much as 5.3 votes by different visitors.
_VISITOR_CORRELATION = 0.1
# A line's mean rating is pulled towards the overall mean, as if the line had this many further, average ratings.
_LINE_PRIOR_VOTES = 2
_BISECTIONS = 14


class Vote(NamedTuple):
    """`value` runs from 0 to 1. Votes of different `kind`, such as stars and thumbs, have different usual values."""

    visitor: Hashable
    is_candidate: bool
    line: Hashable
    kind: str
    value: float


def cap_votes(votes: Iterable[Vote]) -> list[Vote]:
    """Keep each visitor's first votes."""
    counts, kept = Counter[Hashable](), []
    for vote in votes:
        counts[vote.visitor] += 1
        if counts[vote.visitor] <= MAX_VOTES_PER_VISITOR:
            kept.append(vote)
    return kept


def residuals(votes: Iterable[Vote]) -> Floats:
    """Return each vote minus its prediction from the earlier votes of both arms, which cannot favour either arm.

    The prediction is the mean of the vote's kind, plus a part of the line's mean deviation from it. That part is the
    regression coefficient so far, so it is near 0 where all lines get similar ratings.
    """
    kinds: dict[str, tuple[float, int]] = defaultdict(lambda: (0.5, 1))
    lines: dict[Hashable, tuple[float, int]] = defaultdict(lambda: (0.0, _LINE_PRIOR_VOTES))
    covariance, variance, result = 0.0, 0.1, []
    for _, _, line, kind, value in votes:
        (kind_sum, kind_count), (line_sum, line_count) = kinds[kind], lines[line]
        deviation, line_mean = value - kind_sum / kind_count, line_sum / line_count
        result.append(deviation - min(1.0, max(0.0, covariance / variance)) * line_mean)
        kinds[kind], lines[line] = (kind_sum + value, kind_count + 1), (line_sum + deviation, line_count + 1)
        covariance, variance = covariance + deviation * line_mean, variance + line_mean**2
    return np.array(result)


class VoteTest:
    """Tests capped votes, in the order of their arrival. `share` is the probability of a visitor to get the candidate.

    The attributes are arrays over the votes. Each entry describes the vote's visitor just after that vote.
    """

    def __init__(self, votes: Sequence[Vote], share: float):
        self._share, self._is_candidate = share, np.array([vote.is_candidate for vote in votes], bool)
        latest: dict[Hashable, int] = {}
        sums, counts, self._previous = residuals(votes), np.ones(len(votes)), np.full(len(votes), -1)
        for at, vote in enumerate(votes):
            if (previous := latest.get(vote.visitor)) is not None:
                sums[at], counts[at], self._previous[at] = sums[at] + sums[previous], counts[previous] + 1, previous
            latest[vote.visitor] = at
        discount = 1 + _VISITOR_CORRELATION * (counts - 1)
        self._scores, self._weights = sums / discount, counts / discount

    def log_wealth_after_each_vote(self, sign: int = 1) -> Floats:
        """Return the evidence that the candidate is better, or with `sign` -1 that it is worse."""
        factors = log_factors(self._is_candidate, sign * self._scores, self._share)
        replaced = np.where(self._previous[:, None] >= 0, factors[self._previous], 0)
        return log_wealth(np.cumsum(factors - replaced, axis=0))

    def interval(self, votes: int, better_level: float, worse_level: float) -> Interval:
        """Return the differences between the arms' mean values that the first `votes` votes do not rule out.

        The lower end is above 0 if the test finds the candidate better at `better_level`, and the upper end is below 0
        if it finds the candidate worse at `worse_level`.
        """
        last = np.setdiff1d(np.arange(votes), self._previous[:votes])
        is_candidate, scores = self._is_candidate[last], self._scores[last]
        effect = self._weights[last] * (is_candidate - self._share)

        def bound(sign: int, level: float) -> float:
            low, high = -1.0, 1.0
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                factors = log_factors(is_candidate, sign * scores - middle * effect, self._share)
                low, high = (middle, high) if log_wealth(factors.sum(axis=0)) >= -math.log(level) else (low, middle)
            # If the difference 0 was ruled out, the bound must be past it.
            return sign * (high if low == 0 else low)

        return bound(1, better_level), bound(-1, worse_level)


def votes_needed(votes: int, interval: Interval, smallest_gain: float) -> int:
    """Estimate how many more votes will show the difference in the middle of the interval, or else `smallest_gain`.

    The width of the interval shrinks with the square root of the number of votes.
    """
    low, high = interval
    difference = max(abs(low + high) / 2, smallest_gain)
    needed = max(10, MIN_VOTES - votes, votes * (((high - low) / 2 / difference) ** 2 - 1))
    return int(round(needed, 1 - math.floor(math.log10(needed))))


def response_test(first: tuple[int, int], second: tuple[int, int]) -> float:
    """Return the two-sided p that two arms answer equally often. Each arm is its number of voters and of visitors."""
    (voters_a, visitors_a), (voters_b, visitors_b) = first, second
    if not (visitors_a and visitors_b and 0 < voters_a + voters_b < visitors_a + visitors_b):
        return 1.0
    pooled = (voters_a + voters_b) / (visitors_a + visitors_b)
    error = math.sqrt(pooled * (1 - pooled) * (1 / visitors_a + 1 / visitors_b))
    return math.erfc(abs(voters_a / visitors_a - voters_b / visitors_b) / error / math.sqrt(2))
