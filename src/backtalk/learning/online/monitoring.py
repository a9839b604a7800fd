"""Watching an online run: detecting that the policy collapses, and estimating how fast it converges."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

import torch
from torch import Tensor

from backtalk.evidence.metrics.convergence import estimate_convergence
from backtalk.results.online import Convergence
from backtalk.text.defects import find_defect
from backtalk.text.source_keys import normalise

# A model that is changing its style may stumble for a few steps, so a collapse must last longer than an ailment.
_FEW, _WINDOW = 16, 64
# How far the share of broken lines may rise above that of the first ones.
_AILING, _COLLAPSED = 0.25, 0.7
_SHRUNK, _SLACK = 0.3, 5
_REPEATED = 4


@dataclass
class CollapseDetector:
    """A model that writes badly from the start is held against that start.

    Attributes:
        first: the first lines, as source and translation. `recent` are the latest.
    """

    language: str
    first: list[tuple[str, str]] = field(default_factory=list)
    recent: list[tuple[str, str]] = field(default_factory=list)

    def watch(self, source: str, translation: str) -> None:
        (self.first if len(self.first) < _FEW else self.recent).append((source, translation))
        del self.recent[:-_WINDOW]

    def ailing(self) -> bool:
        return self._rise(self.recent[-_FEW:]) > _AILING

    def collapse(self) -> str | None:
        """Return the symptom, if most of the latest lines are broken in a way that the first were not."""
        if len(self.recent) < _WINDOW or self._rise(self.recent) <= _COLLAPSED:
            return None
        [(defect, count)] = Counter(filter(None, self._defects(self.recent))).most_common(1)
        return f"in {count} of the last {_WINDOW} lines, the translation {defect}"

    def _rise(self, latest: list[tuple[str, str]]) -> float:
        if not latest:
            return 0.0
        now, before = (fmean(map(bool, self._defects(lines))) for lines in (latest, self.first))
        return now - before

    def _defects(self, lines: list[tuple[str, str]]) -> list[str | None]:
        ratio = median(len(translation) / len(source) for source, translation in self.first)
        distinct = {normalise(source): translation for source, translation in lines}
        counts = Counter(distinct.values())

        def defect(source: str, translation: str) -> str | None:
            if translation and counts[translation] >= _REPEATED:
                return "is the same for different sources"
            if len(translation) + _SLACK < _SHRUNK * ratio * len(source):
                return "is far too short"
            return find_defect(source, translation, self.language)

        return [defect(*line) for line in lines]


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
