"""What an estimator is fitted to: rewards of single translations, and choices between two."""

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

_MAX_DUELS_OF_A_SOURCE = 10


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
        shown = [(duel.source, text) for duel in self.duels for text in (duel.winner, duel.loser)]
        return list(dict.fromkeys([*((rated.source, rated.translation) for rated in self.rated), *shown]))

    @property
    def liked(self) -> list[Pair]:
        """The better half of the rated translations, and the preferred ones."""
        middle = median([rated.reward for rated in self.rated] or [0.0])
        rated = [(rated.source, rated.translation) for rated in self.rated if rated.reward >= middle]
        return list(dict.fromkeys([*rated, *((duel.source, duel.winner) for duel in self.duels if duel.decided)]))

    def about(self, keys: Iterable[str]) -> "Judgements":
        """Return those on the sources with these keys."""
        wanted = set(keys)
        rated = [rated for rated in self.rated if source_key(rated.source) in wanted]
        return Judgements(rated, [duel for duel in self.duels if source_key(duel.source) in wanted])

    def for_loss(self, settings: RewardSettings) -> "Judgements":
        """Return them as the loss takes them. For Bradley-Terry, ratings of one source become choices (eq. 81)."""
        if settings.loss == "regression":
            return Judgements(self.rated)
        rated, duels = ([], self.duels + _duels_of(self.rated)) if settings.loss else (self.rated, self.duels)
        if not settings.soft_preferences:
            duels = [replace(duel, share=1.0) for duel in duels if duel.decided]
        return Judgements(rated, duels)


def gather(feedback: Mapping[int, Record], normalisation: Normalisation) -> Judgements:
    duels = [duel for duel in tally_choices(feedback) if duel.winner != duel.loser]
    return Judgements(rate_translations(feedback, normalisation), duels)


def divide_keys(items: Sequence[str], max_items: int) -> tuple[set[str], set[str], set[str]]:
    """Given each item's source key, return those of about `max_items` at most: to fit, to stop on, and to report on."""
    # Reversed, since the sources that the project holds out are those whose keys come first.
    keys = sorted(set(items), key=lambda key: key[::-1])
    keys = keys[: max(3, len(keys) * max_items // max(1, len(items)))]
    tenth = max(1, len(keys) // 10)
    return set(keys[2 * tenth :]), set(keys[:tenth]), set(keys[tenth : 2 * tenth])


def divide(judgements: Judgements, max_items: int) -> list[Judgements]:
    """Return eight tenths of the sources to fit, one to stop on, and one to report on."""
    return list(map(judgements.about, divide_keys([source_key(item.source) for item in judgements.items], max_items)))


def _duels_of(rated: list[Rated]) -> list[ComparedPair]:
    by_source: dict[str, list[Rated]] = {}
    for each in rated:
        by_source.setdefault(each.source, []).append(each)
    duels = []
    for own in by_source.values():
        for both in islice(combinations(own, 2), _MAX_DUELS_OF_A_SOURCE):
            loser, winner = sorted(both, key=lambda each: each.reward)
            share = 1 / (1 + math.exp(loser.reward - winner.reward))
            duels.append(
                ComparedPair(
                    winner.source, winner.translation, loser.translation, share, winner.records + loser.records
                )
            )
    return duels
