"""Keeping every step's gradient and weights, small enough to estimate convergence from."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from backtalk.metrics.convergence import estimate_convergence
from backtalk.results.online import Convergence

_WIDTH = 8192


class Diagnostics:
    """Vectors are folded into sums with random signs, which keep squared distances to about 2%."""

    def __init__(self, weights: Iterable[Tensor], seed: int):
        self._weights, self._seed = list(weights), seed
        generator = torch.Generator().manual_seed(seed)
        self._signs = [
            (2 * torch.randint(2, weight.shape, generator=generator, dtype=torch.int8) - 1).to(weight.device)
            for weight in self._weights
        ]
        # Steps are tiny beside the weights, and would be lost in the rounding of their sums.
        self._start = [weight.detach().clone() for weight in self._weights]
        self._updates: list[Tensor] = []
        self._places: list[Tensor] = []

    @torch.no_grad()
    def note(self, rate: float) -> None:
        """Call this when the weights hold a step's gradient, before it is clipped."""
        gradients = (torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in self._weights)
        self._updates.append(rate * self._fold(gradients))
        self._places.append(self._fold(now - start for now, start in zip(self._weights, self._start, strict=True)))

    def estimates(self) -> Convergence | None:
        return estimate_convergence(_rows(self._updates), _rows(self._places), self._seed)

    def _fold(self, parts: Iterable[Tensor]) -> Tensor:
        signed = ((part * signs).flatten() for part, signs in zip(parts, self._signs, strict=True))
        padded = (torch.nn.functional.pad(values, (0, -len(values) % _WIDTH)) for values in signed)
        return torch.stack([values.view(-1, _WIDTH).sum(dim=0).cpu() for values in padded]).sum(dim=0)


def _rows(vectors: Sequence[Tensor]) -> list[list[float]]:
    return [vector.tolist() for vector in vectors]
