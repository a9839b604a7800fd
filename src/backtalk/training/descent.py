"""The optimiser's step, which training from a log and learning online share."""

from collections.abc import Mapping
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor

from backtalk.models.policy import Policy

_MAX_GRADIENT_NORM = 1.0


class Descent:
    """AdamW on the policy's `weights`, with a clipped gradient."""

    def __init__(self, policy: Policy, train_embeddings: bool):
        if not train_embeddings:
            policy.freeze_embeddings()
        self.weights: dict[str, Tensor] = {
            name: weight for name, weight in policy.model.named_parameters() if weight.requires_grad
        }
        self._accelerator = Accelerator(cpu=policy.device.type == "cpu", mixed_precision="no")
        optimizer = torch.optim.AdamW(self.weights.values(), betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        policy.model, self._optimizer = self._accelerator.prepare(policy.model, optimizer)

    def backward(self, loss: Tensor) -> None:
        self._accelerator.backward(loss)

    def step(self, loss: Tensor, rate: float) -> bool:
        """Follow the gradient. If it or the loss is not finite, leave the weights alone and return False."""
        norm = self._accelerator.clip_grad_norm_(self.weights.values(), _MAX_GRADIENT_NORM)
        if finite := bool(loss.isfinite() and norm.isfinite()):
            for group in self._optimizer.param_groups:
                group["lr"] = rate
            self._optimizer.step()
            torch.autograd.graph.increment_version(self.weights.values())
        self._optimizer.zero_grad()
        return finite

    def snapshot(self) -> dict[str, Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    @torch.no_grad()
    def load(self, weights: Mapping[str, Tensor]) -> None:
        for name, value in weights.items():
            self.weights[name].copy_(value)

    def state_dict(self) -> dict[str, Any]:
        """Return the optimiser's state, without the weights."""
        return dict(self._optimizer.state_dict())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)

    def close(self) -> None:
        self._optimizer.state.clear()
        self._accelerator.free_memory()
