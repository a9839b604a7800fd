"""A run's saved state, with which it resumes after Ctrl-C or a crash, and the score that picks its best checkpoint."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from backtalk.evidence.metrics import get_metric
from backtalk.models.translator import Translator
from backtalk.storage.atomic import replacing
from backtalk.text.segments import Translation

# A later checkpoint has seen more feedback, so an earlier one wins only if its score is higher by more than this.
_SCORE_NOISE = 0.5


@dataclass
class RunState:
    """All that changes during training. The seed determines the batches, so `taken` is enough to find the next one.

    Attributes:
        page: the page of the feedback that is being trained on.
        page_began: the seconds that had been spent when that page began.
        share: how much of that page is done, by steps or by the time allowed, whichever is further.
        seconds: the time spent so far.
        taken: how many batches of each round have been trained on.
        losses: the loss of each step.
        logged: the other numbers that methods report, by name and step.
        scores: the score on the held-out sources for selecting a checkpoint, by step.
        best: the trained weights at `best_step`. `best_page` and `best_taken` are `page` and `taken` at that step.
    """

    step: int = 0
    page: int = 0
    page_began: float = 0.0
    share: float = 0.0
    seconds: float = 0.0
    taken: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    logged: dict[str, dict[int, float]] = field(default_factory=dict)
    scores: dict[int, float] = field(default_factory=dict)
    best_step: int = 0
    best_page: int = 0
    best_taken: list[int] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Any] = field(default_factory=dict)
    methods: list[dict[str, Any]] = field(default_factory=list)

    def note(self, loss: float, logged: Mapping[str, float]) -> None:
        """Count a step, and record its loss and its logged numbers."""
        self.step += 1
        self.losses.append(loss)
        for name, value in logged.items():
            self.logged.setdefault(name, {})[self.step] = value

    def is_best(self) -> bool:
        """Return True unless an earlier checkpoint scored clearly better. The starting model's score is ignored."""
        trained = [score for step, score in self.scores.items() if step]
        return not trained or self.scores[self.step] >= max(trained) - _SCORE_NOISE

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the saved state, or that of a new run if there is none."""
        return cls(**torch.load(path, map_location="cpu", weights_only=True)) if path.exists() else cls()

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            try:
                torch.save(vars(self), file)
            except RuntimeError as error:
                # torch hides a full disk behind an error about its archive.
                if isinstance(error.__context__, OSError):
                    raise error.__context__ from None
                raise


def chrf_on(translator: Translator, references: Mapping[str, Sequence[str]]) -> float:
    return chrf_of(translator.translate(list(references)), references, translator.target_language)


def chrf_of(translations: Iterable[Translation], references: Mapping[str, Sequence[str]], language: str) -> float:
    """Return the corpus chrF of translations that are in the same order as `references`."""
    return get_metric("chrF", language).overall([each.text for each in translations], list(references.values()))
