"""What the families share that run on transformers' forward pass."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import GradientCheckpointingLayer

from backtalk.models.policy import Policy


class TransformersPolicy(Policy):
    """transformers drops attention and recomputes blocks only in training mode. This class does both without it."""

    def _forward(self, **inputs: Any) -> Tensor:
        """Return the model's logits, under the policy's attention dropout and recomputation."""
        with self._dropping_attention(self._dropout) if self._dropout else nullcontext(), self._recomputing():
            logits: Tensor = self.model(**inputs, use_cache=False).logits
        return logits

    @contextmanager
    def _dropping_attention(self, rate: float) -> Iterator[None]:
        # A layer holds its rate as a number or, as in GPT-2, in a module. It uses the rate in training mode only.
        layers = [layer for layer in self.model.get_decoder().modules() if type(layer).__name__.endswith("Attention")]
        layers += [layer.attn_dropout for layer in layers if hasattr(layer, "attn_dropout")]
        original_rates = [
            (layer, name, getattr(layer, name))
            for layer in layers
            for name in ("dropout", "attention_dropout", "p")
            if isinstance(getattr(layer, name, None), int | float)
        ]
        for layer in layers:
            layer.training = True
        for layer, name, _ in original_rates:
            setattr(layer, name, rate)
        try:
            yield
        finally:
            self.model.eval()
            for layer, name, original in original_rates:
                setattr(layer, name, original)

    @contextmanager
    def _recomputing(self) -> Iterator[None]:
        """Blocks are not recomputed under dropout, which would be off again by the backward pass."""
        modules = list(self.model.modules()) if self.recompute else []
        dropping = any(module.training for module in modules)
        blocks = [module for module in modules if isinstance(module, GradientCheckpointingLayer) and not dropping]
        for block in blocks:
            vars(block)["forward"] = partial(checkpoint, block.forward, use_reentrant=False)
        try:
            yield
        finally:
            for block in blocks:
                del block.forward
