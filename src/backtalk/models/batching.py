"""Grouping sequences into batches by token count, and padding them."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor


def by_tokens(order: Iterable[int], lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Cut `order` into batches that hold at most `max_tokens` when padded. A longer sequence goes alone."""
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


def pad(rows: Sequence[Sequence[float]], fill: float, device: torch.device, *, left: bool = False) -> Tensor:
    """Return [B, T], of the type of `fill`."""
    width = max(map(len, rows))
    padded = [[*[fill] * (width - len(row)), *row] if left else [*row, *[fill] * (width - len(row))] for row in rows]
    return torch.tensor(padded, dtype=torch.tensor(fill).dtype, device=device)


def mask_of(rows: Sequence[Sequence[int]], device: torch.device, *, left: bool = False) -> Tensor:
    """Return [B, T] bool, False where `pad` fills."""
    return pad([[True] * len(row) for row in rows], False, device, left=left)
