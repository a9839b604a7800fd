"""The optimiser's step, which training from a log and learning online share."""

import ctypes
import platform
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from backtalk.errors import InputError
from backtalk.learning.training.memory_plan import MemoryPlan, plan_memory
from backtalk.models.adapters import adapted
from backtalk.models.policy import Policy
from backtalk.models.team.leading import Team
from backtalk.settings import LearnSettings

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Left to itself, glibc raises the second threshold up to this, and the first to twice as much.
_LARGEST_BLOCK = 32 * 2**20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """A step frees all its gradients, and taking their pages from the system again costs a quarter of the next."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_BLOCK)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_BLOCK)
        libc.malloc_trim(0)


_MAX_GRADIENT_NORM = 1.0


class Optimizer:
    """AdamW on the policy's `weights`, with a clipped gradient. Until `close` the policy may have adapters."""

    def __init__(self, policy: Policy, settings: LearnSettings):
        self._policy, self._changes, team = policy, ExitStack(), Team.current
        self.use(plan_memory(policy, settings, team.size if team and team.sharded else 1))
        if self.fit.lora_rank and settings.train_embeddings:
            raise InputError("Adapters leave the embeddings alone. Turn `train_embeddings` off, or set lora_rank=0.")
        self._changes.enter_context(reusing_memory())
        if self.fit.lora_rank:
            self._changes.enter_context(adapted(policy, self.fit.lora_rank))
        elif not settings.train_embeddings:
            policy.freeze_embeddings()
        if team:
            self._changes.enter_context(team.running(policy))
        self.weights: dict[str, Tensor] = {
            name: weight for name, weight in policy.model.named_parameters() if weight.requires_grad
        }
        self._optimizer = torch.optim.AdamW(self.weights.values(), betas=(0.9, 0.98), weight_decay=0.0, fused=True)

    def use(self, fit: MemoryPlan) -> None:
        self.fit, self._policy.piece_tokens, self._policy.recompute = fit, fit.piece_tokens, fit.recompute

    def backward(self, loss: Tensor) -> None:
        loss.backward()
        if self._policy.team:
            self._policy.team.backward(self._policy)

    def step(self, loss: Tensor, rate: float) -> bool:
        """Follow the gradient. If it or the loss is not finite, leave the weights alone and return False."""
        norm = torch.nn.utils.get_total_norm([each.grad for each in self.weights.values() if each.grad is not None])
        if finite := bool(loss.isfinite() and norm.isfinite()):
            for group in self._optimizer.param_groups:
                group["lr"] = rate
            # The fused optimiser divides by this as it reads the gradient, which saves a pass over it.
            vars(self._optimizer)["grad_scale"] = (norm / _MAX_GRADIENT_NORM).clamp(min=1.0).float()
            self._optimizer.step()
            torch.autograd.graph.increment_version(self.weights.values())
        self.forget_gradient()
        return finite

    def forget_gradient(self) -> None:
        self._optimizer.zero_grad()

    def snapshot(self) -> dict[str, Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    @torch.no_grad()
    def load(self, weights: Mapping[str, Tensor]) -> None:
        if any(name not in self.weights or self.weights[name].shape != each.shape for name, each in weights.items()):
            raise InputError(
                "The saved run has another `lora_rank` than this machine's memory gives. Resume it on a machine like "
                "the first, or start afresh."
            )
        for name, value in weights.items():
            self.weights[name].copy_(value)

    def state_dict(self) -> dict[str, Any]:
        """Return the optimiser's state, without the weights."""
        return dict(self._optimizer.state_dict())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)

    def close(self) -> None:
        self._optimizer.state.clear()
        self._changes.close()
