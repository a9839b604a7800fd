"""Choosing adapters, gradient accumulation and recomputation so that training fits into memory."""

from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from backtalk.models.adapters import adaptable
from backtalk.models.policy import Policy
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
