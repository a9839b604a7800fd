"""How to train a model within the memory at hand."""

from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from backtalk.models.adapters import adaptable
from backtalk.models.policy import Policy
from backtalk.settings import LearnSettings

_RANK = 16
# Bytes for each weight: itself and its copies for multiplying; and if it trains, its gradient, Adam's two moments,
# the best checkpoint and the starting model.
_HELD, _TRAINED = 8, 22
# Bytes kept for the backward pass, for each value that goes into or out of a layer.
_ACTIVATION = 4
_LIBRARIES = 700_000_000
_FEWEST_TOKENS, _SMALL_PIECE, _RECOMPUTED_GAIN = 32, 256, 6
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@dataclass(frozen=True)
class MemoryPlan:
    """
    Attributes:
        lora_rank: 0 trains the weights themselves.
        piece_tokens: a batch of more tokens accumulates its gradient over pieces. The update is the same.
        recompute: only each block's input is kept for the backward pass.
    """

    lora_rank: int
    piece_tokens: int
    recompute: bool

    def smaller(self, tokens: int) -> "MemoryPlan | None":
        """Return what to try after a batch of so many tokens ran out of memory, if anything is left."""
        half = min(self.piece_tokens, tokens) // 2
        if self.recompute and half < _FEWEST_TOKENS:
            return None
        return MemoryPlan(self.lora_rank, max(half, _FEWEST_TOKENS), self.recompute or half < _SMALL_PIECE)


def memory_bytes() -> int:
    """All of the device's memory, not what is free, so that a resumed run chooses as the first did."""
    if torch.cuda.is_available():
        return torch.cuda.mem_get_info()[1]
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists())
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdecimal())])


def plan_memory(policy: Policy, settings: LearnSettings, shards: int = 1) -> MemoryPlan:
    """Train the weights themselves if that takes at most half of the memory, or all of `memory_gb`."""
    room = settings.memory_gb * 1e9 if settings.memory_gb else memory_bytes() / 2
    layers = [layer.weight for layer in adaptable(policy.model).values()]
    linear, total = sum(weight.numel() for weight in layers), sum(each.numel() for each in policy.model.parameters())
    held = _LIBRARIES + _HELD * (total - linear + linear / shards)
    trained = _TRAINED * (total if settings.train_embeddings else linear)
    rank = settings.lora_rank
    if rank is None or (shards > 1 and not rank):
        rank = _RANK if shards > 1 or (held + trained > room and not settings.train_embeddings) else 0
    left = room * (1 if settings.memory_gb else 1.5) - held - (0 if rank else trained)
    # A token passes through the encoder or the decoder, and two pieces may be held at once.
    per_token = _ACTIVATION * sum(sum(weight.shape) for weight in layers) * (3 if rank else 2)
    tokens = int(left / per_token / (0.5 if policy.model.config.is_encoder_decoder else 1))
    recompute = tokens < _SMALL_PIECE if settings.recompute is None else settings.recompute
    tokens = max(_SMALL_PIECE, tokens * _RECOMPUTED_GAIN if recompute else tokens)
    return MemoryPlan(rank, settings.piece_tokens or tokens, recompute)
