"""The base class of the estimators' networks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from backtalk.progress import ProgressCallback

TranslationPair = tuple[str, str]
"""A source and a translation."""


class EstimatorNetwork(torch.nn.Module, ABC):
    """The state dict holds only the trained weights. The pretrained models that give the inputs stay frozen."""

    learning_rate: ClassVar[float]
    weight_decay: ClassVar[float] = 0.0
    detects_damage: ClassVar[bool] = False

    @abstractmethod
    def read(self, pairs: Sequence[TranslationPair], advance: ProgressCallback = lambda share: None) -> list[Tensor]:
        """Return the input for each pair. Inputs do not depend on the trained weights, so they can be cached."""

    @abstractmethod
    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return [B] logits of quality."""

    def calibrate(self, inputs: Sequence[Tensor]) -> None:
        """Compute any statistics of the training inputs that the network needs, before the first step."""

    def intact_logits(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return [B] logits that a text is an undamaged translation. Needed only if `detects_damage` is set."""
        raise NotImplementedError

    def calibrate_damage(self, inputs: Sequence[Tensor]) -> None:
        """Set the penalty for damage from the inputs of real translations, after the last step."""

    def reward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return [B] rewards, from 0 to 1."""
        rewards: Tensor = self(inputs).sigmoid()
        return rewards

    @torch.no_grad()
    def estimate(self, inputs: Sequence[Tensor]) -> list[float]:
        self.eval()
        batches = (inputs[start : start + 128] for start in range(0, len(inputs), 128))
        return [reward for batch in batches for reward in self.reward(batch).tolist()]
