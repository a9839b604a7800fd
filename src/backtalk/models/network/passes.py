"""Running an encoder or a decoder over whole sequences, packed into one list of tokens without padding."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backtalk.models.network.stack import Attention, Stack
from backtalk.models.padding import mask_of, pad


class Packing:
    """Each token of a batch is a *node*. Attention needs rows again, and gets them from `spread`.

    Args:
        contexts: rows of equal context that begin alike share the nodes of that beginning. None shares nothing.

    Attributes:
        tokens, positions: [N].
        nodes: [B, T], the node at each place, and 0 on padding.
        mask: [B, T], False on padding.
    """

    def __init__(self, rows: Sequence[Sequence[int]], device: torch.device, contexts: Sequence[Hashable] | None = None):
        width = max(map(len, rows))
        known: dict[tuple[Hashable, int], int] = {}
        tokens: list[int] = []
        places, nodes = [], []
        for number, row in enumerate(rows):
            own: list[int] = []
            start = (number if contexts is None else contexts[number],)
            for position, token in enumerate(row):
                own.append(known.setdefault((own[-1] if own else start, token), len(known)))
                if len(known) > len(tokens):
                    tokens.append(token)
                    places.append(number * width + position)
            nodes.append(own)
        self.tokens, self._places = torch.tensor(tokens, device=device), torch.tensor(places, device=device)
        self.positions = self._places % width
        self.nodes, self.mask = pad(nodes, 0, device), mask_of(rows, device)

    def spread(self, values: Tensor, rows: Tensor | None = None) -> Tensor:
        """Return [B, H, T, d] for the nodes' [N, H, d]; of the given `rows` only, which may repeat."""
        nodes = self.nodes if rows is None else self.nodes[rows]
        return values.index_select(0, nodes.flatten()).view(*nodes.shape, *values.shape[1:]).transpose(1, 2)

    def gather(self, values: Tensor) -> Tensor:
        """Return the nodes' [N, H, d] from [B, H, T, d]."""
        return values.transpose(1, 2).flatten(0, 1).index_select(0, self._places)

    def padding(self) -> Tensor:
        """Return [B, 1, 1, T] to add to attention scores."""
        return torch.where(self.mask, 0.0, -torch.inf)[:, None, None]


Kept = dict[Attention, Sequence[Tensor]]
"""The nodes' [N, H, d] keys and values, for a decoder that goes on from them."""


@dataclass(frozen=True)
class Memory:
    """The encoder's [N, D] states for the distinct prompts of a batch. `rows` [B] says which is each prompt's."""

    states: Tensor
    packing: Packing
    rows: Tensor

    def keys_and_values(self, attention: Attention) -> list[Tensor]:
        """Return two of [B, H, S, d]."""
        layers = attention.key, attention.value
        return [self.packing.spread(attention.heads(layer, self.states), self.rows) for layer in layers]

    def padding(self) -> Tensor:
        return self.packing.padding()[self.rows]


def encode(stack: Stack, prompts: Sequence[Sequence[int]], device: torch.device) -> Memory:
    """Samples and rival translations share their prompt, which is read once."""
    places: dict[tuple[int, ...], int] = {}
    rows = torch.tensor([places.setdefault(tuple(prompt), len(places)) for prompt in prompts], device=device)
    packing = Packing(list(places), device)
    return Memory(_run(stack, packing, packing.padding(), None, 0.0), packing, rows)


def decode(stack: Stack, packing: Packing, memory: Memory | None, dropout: float, kept: Kept | None = None) -> Tensor:
    """Return the [N, D] states of the nodes, each of which sees those before it."""
    width = packing.mask.shape[1]
    future = torch.full((width, width), -torch.inf, device=packing.mask.device).triu(1)
    return _run(stack, packing, future, memory, dropout, kept)


def _run(
    stack: Stack, packing: Packing, hidden: Tensor, memory: Memory | None, dropout: float, kept: Kept | None = None
) -> Tensor:
    width = packing.mask.shape[1]
    bias = hidden if stack.bias is None else hidden + stack.bias(0, width, width)
    memory_bias = memory.padding() if memory else None

    def read(attention: Attention, query: Tensor, own: Sequence[Tensor]) -> Tensor:
        if kept is not None:
            kept[attention] = own
        key, value = memory.keys_and_values(attention) if memory and attention.cross else map(packing.spread, own)
        scores = memory_bias if attention.cross else bias
        return packing.gather(attention.weigh(packing.spread(query), key, value, scores, dropout))

    return stack.run(packing.tokens, packing.positions, read)
