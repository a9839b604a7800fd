"""A transformer's encoder or decoder, as a list of blocks that each add to the tokens' states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """Return [N, D] for x [N, D]."""
    if not x.is_cpu:
        return torch.nn.functional.rms_norm(x, weight.shape, weight, eps)
    if not torch.is_grad_enabled():
        return (x * _scale(x, eps)).mul_(weight)
    y: Tensor = _RmsNorm.apply(x, weight, eps)  # type: ignore[no-untyped-call]
    return y


def _scale(x: Tensor, eps: float) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    return torch.addcmul(x.new_tensor(eps), length, length, value=1 / x.shape[1]).rsqrt_()


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        scale = _scale(x, eps)
        ctx.save_for_backward(x, weight, scale)
        return (x * scale).mul_(weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        # Layer normalisation's fused gradient at a mean of 0, less the term that comes from subtracting the mean.
        x, weight, scale = ctx.saved_tensors
        to_x, to_weight, _ = torch.ops.aten.native_layer_norm_backward(
            gradient, x, weight.shape, torch.zeros_like(scale), scale, weight, None, [True, True, False]
        )
        return to_x.add_(scale * (gradient @ weight)[:, None] / len(weight)), to_weight, None


Layer = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Attention:
    """An attention block's layers. With `cross` it attends to the encoder's states, and else it is self-attention."""

    query: Layer
    key: Layer
    value: Layer
    out: Layer
    head_size: int
    scale: float
    cross: bool = False

    def heads(self, layer: Layer, x: Tensor) -> Tensor:
        """Return [N, H, d] in float32: T5's attention scores are too large for bfloat16."""
        return layer(x).view(len(x), -1, self.head_size).float()

    def weigh(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, dropout: float = 0.0) -> Tensor:
        """Return [B, H, T, d], given [B, H, T, d] queries and [B, H, S, d] keys and values, which may have fewer H."""
        grouped = key.shape[1] != query.shape[1]
        if query.shape[2] == 1 and query.is_cpu and not (grouped or dropout):
            # For a step of decoding, this is faster than the fused kernel.
            scores = query @ key.mT * self.scale
            return (scores if bias is None else scores + bias).softmax(dim=3) @ value
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, bias, dropout, scale=self.scale, enable_gqa=grouped
        )


class AttendFunction(Protocol):
    """Computes attention, over a whole packed batch or over a cache."""

    def __call__(self, attention: Attention, query: Tensor, key_value: Sequence[Tensor]) -> Tensor:
        """Return [N, H, d]. `key_value` has the tokens' keys and values, and is empty for cross attention."""


@dataclass(frozen=True)
class Stack:
    """An encoder or a decoder.

    Attributes:
        embed: gives [N, D] for [N] tokens at [N] positions.
        blocks: each is a normalisation, and attention or a feed-forward layer.
        norm_first: normalise a block's input (pre-norm), and not the residual sum after it.
        bias: given a first position, T and S, returns the [1, H, T, S] position bias for the attention scores.
        rotary: gives the [N, 1, d] cosines and sines by which queries and keys at [N] positions are rotated.
        recompute: only each block's input is kept for the backward pass.
        frozen: the backward pass ends before this many of the first blocks.
    """

    embed: Callable[[Tensor, Tensor], Tensor]
    blocks: Sequence[tuple[Layer, Attention | Layer]]
    last: Layer
    dtype: torch.dtype
    norm_first: bool = True
    bias: Callable[[int, int, int], Tensor] | None = None
    rotary: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None
    recompute: bool = False
    frozen: int = 0

    def attentions(self, *, cross: bool) -> list[Attention]:
        return [block for _, block in self.blocks if isinstance(block, Attention) and block.cross == cross]

    def run(self, tokens: Tensor, positions: Tensor, attend: AttendFunction) -> Tensor:
        """Return the last [N, D] states, in `dtype`. The residual sums are kept in float32."""
        angles = self.rotary(positions) if self.rotary else None

        def attention_block(attention: Attention, x: Tensor) -> Tensor:
            layers = [attention.query] if attention.cross else [attention.query, attention.key, attention.value]
            query, *key_value = (attention.heads(layer, x) for layer in layers)
            if angles:
                query, key_value[0] = _rotate(query, *angles), _rotate(key_value[0], *angles)
            return attention.out(attend(attention, query, key_value).flatten(1).to(self.dtype))

        def add(norm: Layer, block: Attention | Layer, x: Tensor) -> Tensor:
            given = (norm(x) if self.norm_first else x).to(self.dtype)
            x = x + (attention_block(block, given) if isinstance(block, Attention) else block(given))
            return x if self.norm_first else norm(x)

        x, recompute = self.embed(tokens, positions), self.recompute and torch.is_grad_enabled()
        with torch.no_grad():
            for norm, block in self.blocks[: self.frozen]:
                x = add(norm, block, x)
        for norm, block in self.blocks[self.frozen :]:
            x = checkpoint(add, norm, block, x, use_reentrant=False) if recompute else add(norm, block, x)
        return self.last(x).to(self.dtype)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Apply rotary position embeddings. The first half of `sin` is already negated."""
    return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, dims=-1), sin)
