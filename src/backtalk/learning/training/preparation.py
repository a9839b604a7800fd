"""Tokenising the methods' targets, and keeping the reason for each record that gives no item."""

import math
import random
import time
from collections.abc import Sequence, Set
from typing import Any

from backtalk.learning.training.examples import ExampleBuilder, Unusable
from backtalk.learning.training.method import Feedback, FromRecords, MethodData
from backtalk.models.policy import Policy
from backtalk.progress import ProgressCallback
from backtalk.results import LessonSummary
from backtalk.storage.manifest import NOT_REACHED, UNUSED_KIND

# How many learned targets are rehearsed for each new target, and how many at least.
_REHEARSED_PER_NEW, _MIN_REHEARSED = 1.5, 64


class PreparedData:
    """Fills the `items` of each method's data. `prepared` counts the targets that have been handled.

    `inherited` are the records that the policy has learned already. Only a sample of their targets is prepared, after
    all the new targets, and goes into `rehearsal`. `new_share` is the share of the targets that are new.
    """

    def __init__(
        self,
        policy: Policy,
        method_data: Sequence[MethodData[Any]],
        feedback: Feedback,
        seed: int,
        inherited: Set[int] = frozenset(),
    ):
        self.method_data, self._feedback, self.inherited = method_data, feedback, inherited
        self.prepared = 0
        self.builder = ExampleBuilder(policy, feedback.values())
        # In random order, so that those prepared in time are a fair sample.
        targets = [(data, target) for data in method_data for target in data.targets]
        self._targets = [(data, target) for data, target in targets if not self._is_learned(target)]
        self.new_share = len(self._targets) / max(1, len(targets))
        random.Random(seed).shuffle(self._targets)
        if self._targets:
            old = [(data, target) for data, target in targets if self._is_learned(target)]
            count = min(len(old), max(_MIN_REHEARSED, round(_REHEARSED_PER_NEW * len(self._targets))))
            # Each run of a series has the same seed, and should rehearse other targets.
            self._targets += random.Random(f"{seed} {len(old)}").sample(old, count)

    def _is_learned(self, target: FromRecords) -> bool:
        return bool(self.inherited) and all(number in self.inherited for number in target.records)

    def prepare(self, advance: ProgressCallback, count: int | None = None, seconds: float | None = None) -> None:
        """Screen and tokenise the targets: all of them, the first `count`, or as many as `seconds` allow."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        targets = self._targets[:count]
        for data, target in targets:
            if time.monotonic() > deadline and any(each.items for each in self.method_data):
                return
            try:
                items = data.rehearsal if self._is_learned(target) else data.items
                items += data.method.prepare(self.builder, target)
            except Unusable as reason:
                data.set_aside |= dict.fromkeys(target.records, str(reason))
            self.prepared += 1
            advance(self.prepared / len(targets))

    @property
    def complete(self) -> bool:
        return self.prepared == len(self._targets)

    def records(self) -> set[int]:
        """Return the numbers of the records that gave an item, not counting the rehearsal."""
        return {number for data in self.method_data for item in data.items for number in item.records}

    def reasons(self, learned: set[int]) -> dict[int, str]:
        """Return why each record that is not in `learned` was left out."""
        reasons = dict.fromkeys(self._feedback, UNUSED_KIND)
        reasons |= {number: NOT_REACHED for _, target in self._targets for number in target.records}
        for data in reversed(self.method_data):
            reasons |= data.set_aside
        return {number: reason for number, reason in reasons.items() if number not in learned}

    def summaries(self, learned: set[int]) -> list[LessonSummary]:
        """Return a summary for each method's data. Inherited records count as learned."""
        summaries = []
        for data in self.method_data:
            targeted = {number for target in data.targets for number in target.records}
            offered = targeted | data.set_aside.keys()
            items = [item for item in (*data.items, *data.rehearsal) if learned.intersection(item.records)]
            used = {number for item in items for number in item.records} | (targeted & self.inherited)
            summaries.append(LessonSummary(data.kind, data.method.name, data.why, len(offered), len(used), len(items)))
        return summaries
