"""Watching an online run: detecting that the policy collapses, and estimating how fast it converges."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, median

import torch
from torch import Tensor

from backtalk.evidence.metrics.convergence import estimate_convergence
from backtalk.results.online import Convergence
from backtalk.text.defects import find_defect
from backtalk.text.source_keys import normalise

# A model that is changing its style may write badly for a few steps, so a collapse is judged on the longer window.
_SHORT_WINDOW, _LONG_WINDOW = 16, 64
# How far the share of defective translations may rise above their share in the first lines.
_DEGRADED_RISE, _COLLAPSED_RISE = 0.25, 0.7
_MIN_LENGTH_SHARE, _LENGTH_SLACK = 0.3, 5
_SAME_OUTPUTS = 4


@dataclass
class CollapseDetector:
    """Compares the latest translations with the first, so that a model which began badly does not count as collapsed.

    `first` and `recent` hold pairs of a source and its translation.
    """

    language: str
    first: list[tuple[str, str]] = field(default_factory=list)
    recent: list[tuple[str, str]] = field(default_factory=list)

    def watch(self, source: str, translation: str) -> None:
        (self.first if len(self.first) < _SHORT_WINDOW else self.recent).append((source, translation))
        del self.recent[:-_LONG_WINDOW]

    def is_degraded(self) -> bool:
        return self._rise_in_defects(self.recent[-_SHORT_WINDOW:]) > _DEGRADED_RISE

    def collapse(self) -> str | None:
        """Describe the collapse, if far more of the latest translations are defective than of the first."""
        if len(self.recent) < _LONG_WINDOW or self._rise_in_defects(self.recent) <= _COLLAPSED_RISE:
            return None
        [(defect, count)] = Counter(filter(None, self._defects(self.recent))).most_common(1)
        return f"in {count} of the last {_LONG_WINDOW} lines, the translation {defect}"

    def _rise_in_defects(self, latest: list[tuple[str, str]]) -> float:
        if not latest:
            return 0.0
        now, before = (fmean(map(bool, self._defects(lines))) for lines in (latest, self.first))
        return now - before

    def _defects(self, lines: list[tuple[str, str]]) -> list[str | None]:
        ratio = median(len(translation) / len(source) for source, translation in self.first)
        distinct = {normalise(source): translation for source, translation in lines}
        counts = Counter(distinct.values())

        def defect(source: str, translation: str) -> str | None:
            if translation and counts[translation] >= _SAME_OUTPUTS:
                return "is the same for different sources"
            if len(translation) + _LENGTH_SLACK < _MIN_LENGTH_SHARE * ratio * len(source):
                return "is far too short"
            return find_defect(source, translation, self.language)

        return [defect(*line) for line in lines]


_SKETCH_SIZE = 8192


class Diagnostics:
    """Collects updates and weights for the estimates of convergence.

    Each vector is kept as a sketch of sums with random signs, which preserves squared distances to about 2%.
    """

    def __init__(self, weights: Iterable[Tensor], seed: int):
        self._weights, self._seed = list(weights), seed
        generator = torch.Generator().manual_seed(seed)
        self._signs = [
            (2 * torch.randint(2, weight.shape, generator=generator, dtype=torch.int8) - 1).to(weight.device)
            for weight in self._weights
        ]
        # Only the change since the start is sketched. In a sketch of the weights, rounding would hide the updates.
        self._start = [weight.detach().clone() for weight in self._weights]
        self._updates: list[Tensor] = []
        self._positions: list[Tensor] = []

    @torch.no_grad()
    def note(self, rate: float) -> None:
        """Record a step. Call this after the backward pass, before the gradient is clipped."""
        gradients = (torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in self._weights)
        self._updates.append(rate * self._sketch(gradients))
        self._positions.append(self._sketch(now - start for now, start in zip(self._weights, self._start, strict=True)))

    def estimates(self) -> Convergence | None:
        updates, positions = ([each.tolist() for each in sketches] for sketches in (self._updates, self._positions))
        return estimate_convergence(updates, positions, self._seed)

    def _sketch(self, parts: Iterable[Tensor]) -> Tensor:
        signed = ((part * signs).flatten() for part, signs in zip(parts, self._signs, strict=True))
        padded = (torch.nn.functional.pad(values, (0, -len(values) % _SKETCH_SIZE)) for values in signed)
        return torch.stack([values.view(-1, _SKETCH_SIZE).sum(dim=0).cpu() for values in padded]).sum(dim=0)
