"""Padding rows of different lengths into one tensor."""

from collections.abc import Sequence

import torch
from torch import Tensor


def pad(rows: Sequence[Sequence[float]], fill: float, device: torch.device, *, left: bool = False) -> Tensor:
    """Return the rows as [B, T], padded with `fill`. The tensor has the type of `fill`."""
    width = max(map(len, rows))
    padded = [[*[fill] * (width - len(row)), *row] if left else [*row, *[fill] * (width - len(row))] for row in rows]
    return torch.tensor(padded, dtype=torch.tensor(fill).dtype, device=device)


def mask_of(rows: Sequence[Sequence[int]], device: torch.device, *, left: bool = False) -> Tensor:
    """Return [B, T] bool, False where `pad` fills."""
    return pad([[True] * len(row) for row in rows], False, device, left=left)
