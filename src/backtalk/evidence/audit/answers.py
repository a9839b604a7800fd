"""The answers in one kind of feedback, as arrays: which rater gave which value to which item."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from backtalk.evidence.audit.coefficients import Floats, Ints, alpha, codes, totals
from backtalk.results.audit import Level

UNNAMED = -1
"""The code of the rater, system or document of a record that does not name one."""


@dataclass(frozen=True)
class Answers:
    """Parallel arrays with one entry for each judgement, the earliest first.

    Attributes:
        row: the position of the judgement's record in the `FeedbackLog`.
        item: the number of a translation. For a choice, the numbers of two translations, packed by `pair`.
        value: a share of the scale, the words or the query. For a choice, 1 (first won), 0 (tie) or -1 (second won).
    """

    row: Ints
    item: Ints
    rater: Ints
    value: Floats
    level: Level = "interval"

    def __len__(self) -> int:
        return len(self.row)

    def where(self, chosen: NDArray[Any] | slice) -> Self:
        return type(self)(self.row[chosen], self.item[chosen], self.rater[chosen], self.value[chosen], self.level)

    @cached_property
    def unit(self) -> Ints:
        """The items, numbered from 0 without gaps."""
        return codes(self.item)

    @cached_property
    def repetition(self) -> Ints:
        """How often the rater had judged the item before. Each unnamed record counts as a new rater's."""
        key = codes(self.unit, self.rater)
        order = np.argsort(key, kind="stable")
        repetition = np.empty_like(key)
        repetition[order] = np.arange(len(key)) - np.searchsorted(key[order], key[order])
        return np.where(self.rater == UNNAMED, 0, repetition)

    @cached_property
    def first(self) -> Self:
        """Each rater's earliest judgement of each item."""
        return self.where(self.repetition == 0)

    @cached_property
    def named(self) -> Self:
        return self.where(self.rater != UNNAMED)

    @cached_property
    def shared(self) -> Self:
        """The earliest judgements of the items that several raters judged."""
        first = self.first
        return first.where(totals(first.unit)[first.unit] > 1)

    def inter_alpha(self) -> float | None:
        return alpha(self.shared.unit, self.shared.value, self.level)


def pair(first: Any, second: Any) -> Any:
    return first << 32 | second


def unpair(item: Any) -> tuple[Any, Any]:
    return item >> 32, item & 0xFFFFFFFF
