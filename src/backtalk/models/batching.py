"""Grouping sequences into batches by token count, and grouping the results of a batch by line again."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import TypeVar

T = TypeVar("T")


def by_tokens(order: Iterable[int], lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Cut `order` into batches of at most `max_tokens` when padded. A longer sequence is a batch by itself."""
    batch: list[int] = []
    longest = 0
    for index in order:
        if batch and max(longest, lengths[index]) * (len(batch) + 1) > max_tokens:
            yield batch
            batch, longest = [], 0
        batch.append(index)
        longest = max(longest, lengths[index])
    if batch:
        yield batch


def regroup(flat: Iterable[T], groups: Iterable[Sized]) -> list[list[T]]:
    """Cut `flat` into lists that have the lengths of `groups`."""
    items = iter(flat)
    return [[next(items) for _ in range(len(group))] for group in groups]
