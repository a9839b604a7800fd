"""The default regulator: it buys the corrections that promise to teach the most for their price.

Every correction shows what it cost and how far it surprised the model, so both can be learned line by line, with no
validation set. A lesson is worth more the more often its words come up, and less once they have been taught.
"""

import math
import random
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from backtalk.feedback.teachers import Action
from backtalk.learning.regulation.regulator import ActionOutcome, Observation, Regulator
from backtalk.models.policy import Policy
from backtalk.settings import OnlineSettings
from backtalk.text.words import find_words

# Cost and surprise for each character of the source, before anything is known, and how many lines that guess is worth.
_PRIOR, _PRIOR_LINES = (0.4, 0.25), 2.0
_LEAST = 0.03
_FEATURES = 6
_LONGEST_PHRASE = 3
# What a phrase is worth that has not come up before, and how much of its worth each lesson leaves.
_UNSEEN, _LEFT = 0.2, 0.3
_REMEMBERED = 256
# Money that is saved or overspent is made up for within so many lines.
_CATCHING_UP = 64


def _phrases(text: str) -> list[str]:
    words = [word[0].casefold() for word in find_words(text)] or [text]
    return [" ".join(words[at : at + n]) for n in range(1, _LONGEST_PHRASE + 1) for at in range(len(words) - n + 1)]


class Thrifty(Regulator):
    """
    Attributes:
        offers: the worth and the expected cost of correcting each of the latest lines.
        credit: what it may still spend on the lines so far, with open questions counted at their expected cost.
    """

    def __init__(self, settings: OnlineSettings, policy: Policy):
        super().__init__(settings, policy)
        self._products = _PRIOR_LINES * torch.eye(_FEATURES, dtype=torch.float64)
        self._targets = torch.zeros(_FEATURES, 2, dtype=torch.float64)
        self._targets[0] = _PRIOR_LINES * torch.tensor(_PRIOR)
        self.seen: dict[str, int] = {}
        self.taught: dict[str, int] = {}
        self.offers: list[tuple[float, float]] = []
        self.credit = 0.0

    def choose(self, sights: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        for phrase, count in Counter(phrase for sight in sights for phrase in set(_phrases(sight.source))).items():
            self.seen[phrase] = self.seen.get(phrase, 0) + count
        fitted = torch.linalg.solve(self._products, self._targets)
        costs, lessons = [], []
        for sight in sights:
            features = self._features(sight)
            cost, surprise = (len(sight.source) * (fitted.new_tensor(features) @ fitted).clamp(min=_LEAST)).tolist()
            costs.append(cost)
            lessons.append(surprise / (cost + self.settings.base_cost))
            sight.notes = [*features, cost]
        worths = [lesson * self._use(sight) for lesson, sight in zip(lessons, sights, strict=True)]
        self.offers = [*self.offers, *zip(worths, costs, strict=True)][-_REMEMBERED:]
        budget = self.settings.budget
        income = budget / lines if budget else self.settings.cost_share * fmean(costs)
        price = self._price(income + self.credit / _CATCHING_UP)
        self.credit += income * len(sights)
        chosen = [self.cheapest] * len(sights)
        for index in sorted(range(len(sights)), key=lambda index: -worths[index]):
            # Its worth falls if a line like it has just been chosen.
            if lessons[index] * self._use(sights[index]) >= price and self.credit > 0:
                chosen[index] = "correction"
                self.credit -= costs[index]
                for phrase in set(_phrases(sights[index].source)):
                    self.taught[phrase] = self.taught.get(phrase, 0) + 1
        return chosen

    def learn(self, outcomes: Sequence[ActionOutcome], gain: float) -> None:
        for outcome in outcomes:
            *features, expected = outcome.sight.notes
            self.credit -= outcome.cost - expected * (outcome.action == "correction")
            if outcome.action == "correction" and outcome.surprise and not self.frozen:
                row = self._products.new_tensor(features)
                self._products += row.outer(row)
                self._targets += row.outer(row.new_tensor([outcome.cost, outcome.surprise])) / len(outcome.sight.source)

    def knowledge(self) -> dict[str, Tensor]:
        return {"products": self._products, "targets": self._targets}

    def adopt(self, knowledge: dict[str, Tensor]) -> None:
        self._products.copy_(knowledge["products"])
        self._targets.copy_(knowledge["targets"])

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("seen", "taught", "offers", "credit")}

    def _features(self, sight: Observation) -> list[float]:
        phrases = _phrases(sight.source)
        return [
            1.0,
            -fmean(sight.log_probs),
            fmean(log_prob < math.log(0.5) for log_prob in sight.log_probs),
            min(3.0, abs(math.log((len(sight.translation) + 5) / (len(sight.source) + 5)))),
            fmean(phrase in self.taught for phrase in phrases),
            10 / (len(sight.source) + 10),
        ]

    def _use(self, sight: Observation) -> float:
        """Return how much use later lines are likely to have for this one's phrases."""
        return fmean(
            (_UNSEEN + math.log(self.seen[phrase])) * _LEFT ** self.taught.get(phrase, 0)
            for phrase in _phrases(sight.source)
        )

    def _price(self, income: float) -> float:
        """Return the least worth to buy at, so that the latest lines would have cost `income` each."""
        left = income * len(self.offers)
        for worth, cost in sorted(self.offers, reverse=True):
            if (left := left - cost) < 0:
                return worth
        return 0.0
