"""One kind of feedback as arrays: who said what about which item."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from backtalk.evidence.audit.coefficients import Floats, Ints, alpha, codes, totals
from backtalk.results.audit import Level

NOBODY = -1
"""Stands for the rater, the system or the document of a record that names none."""


@dataclass(frozen=True)
class Answers:
    """One entry for each judgement, the earliest first.

    Attributes:
        row: its record's place in the `Log`.
        item: a translation; for a choice, two of them, packed by `pair`.
        value: a share of the scale, of the words or of the query; for a choice, 1 if the pair's first won, 0 or -1.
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

    def valued(self, value: Floats) -> Self:
        return replace(self, value=value)

    @cached_property
    def unit(self) -> Ints:
        """The items, numbered from 0 without gaps."""
        return codes(self.item)

    @cached_property
    def showing(self) -> Ints:
        """How often the rater had judged the item before. Each record without a rater counts as a new person's."""
        key = codes(self.unit, self.rater)
        order = np.argsort(key, kind="stable")
        showing = np.empty_like(key)
        showing[order] = np.arange(len(key)) - np.searchsorted(key[order], key[order])
        return np.where(self.rater == NOBODY, 0, showing)

    @cached_property
    def first(self) -> Self:
        """Each rater's earliest judgement of each item."""
        return self.where(self.showing == 0)

    @cached_property
    def named(self) -> Self:
        return self.where(self.rater != NOBODY)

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
