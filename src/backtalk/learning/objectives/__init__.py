"""Losses, as pure functions of log-probabilities, masks and rewards."""

from torch import Tensor


def same_shape(dimensions: int, first: Tensor, *others: Tensor | None) -> None:
    """Raise `ValueError` unless the tensors have the same shape, with that number of dimensions."""
    shapes = [tensor.shape for tensor in (first, *others) if tensor is not None]
    if first.ndim != dimensions or len(set(shapes)) > 1:
        raise ValueError(f"need equal shapes of {dimensions} dimensions; got {', '.join(map(str, shapes))}")
