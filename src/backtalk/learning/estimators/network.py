"""What the networks of estimators share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from backtalk.progress import Advance

Pair = tuple[str, str]
"""A source and a translation."""


class EstimatorNetwork(torch.nn.Module, ABC):
    """Its state holds the trained weights only. The pretrained models that it reads with stay as they are."""

    learning_rate: ClassVar[float]
    weight_decay: ClassVar[float] = 0.0
    checks_soundness: ClassVar[bool] = False

    @abstractmethod
    def read(self, pairs: Sequence[Pair], advance: Advance = lambda share: None) -> list[Tensor]:
        """Return the input for each pair. Nothing in it depends on the trained weights, so it can be kept."""

    @abstractmethod
    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return [B] logits of quality."""

    def calibrate(self, inputs: Sequence[Tensor]) -> None:
        """Take what is needed from the training inputs, before the first step."""

    def soundness(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return [B] logits that a text is a translation at all, if the network `checks_soundness`."""
        raise NotImplementedError

    def weigh_damage(self, inputs: Sequence[Tensor]) -> None:
        """Take what is needed from the inputs of real translations, after the last step."""

    def reward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return [B], from 0 to 1."""
        rewards: Tensor = self(inputs).sigmoid()
        return rewards

    @torch.no_grad()
    def estimate(self, inputs: Sequence[Tensor]) -> list[float]:
        self.eval()
        batches = (inputs[start : start + 128] for start in range(0, len(inputs), 128))
        return [reward for batch in batches for reward in self.reward(batch).tolist()]
