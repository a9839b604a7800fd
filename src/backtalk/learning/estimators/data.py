"""The training data of an estimator: rewards of single translations, and preferences between two translations."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from statistics import median

from backtalk.feedback.aggregation import ComparedPair, RatedTranslation, rate_translations, tally_choices
from backtalk.feedback.record import Record
from backtalk.learning.estimators.network import TranslationPair
from backtalk.settings import Normalisation, RewardSettings
from backtalk.text.source_keys import source_key

_MAX_COMPARISONS_PER_SOURCE = 10


@dataclass(frozen=True)
class Judgements:
    rated: list[RatedTranslation] = field(default_factory=list)
    comparisons: list[ComparedPair] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rated) + len(self.comparisons)

    @property
    def items(self) -> list[RatedTranslation | ComparedPair]:
        return [*self.rated, *self.comparisons]

    @property
    def pairs(self) -> list[TranslationPair]:
        shown = [(pair.source, text) for pair in self.comparisons for text in (pair.winner, pair.loser)]
        return list(dict.fromkeys([*((rated.source, rated.translation) for rated in self.rated), *shown]))

    @property
    def liked(self) -> list[TranslationPair]:
        """The rated translations with at least the median reward, and the preferred translations."""
        middle = median([rated.reward for rated in self.rated] or [0.0])
        rated = [(rated.source, rated.translation) for rated in self.rated if rated.reward >= middle]
        return list(dict.fromkeys([*rated, *((pair.source, pair.winner) for pair in self.comparisons if pair.decided)]))

    def for_sources(self, keys: Iterable[str]) -> "Judgements":
        """Return the judgements of the sources with these keys."""
        wanted = set(keys)
        rated = [rated for rated in self.rated if source_key(rated.source) in wanted]
        return Judgements(rated, [pair for pair in self.comparisons if source_key(pair.source) in wanted])

    def for_loss(self, settings: RewardSettings) -> "Judgements":
        """Return the judgements that the loss needs. For Bradley-Terry, ratings become comparisons (eq. 81)."""
        if settings.loss == "regression":
            return Judgements(self.rated)
        rated, comparisons = self.rated, self.comparisons
        if settings.loss:
            rated, comparisons = [], comparisons + _ratings_as_comparisons(rated)
        if not settings.soft_preferences:
            comparisons = [replace(pair, share=1.0) for pair in comparisons if pair.decided]
        return Judgements(rated, comparisons)


def gather_judgements(feedback: Mapping[int, Record], normalisation: Normalisation) -> Judgements:
    comparisons = [pair for pair in tally_choices(feedback) if pair.winner != pair.loser]
    return Judgements(rate_translations(feedback, normalisation), comparisons)


def split_source_keys(items: Sequence[str], max_items: int) -> tuple[set[str], set[str], set[str]]:
    """Split source keys, given one for each item, into training, validation and test sets of about `max_items`."""
    # Keys are sorted by their reversed text, because the project holds out the sources whose keys sort first.
    keys = sorted(set(items), key=lambda key: key[::-1])
    keys = keys[: max(3, len(keys) * max_items // max(1, len(items)))]
    tenth = max(1, len(keys) // 10)
    return set(keys[2 * tenth :]), set(keys[:tenth]), set(keys[tenth : 2 * tenth])


def split_judgements(judgements: Judgements, max_items: int) -> list[Judgements]:
    """Split the judgements by source: 80% for training, 10% for early stopping, and 10% for testing."""
    keys = [source_key(item.source) for item in judgements.items]
    return list(map(judgements.for_sources, split_source_keys(keys, max_items)))


def _ratings_as_comparisons(rated: list[RatedTranslation]) -> list[ComparedPair]:
    by_source: dict[str, list[RatedTranslation]] = {}
    for each in rated:
        by_source.setdefault(each.source, []).append(each)
    comparisons = []
    for translations in by_source.values():
        for both in islice(combinations(translations, 2), _MAX_COMPARISONS_PER_SOURCE):
            loser, winner = sorted(both, key=lambda each: each.reward)
            share = 1 / (1 + math.exp(loser.reward - winner.reward))
            records = winner.records + loser.records
            comparisons.append(ComparedPair(winner.source, winner.translation, loser.translation, share, records))
    return comparisons
