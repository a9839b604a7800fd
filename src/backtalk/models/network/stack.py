"""A transformer's encoder or decoder, as a list of blocks that each add to the tokens' states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

Layer = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Attention:
    """`cross` attention reads the encoder's states; any other reads its own stack's."""

    query: Layer
    key: Layer
    value: Layer
    out: Layer
    head_size: int
    scale: float
    cross: bool = False

    def heads(self, layer: Layer, x: Tensor) -> Tensor:
        """Return [N, H, d] in float32: scores are too large, in T5, to be rounded."""
        return layer(x).view(len(x), -1, self.head_size).float()

    def weigh(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, dropout: float = 0.0) -> Tensor:
        """Return [B, H, T, d], given [B, H, T, d] queries and [B, H, S, d] keys and values."""
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, bias, dropout, scale=self.scale)


class Reader(Protocol):
    """Decides what each token attends to."""

    def __call__(self, attention: Attention, x: Tensor) -> Tensor:
        """Return [N, H, d] for the [N, D] states."""


@dataclass(frozen=True)
class Stack:
    """
    Attributes:
        embed: gives [N, D] for [N] tokens at [N] positions.
        blocks: each is a normalisation, and attention or a feed-forward layer.
        norm_first: the normalisation is of a block's input, and not of the sum after it.
        bias: gives the [1, H, T, S] that T tokens from a first position add to their scores for S tokens.
    """

    embed: Callable[[Tensor, Tensor], Tensor]
    blocks: Sequence[tuple[Layer, Attention | Layer]]
    last: Layer
    dtype: torch.dtype
    norm_first: bool = True
    bias: Callable[[int, int, int], Tensor] | None = None

    def attentions(self, *, cross: bool) -> list[Attention]:
        return [block for _, block in self.blocks if isinstance(block, Attention) and block.cross == cross]

    def run(self, tokens: Tensor, positions: Tensor, read: Reader) -> Tensor:
        """Return the last [N, D] states, in `dtype`. The sums on the way are kept in float32."""
        x = self.embed(tokens, positions)
        for norm, block in self.blocks:
            given = (norm(x) if self.norm_first else x).to(self.dtype)
            if isinstance(block, Attention):
                x = x + block.out(read(block, given).flatten(1).to(self.dtype))
            else:
                x = x + block(given)
            x = x if self.norm_first else norm(x)
        return self.last(x).to(self.dtype)
