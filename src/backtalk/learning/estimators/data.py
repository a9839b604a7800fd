"""The training data of an estimator: rewards of single translations, and preferences between two translations."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from statistics import median

from backtalk.feedback.aggregation import ComparedPair, Rated, rate_translations, tally_choices
from backtalk.feedback.record import Record
from backtalk.learning.estimators.network import Pair
from backtalk.settings import Normalisation, RewardSettings
from backtalk.text.source_keys import source_key

_MAX_COMPARISONS_PER_SOURCE = 10


@dataclass(frozen=True)
class Judgements:
    rated: list[Rated] = field(default_factory=list)
    duels: list[ComparedPair] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rated) + len(self.duels)

    @property
    def items(self) -> list[Rated | ComparedPair]:
        return [*self.rated, *self.duels]

    @property
    def pairs(self) -> list[Pair]:
        shown = [(pair.source, text) for pair in self.duels for text in (pair.winner, pair.loser)]
        return list(dict.fromkeys([*((rated.source, rated.translation) for rated in self.rated), *shown]))

    @property
    def liked(self) -> list[Pair]:
        """The rated translations with at least the median reward, and the preferred translations."""
        middle = median([rated.reward for rated in self.rated] or [0.0])
        rated = [(rated.source, rated.translation) for rated in self.rated if rated.reward >= middle]
        return list(dict.fromkeys([*rated, *((pair.source, pair.winner) for pair in self.duels if pair.decided)]))

    def about(self, keys: Iterable[str]) -> "Judgements":
        """Return the judgements of the sources with these keys."""
        wanted = set(keys)
        rated = [rated for rated in self.rated if source_key(rated.source) in wanted]
        return Judgements(rated, [pair for pair in self.duels if source_key(pair.source) in wanted])

    def for_loss(self, settings: RewardSettings) -> "Judgements":
        """Return the judgements that the loss needs. For Bradley-Terry, ratings become comparisons (eq. 81)."""
        if settings.loss == "regression":
            return Judgements(self.rated)
        rated, duels = self.rated, self.duels
        if settings.loss:
            rated, duels = [], duels + _ratings_as_comparisons(rated)
        if not settings.soft_preferences:
            duels = [replace(pair, share=1.0) for pair in duels if pair.decided]
        return Judgements(rated, duels)


def gather(feedback: Mapping[int, Record], normalisation: Normalisation) -> Judgements:
    duels = [pair for pair in tally_choices(feedback) if pair.winner != pair.loser]
    return Judgements(rate_translations(feedback, normalisation), duels)


def divide_keys(items: Sequence[str], max_items: int) -> tuple[set[str], set[str], set[str]]:
    """Split source keys, given one for each item, into training, validation and test sets of about `max_items`."""
    # Keys are sorted by their reversed text, because the project holds out the sources whose keys sort first.
    keys = sorted(set(items), key=lambda key: key[::-1])
    keys = keys[: max(3, len(keys) * max_items // max(1, len(items)))]
    tenth = max(1, len(keys) // 10)
    return set(keys[2 * tenth :]), set(keys[:tenth]), set(keys[tenth : 2 * tenth])


def divide(judgements: Judgements, max_items: int) -> list[Judgements]:
    """Split the judgements by source: 80% for training, 10% for early stopping, and 10% for testing."""
    keys = [source_key(item.source) for item in judgements.items]
    return list(map(judgements.about, divide_keys(keys, max_items)))


def _ratings_as_comparisons(rated: list[Rated]) -> list[ComparedPair]:
    by_source: dict[str, list[Rated]] = {}
    for each in rated:
        by_source.setdefault(each.source, []).append(each)
    duels = []
    for translations in by_source.values():
        for both in islice(combinations(translations, 2), _MAX_COMPARISONS_PER_SOURCE):
            loser, winner = sorted(both, key=lambda each: each.reward)
            share = 1 / (1 + math.exp(loser.reward - winner.reward))
            records = winner.records + loser.records
            duels.append(ComparedPair(winner.source, winner.translation, loser.translation, share, records))
    return duels
