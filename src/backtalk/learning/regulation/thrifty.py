"""The default regulator, which spends its budget on the corrections and markings that are worth most for their cost.

It values every line from the stream's sources, and learns from the answers what feedback costs. Before each batch it
plans the rest of the stream: it finds the lowest ratio of value to cost at which the rest of the budget is enough.
"""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from backtalk.feedback.teachers import Action
from backtalk.learning.regulation.line_values import value_lines
from backtalk.learning.regulation.regulator import ActionOutcome, Observation, Regulator
from backtalk.models.policy import Policy
from backtalk.settings import OnlineSettings
from backtalk.text.variables import template

# The arrays have a row for each of these actions. A line may only move on to a later one.
_ACTIONS: tuple[Action, ...] = ("none", "marking", "correction")
_NONE, _MARKING, _CORRECTION = range(3)
# Each action's prior cost per character of the source, and the weight of that prior in characters.
_PRIOR_COSTS, _PRIOR_CHARACTERS = (0.0, 0.08, 0.4), 200.0
# What a marking teaches the model, as a share of what a correction teaches it. A marking never enters the memory.
_MARKING_VALUE = 0.3
_BISECTIONS = 40


class Thrifty(Regulator):
    """The arrays have a column for each distinct line of the stream.

    Attributes:
        spent: the cost of all answers so far.
        promised: the expected cost of each unanswered question, by its position in the stream.
    """

    def __init__(self, settings: OnlineSettings, policy: Policy):
        super().__init__(settings, policy)
        self._characters = torch.full((len(_ACTIONS),), _PRIOR_CHARACTERS, dtype=torch.float64)
        self._costs = self._characters * self._characters.new_tensor(_PRIOR_COSTS)
        self.spent = 0.0
        self.promised: dict[int, float] = {}
        self.preview([])

    def preview(self, sources: Sequence[str]) -> None:
        values, last = value_lines(sources), {template(source): at for at, source in enumerate(sources)}
        self._columns = {line: column for column, line in enumerate(last)}
        self._last_positions = np.array([*last.values()])
        self._lengths = np.array([len(sources[at]) for at in last.values()])
        exact, phrases = np.array([[values[line].exact for line in last], [values[line].phrases for line in last]])
        # Lines of equal value would all be put off until the budget is enough for all that are left.
        tie_breaks = np.random.default_rng(0).uniform(1, 1.001, len(last))
        self._values = np.stack([0 * exact, _MARKING_VALUE * phrases, exact + phrases]) * self._lengths * tie_breaks
        self._taken = np.full(len(last), _NONE)

    def choose(self, observations: Sequence[Observation], rng: random.Random, lines: int) -> list[Action]:
        costs = np.outer((self._costs / self._characters).numpy(), self._lengths)
        budget = self.settings.budget or self.settings.cost_share * costs[_CORRECTION].sum()
        plan = self._plan(costs, budget - self.spent - sum(self.promised.values()), observations[0].position)
        chosen = []
        for observation in observations:
            column = self._columns[template(observation.source)]
            if (row := plan[column]) > self._taken[column]:
                self._taken[column], self.promised[observation.position] = row, float(costs[row, column])
                chosen.append(_ACTIONS[row])
            else:
                chosen.append(self.cheapest)
        return chosen

    def learn(self, outcomes: Sequence[ActionOutcome], gain: float) -> None:
        for outcome in outcomes:
            self.spent += outcome.cost
            self.promised.pop(outcome.observation.position, None)
            if outcome.action in _ACTIONS and not self.frozen:
                row = _ACTIONS.index(outcome.action)
                self._costs[row] += outcome.cost
                self._characters[row] += len(outcome.observation.source)

    def knowledge(self) -> dict[str, Tensor]:
        return {"costs": self._costs, "characters": self._characters}

    def load_knowledge(self, knowledge: dict[str, Tensor]) -> None:
        if "targets" in knowledge:
            # The first release stored a regression, whose constant feature gives the mean cost per character.
            self._costs[_CORRECTION] = _PRIOR_CHARACTERS * knowledge["targets"][0, 0] / knowledge["products"][0, 0]
            return
        self._costs.copy_(knowledge["costs"])
        self._characters.copy_(knowledge["characters"])

    def state_dict(self) -> dict[str, Any]:
        return {"spent": self.spent, "promised": self.promised, "taken": self._taken.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        # A checkpoint of the first release has no plan to continue.
        if "taken" in state:
            self.spent, self.promised, self._taken = state["spent"], state["promised"], np.array(state["taken"])

    def _plan(self, costs: NDArray[np.float64], left: float, position: int) -> NDArray[np.intp]:
        """Return the row of each line's action, such that the lines from `position` on cost at most `left`."""
        rows = np.arange(len(_ACTIONS))[:, None]
        is_open = (rows > self._taken) & (self._last_positions >= position)
        # What a line has had already is neither gained nor paid for again.
        gains = self._values - self._values[self._taken, range(len(self._taken))]
        efforts = costs + self.settings.base_cost

        def plan_at(ratio: float) -> NDArray[np.intp]:
            profits = np.where(is_open, gains - ratio * efforts, -np.inf)
            profits[_NONE] = np.where(is_open[_MARKING] & (self.cheapest == "marking"), -np.inf, 0)
            return np.asarray(profits.argmax(axis=0))

        low, high = 0.0, 2 * float((gains / efforts).max())
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if costs[rows == plan_at(middle)].sum() > left else (low, middle)
        return plan_at(high)
