"""The optimiser's step, and the plan that fits training into the available memory."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch
from torch import Tensor

from backtalk.errors import InputError
from backtalk.models.adapters import adaptable, adapted
from backtalk.models.heap import reusing_memory
from backtalk.models.policy import Policy
from backtalk.models.processes import SINGLE_PROCESS, Processes
from backtalk.settings import LearnSettings

_DEFAULT_RANK = 16
# Bytes per weight. Every weight needs itself and its copies for multiplying. A trained weight also needs its
# gradient, Adam's two moments, the best checkpoint and the starting model.
_BYTES_HELD, _BYTES_TRAINED = 8, 22
# Bytes kept for the backward pass, for each value that goes into or out of a layer.
_BYTES_PER_ACTIVATION = 4
_LIBRARY_BYTES = 700_000_000
_FEWEST_TOKENS, _SMALL_PIECE, _RECOMPUTED_GAIN = 32, 256, 6
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@dataclass(frozen=True)
class MemoryPlan:
    """The ways in which a run saves memory.

    Attributes:
        lora_rank: the rank of the adapters. With 0, the weights themselves are trained.
        piece_tokens: a batch of more tokens accumulates its gradient over pieces. The update is the same.
        recompute: only each block's input is kept for the backward pass.
    """

    lora_rank: int
    piece_tokens: int
    recompute: bool

    def smaller(self, tokens: int) -> "MemoryPlan | None":
        """Return the plan to try after a batch of `tokens` ran out of memory, or None if there is no smaller plan."""
        half = min(self.piece_tokens, tokens) // 2
        if self.recompute and half < _FEWEST_TOKENS:
            return None
        return MemoryPlan(self.lora_rank, max(half, _FEWEST_TOKENS), self.recompute or half < _SMALL_PIECE)


def memory_bytes() -> int:
    """Return the device's total memory. Free memory varies, and a resumed run must choose the same plan."""
    if torch.cuda.is_available():
        return torch.cuda.mem_get_info()[1]
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists())
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdecimal())])


def plan_memory(policy: Policy, settings: LearnSettings, shards: int = 1) -> MemoryPlan:
    """Choose adapters if training all weights would take more than half of the memory, or more than `memory_gb`.

    `shards` is the number of processes over which FSDP spreads the frozen weights. Sharding always uses adapters.
    """
    budget = settings.memory_gb * 1e9 if settings.memory_gb else memory_bytes() / 2
    layers = [layer.weight for layer in adaptable(policy.model).values()]
    linear, total = sum(weight.numel() for weight in layers), sum(each.numel() for each in policy.model.parameters())
    held = _LIBRARY_BYTES + _BYTES_HELD * (total - linear + linear / shards)
    trained = _BYTES_TRAINED * (total if settings.train_embeddings else linear)
    rank = settings.lora_rank
    if rank is None or (shards > 1 and not rank):
        rank = _DEFAULT_RANK if shards > 1 or (held + trained > budget and not settings.train_embeddings) else 0
    left = budget * (1 if settings.memory_gb else 1.5) - held - (0 if rank else trained)
    # A token passes through the encoder or the decoder, and two pieces may be held at once.
    per_token = _BYTES_PER_ACTIVATION * sum(sum(weight.shape) for weight in layers) * (3 if rank else 2)
    tokens = int(left / per_token / (0.5 if policy.model.config.is_encoder_decoder else 1))
    recompute = tokens < _SMALL_PIECE if settings.recompute is None else settings.recompute
    tokens = max(_SMALL_PIECE, tokens * _RECOMPUTED_GAIN if recompute else tokens)
    return MemoryPlan(rank, settings.piece_tokens or tokens, recompute)


_MAX_GRADIENT_NORM = 1.0


class Optimizer:
    """AdamW on the policy's `weights`, with a clipped gradient. Until `close` the policy may have adapters."""

    def __init__(self, policy: Policy, settings: LearnSettings, processes: Processes = SINGLE_PROCESS):
        self._policy, self._changes = policy, ExitStack()
        self.set_memory_plan(
            processes.broadcast(plan_memory(policy, settings, processes.count if processes.sharded else 1))
        )
        rank = self.memory_plan.lora_rank
        if rank and settings.train_embeddings:
            raise InputError("Adapters leave the embeddings alone. Turn `train_embeddings` off, or set lora_rank=0.")
        self._changes.enter_context(reusing_memory())
        if rank:
            self._changes.enter_context(adapted(policy, rank, merge=processes.is_first))
        else:
            policy.freeze_layers(settings.frozen_layers or 0)
            if not settings.train_embeddings:
                policy.freeze_embeddings()
        self._loss_module: torch.nn.Module | None = None
        if processes.count > 1:
            # Importing FSDP takes a while.
            from backtalk.learning.training.data_parallel import data_parallel

            self._loss_module = self._changes.enter_context(data_parallel(policy, processes))
        self.weights: dict[str, Tensor] = {
            name: weight for name, weight in policy.model.named_parameters() if weight.requires_grad
        }
        self._optimizer = torch.optim.AdamW(self.weights.values(), betas=(0.9, 0.98), weight_decay=0.0, fused=True)

    def set_memory_plan(self, plan: MemoryPlan) -> None:
        self.memory_plan, self._policy.piece_tokens, self._policy.recompute = plan, plan.piece_tokens, plan.recompute

    def forward(self, compute_loss: Callable[[], Tensor]) -> Tensor:
        """Return `compute_loss()`. With several processes it runs under DDP, which then averages the gradients."""
        return compute_loss() if self._loss_module is None else self._loss_module(compute_loss)

    def backward(self, loss: Tensor) -> None:
        loss.backward()

    def step(self, loss: Tensor, rate: float) -> bool:
        """Update the weights. If the gradient or the loss is not finite, leave them as they are and return False."""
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
                "The saved run has another `lora_rank` than this machine's memory gives. Resume it on a machine with "
                "as much memory as the one that started it, or start afresh."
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
        self._loss_module = None
        self._changes.close()
