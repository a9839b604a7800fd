"""Aggregating feedback into one reward for each rated translation, and one win rate for each compared pair.

See Kreutzer (2020): eq. 72 and §5.3.1 for ratings, and eq. 80 for choices.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from backtalk.feedback.record import Record
from backtalk.settings import Normalisation

# With "shrunk" normalisation, a rater's mean and variance weigh as much as the overall ones after this many ratings.
_PRIOR_RATINGS = 10
_MIN_VARIANCE = 1e-9


@dataclass(frozen=True)
class RatedTranslation:
    """A translation with its reward, from 0 to 1, and the numbers of the records that rate the translation."""

    source: str
    translation: str
    reward: float
    records: tuple[int, ...]


def rate_translations(feedback: Mapping[int, Record], normalisation: Normalisation) -> list[RatedTranslation]:
    """Return `mean_ratings`, rescaled so that the rewards span 0 to 1. If all are equal, each reward is 0.5."""
    rated = mean_ratings(feedback, normalisation)
    low, high = (extreme((each.reward for each in rated), default=0.0) for extreme in (min, max))
    return [replace(each, reward=round((each.reward - low) / (high - low), 9) if high > low else 0.5) for each in rated]


def mean_ratings(feedback: Mapping[int, Record], normalisation: Normalisation) -> list[RatedTranslation]:
    """Return each translation's mean rating, with the scale mapped to 0..1 and each rater's ratings normalised.

    All records without a rater count as one rater's. Anonymous visitors are normalised separately, so that they cannot
    shift the ratings of trusted raters.
    """
    ratings = {number: rating for number, record in feedback.items() if (rating := record.unit_rating) is not None}
    if not ratings:
        return []
    items: dict[tuple[str, str], list[int]] = {}
    for number in ratings:
        items.setdefault((feedback[number].source, feedback[number].translation or ""), []).append(number)
    values: dict[int, float] = {}
    for anonymous in (False, True):
        if group := [number for number in ratings if (feedback[number].origin == "anonymous") == anonymous]:
            given, raters = [ratings[number] for number in group], [feedback[number].rater for number in group]
            values.update(zip(group, normalise_ratings(given, raters, normalisation), strict=True))
    normalised = values.__getitem__
    return [
        RatedTranslation(*item, round(fmean(map(normalised, numbers)), 9), tuple(numbers))
        for item, numbers in items.items()
    ]


def normalise_ratings(ratings: list[float], raters: Sequence[Hashable], normalisation: Normalisation) -> list[float]:
    """Shift and scale each rater's ratings to the mean and standard deviation of all ratings."""
    by_rater: dict[Hashable, list[float]] = {}
    for rater, rating in zip(raters, ratings, strict=True):
        by_rater.setdefault(rater, []).append(rating)
    overall = _moments(ratings)
    usual_centre, usual_spread = _shift_and_scale(ratings, overall, normalisation)
    transforms = {rater: _shift_and_scale(given, overall, normalisation) for rater, given in by_rater.items()}
    return [
        usual_centre + usual_spread * (rating - centre) / spread
        for rating, (centre, spread) in zip(ratings, map(transforms.__getitem__, raters), strict=True)
    ]


def _moments(values: list[float]) -> tuple[float, float]:
    mean = fmean(values)
    return mean, fmean((value - mean) ** 2 for value in values)


def _shift_and_scale(
    ratings: list[float], overall: tuple[float, float], normalisation: Normalisation
) -> tuple[float, float]:
    """Return the shift to subtract from a rater's ratings, and the scale to divide them by."""
    if normalisation == "none":
        return 0.0, 1.0
    mean, variance = _moments(ratings)
    if normalisation == "shrunk":
        # Many raters rate only once, and their plain z-scores would all be 0.
        weight = len(ratings) / (len(ratings) + _PRIOR_RATINGS)
        mean, variance = (weight * a + (1 - weight) * b for a, b in zip((mean, variance), overall, strict=True))
    return mean, math.sqrt(variance) if normalisation != "mean" and variance > _MIN_VARIANCE else 1.0


_WON = {"translation": 1.0, "other": 0.0, "tie": 0.5}


@dataclass(frozen=True)
class ComparedPair:
    """Two translations of a source. `share` is the winner's share of the choices: 0.5 to 1, with a tie as a half."""

    source: str
    winner: str
    loser: str
    share: float
    records: tuple[int, ...]

    @property
    def decided(self) -> bool:
        return self.share > 0.5 and self.winner != self.loser


def tally_choices(feedback: Mapping[int, Record]) -> list[ComparedPair]:
    """Return each compared pair once, counting the choices from both orders in which the pair was shown."""
    votes: dict[tuple[str, str, str], dict[int, float]] = {}
    for number, record in feedback.items():
        if record.preferred is not None:
            first, second = sorted((record.translation or "", record.other or ""))
            won = _WON[record.preferred]
            votes.setdefault((record.source, first, second), {})[number] = (
                won if first == record.translation else 1 - won
            )
    pairs = []
    for (source, first, second), wins in votes.items():
        share = fmean(wins.values())
        winner, loser = (first, second) if share >= 0.5 else (second, first)
        pairs.append(ComparedPair(source, winner, loser, max(share, 1 - share), tuple(wins)))
    return pairs
