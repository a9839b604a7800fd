"""Tokenising the methods' targets, and keeping the reason for each record that gives no item."""

import math
import random
import time
from collections.abc import Sequence
from typing import Any

from backtalk.learning.training.examples import ExampleBuilder, Unusable
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.models.policy import Policy
from backtalk.progress import ProgressCallback
from backtalk.results import LessonSummary

NOT_REACHED = "was not reached in the time given, or by the chosen checkpoint"


class PreparedData:
    """Fills the `items` of each method's data. `prepared` counts the targets that have been handled."""

    def __init__(self, policy: Policy, method_data: Sequence[MethodData[Any]], feedback: Feedback, seed: int):
        self.method_data, self._feedback = method_data, feedback
        self.prepared = 0
        self.builder = ExampleBuilder(policy, feedback.values())
        # In random order, so that those prepared in time are a fair sample.
        self._targets = [(data, target) for data in method_data for target in data.targets]
        random.Random(seed).shuffle(self._targets)

    def prepare(self, advance: ProgressCallback, count: int | None = None, seconds: float | None = None) -> None:
        """Screen and tokenise the targets: all of them, the first `count`, or as many as `seconds` allow."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        targets = self._targets[:count]
        for data, target in targets:
            if time.monotonic() > deadline and any(each.items for each in self.method_data):
                return
            try:
                data.items += data.method.prepare(self.builder, target)
            except Unusable as reason:
                data.set_aside |= dict.fromkeys(target.records, str(reason))
            self.prepared += 1
            advance(self.prepared / len(targets))

    @property
    def complete(self) -> bool:
        return self.prepared == len(self._targets)

    def records(self) -> set[int]:
        """Return the numbers of the records that gave an item."""
        return {number for data in self.method_data for item in data.items for number in item.records}

    def reasons(self, learned: set[int]) -> dict[int, str]:
        """Return why each record that is not in `learned` was left out."""
        reasons = dict.fromkeys(self._feedback, "is of a kind that the method does not use")
        reasons |= {number: NOT_REACHED for _, target in self._targets for number in target.records}
        for data in reversed(self.method_data):
            reasons |= data.set_aside
        return {number: reason for number, reason in reasons.items() if number not in learned}

    def summaries(self, learned: set[int]) -> list[LessonSummary]:
        summaries = []
        for data in self.method_data:
            offered = {number for target in data.targets for number in target.records} | data.set_aside.keys()
            items = [item for item in data.items if learned.intersection(item.records)]
            used = {number for item in items for number in item.records}
            summaries.append(LessonSummary(data.kind, data.method.name, data.why, len(offered), len(used), len(items)))
        return summaries
