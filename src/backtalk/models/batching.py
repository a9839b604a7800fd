"""Grouping sequences into batches by token count, and grouping the results of a batch by line again."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import TypeVar

T = TypeVar("T")
# A step of decoding reads all of the weights, which takes about as long as computing this many more rows.
_ROWS_PER_STEP = 10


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


def spread(batches: Iterable[list[int]], lengths: Sequence[int], workers: int) -> list[list[int]]:
    """Divide the slowest batches until each worker has one. Each batch must have its longest sequence first."""

    def time(batch: list[int]) -> int:
        return _ROWS_PER_STEP * lengths[batch[0]] + sum(lengths[index] for index in batch)

    batches = list(batches)
    while 0 < len(batches) < workers and len(slowest := max(batches, key=time)) > 1:
        batches.remove(slowest)
        cuts = ([slowest[:at], slowest[at:]] for at in range(1, len(slowest)))
        batches += min(cuts, key=lambda parts: max(map(time, parts)))
    return batches


def regroup(flat: Iterable[T], groups: Iterable[Sized]) -> list[list[T]]:
    """Cut `flat` into lists that have the lengths of `groups`."""
    items = iter(flat)
    return [[next(items) for _ in range(len(group))] for group in groups]
