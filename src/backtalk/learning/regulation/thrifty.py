"""The default regulator, which asks for the corrections that are expected to teach the most for their cost.

Every correction shows its cost and its surprise (its negative log-probability), so a linear regression learns both
without a validation set. A line is worth more if its phrases are frequent, and less if they were corrected before.
"""

import math
import random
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

# The prior cost and surprise per character of the source, and the weight of that prior in lines.
_PRIOR, _PRIOR_LINES = (0.4, 0.25), 2.0
_MIN_PREDICTION = 0.03
_FEATURES = 6
_LONGEST_PHRASE = 3
# The value of a phrase at its first occurrence, and the factor by which each correction lowers its value.
_NEW_PHRASE_VALUE, _VALUE_DECAY = 0.2, 0.3
_RECENT_LINES = 256
# Budget that was saved or overspent is balanced over this many lines.
_BALANCING_LINES = 64


def _phrases(text: str) -> list[str]:
    words = [word[0].casefold() for word in find_words(text)] or [text]
    return [" ".join(words[at : at + n]) for n in range(1, _LONGEST_PHRASE + 1) for at in range(len(words) - n + 1)]


class Thrifty(Regulator):
    """Ranks lines by their yield (expected surprise per cost) times the usefulness of their phrases.

    Attributes:
        seen, taught: for each phrase, the number of lines that had it, and of those that were sent for correction.
        offers: the value and the expected cost of a correction, for each recent line.
        credit: the unspent budget for the lines so far. Unanswered questions count with their expected cost.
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

    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        for phrase in (phrase for observation in observations for phrase in set(_phrases(observation.source))):
            self.seen[phrase] = self.seen.get(phrase, 0) + 1
        fitted = torch.linalg.solve(self._products, self._targets)
        costs, yields = [], []
        for observation in observations:
            features = self._features(observation)
            cost, surprise = (
                len(observation.source) * (fitted.new_tensor(features) @ fitted).clamp(min=_MIN_PREDICTION)
            ).tolist()
            costs.append(cost)
            yields.append(surprise / (cost + self.settings.base_cost))
            observation.notes = [*features, cost]
        values = [line_yield * self._usefulness(each) for line_yield, each in zip(yields, observations, strict=True)]
        self.offers = [*self.offers, *zip(values, costs, strict=True)][-_RECENT_LINES:]
        budget = self.settings.budget
        allowance = budget / lines if budget else self.settings.cost_share * fmean(costs)
        threshold = self._threshold(allowance + self.credit / _BALANCING_LINES)
        self.credit += allowance * len(observations)
        chosen = [self.cheapest] * len(observations)
        for index in sorted(range(len(observations)), key=lambda index: -values[index]):
            # The value is computed again, because it falls if a similar line has just been chosen.
            if yields[index] * self._usefulness(observations[index]) >= threshold and self.credit > 0:
                chosen[index] = "correction"
                self.credit -= costs[index]
                for phrase in set(_phrases(observations[index].source)):
                    self.taught[phrase] = self.taught.get(phrase, 0) + 1
        return chosen

    def learn(self, outcomes: Sequence[ActionOutcome], gain: float) -> None:
        for outcome in outcomes:
            *features, expected = outcome.observation.notes
            self.credit -= outcome.cost - expected * (outcome.action == "correction")
            if outcome.action == "correction" and outcome.surprise and not self.frozen:
                row = self._products.new_tensor(features)
                self._products += row.outer(row)
                characters = len(outcome.observation.source)
                self._targets += row.outer(row.new_tensor([outcome.cost, outcome.surprise])) / characters

    def knowledge(self) -> dict[str, Tensor]:
        return {"products": self._products, "targets": self._targets}

    def load_knowledge(self, knowledge: dict[str, Tensor]) -> None:
        self._products.copy_(knowledge["products"])
        self._targets.copy_(knowledge["targets"])

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("seen", "taught", "offers", "credit")}

    def _features(self, observation: Observation) -> list[float]:
        phrases = _phrases(observation.source)
        return [
            1.0,
            -fmean(observation.log_probs),
            fmean(log_prob < math.log(0.5) for log_prob in observation.log_probs),
            min(3.0, abs(math.log((len(observation.translation) + 5) / (len(observation.source) + 5)))),
            fmean(phrase in self.taught for phrase in phrases),
            10 / (len(observation.source) + 10),
        ]

    def _usefulness(self, observation: Observation) -> float:
        """Return how useful a correction of this line's phrases is likely to be for later lines."""
        return fmean(
            (_NEW_PHRASE_VALUE + math.log(self.seen[phrase])) * _VALUE_DECAY ** self.taught.get(phrase, 0)
            for phrase in _phrases(observation.source)
        )

    def _threshold(self, allowance: float) -> float:
        """Return the lowest value to ask at, such that the recent lines would have cost `allowance` on average."""
        left = allowance * len(self.offers)
        for value, cost in sorted(self.offers, reverse=True):
            if (left := left - cost) < 0:
                return value
        return 0.0
