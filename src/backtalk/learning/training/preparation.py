"""Preparing the lessons' items, and accounting for each record that gives none."""

import math
import random
import time
from collections.abc import Sequence
from typing import Any

from backtalk.learning.training.examples import ExampleBuilder, Unusable
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.models.policy import Policy
from backtalk.progress import Advance
from backtalk.results import LessonSummary

NOT_REACHED = "was not reached in the time given, or by the chosen checkpoint"


class PreparedData:
    def __init__(self, policy: Policy, lessons: Sequence[MethodData[Any]], feedback: Feedback, seed: int):
        self.lessons, self._feedback = lessons, feedback
        self.prepared = 0
        self.builder = ExampleBuilder(policy, feedback.values())
        # In random order, so that those prepared in time are a fair sample.
        self._targets = [(lesson, target) for lesson in lessons for target in lesson.targets]
        random.Random(seed).shuffle(self._targets)

    def prepare(self, advance: Advance, count: int | None = None, seconds: float | None = None) -> None:
        """Screen and tokenise the targets: all of them, the first `count`, or as many as `seconds` allow."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        targets = self._targets[:count]
        for lesson, target in targets:
            if time.monotonic() > deadline and any(each.items for each in self.lessons):
                return
            try:
                lesson.items += lesson.method.prepare(self.builder, target)
            except Unusable as reason:
                lesson.set_aside |= dict.fromkeys(target.records, str(reason))
            self.prepared += 1
            advance(self.prepared / len(targets))

    @property
    def complete(self) -> bool:
        return self.prepared == len(self._targets)

    def records(self) -> set[int]:
        """Return the numbers of the records that gave an item."""
        return {number for lesson in self.lessons for item in lesson.items for number in item.records}

    def reasons(self, learned: set[int]) -> dict[int, str]:
        """Return why each record that is not in `learned` was left out."""
        reasons = dict.fromkeys(self._feedback, "is of a kind that the method does not use")
        reasons |= {number: NOT_REACHED for _, target in self._targets for number in target.records}
        for lesson in reversed(self.lessons):
            reasons |= lesson.set_aside
        return {number: reason for number, reason in reasons.items() if number not in learned}

    def summaries(self, learned: set[int]) -> list[LessonSummary]:
        summaries = []
        for lesson in self.lessons:
            offered = {number for target in lesson.targets for number in target.records} | lesson.set_aside.keys()
            taught = [item for item in lesson.items if learned.intersection(item.records)]
            used = {number for item in taught for number in item.records}
            summaries.append(
                LessonSummary(lesson.kind, lesson.method.name, lesson.why, len(offered), len(used), len(taught))
            )
        return summaries
