"""Running an encoder or a decoder over whole sequences, packed into one list of tokens without padding."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backtalk.models.decoding import mask_of, pad
from backtalk.models.network.stack import Attention, Stack


class Packing:
    """A batch as one list of tokens, called *nodes*, without padding. `spread` makes rows again for attention.

    Args:
        contexts: rows with the same context share the nodes of a common prefix. With None, no nodes are shared.

    Attributes:
        tokens, positions: [N].
        nodes: [B, T], the node at each position, and 0 on padding.
        mask: [B, T], False on padding.
    """

    def __init__(self, rows: Sequence[Sequence[int]], device: torch.device, contexts: Sequence[Hashable] | None = None):
        width = max(map(len, rows))
        known: dict[tuple[Hashable, int], int] = {}
        tokens: list[int] = []
        places, nodes = [], []
        for number, row in enumerate(rows):
            row_nodes: list[int] = []
            start = (number if contexts is None else contexts[number],)
            for position, token in enumerate(row):
                row_nodes.append(known.setdefault((row_nodes[-1] if row_nodes else start, token), len(known)))
                if len(known) > len(tokens):
                    tokens.append(token)
                    places.append(number * width + position)
            nodes.append(row_nodes)
        self.tokens, self._places = torch.tensor(tokens, device=device), torch.tensor(places, device=device)
        self.positions = self._places % width
        self.nodes, self.mask = pad(nodes, 0, device), mask_of(rows, device)

    def spread(self, values: Tensor, rows: Tensor | None = None) -> Tensor:
        """Return [B, H, T, d] for the nodes' [N, H, d]. Given `rows`, which may repeat, return only those."""
        nodes = self.nodes if rows is None else self.nodes[rows]
        return values.index_select(0, nodes.flatten()).view(*nodes.shape, *values.shape[1:]).transpose(1, 2)

    def gather(self, values: Tensor) -> Tensor:
        """Return the nodes' [N, H, d] from [B, H, T, d]."""
        return values.transpose(1, 2).flatten(0, 1).index_select(0, self._places)

    def padding(self) -> Tensor:
        """Return [B, 1, 1, T] to add to attention scores."""
        return torch.where(self.mask, 0.0, -torch.inf)[:, None, None]


KeysAndValues = dict[Attention, Sequence[Tensor]]
"""The nodes' [N, H, d] keys and values, for a decoder that continues from them."""


@dataclass(frozen=True)
class EncoderOutput:
    """The encoder's [N, D] states for the distinct prompts of a batch. `rows` [B] has each prompt's packed row."""

    states: Tensor
    packing: Packing
    rows: Tensor

    def keys_and_values(self, attention: Attention) -> list[Tensor]:
        """Return the keys and the values for cross attention, each [B, H, S, d]."""
        layers = attention.key, attention.value
        return [self.packing.spread(attention.heads(layer, self.states), self.rows) for layer in layers]

    def padding(self) -> Tensor:
        return self.packing.padding()[self.rows]


def encode(stack: Stack, prompts: Sequence[Sequence[int]], device: torch.device) -> EncoderOutput:
    """Run the encoder. A prompt that is repeated, as for several samples of a source, is encoded once."""
    places: dict[tuple[int, ...], int] = {}
    rows = torch.tensor([places.setdefault(tuple(prompt), len(places)) for prompt in prompts], device=device)
    packing = Packing(list(places), device)
    return EncoderOutput(_run(stack, packing, packing.padding(), None, 0.0), packing, rows)


def decode(
    stack: Stack, packing: Packing, encoded: EncoderOutput | None, dropout: float, kept: KeysAndValues | None = None
) -> Tensor:
    """Return the [N, D] states of the nodes, under causal attention. `kept` is filled with keys and values."""
    width = packing.mask.shape[1]
    future = torch.full((width, width), -torch.inf, device=packing.mask.device).triu(1)
    return _run(stack, packing, future, encoded, dropout, kept)


def _run(
    stack: Stack,
    packing: Packing,
    attention_mask: Tensor,
    encoded: EncoderOutput | None,
    dropout: float,
    kept: KeysAndValues | None = None,
) -> Tensor:
    width = packing.mask.shape[1]
    bias = attention_mask if stack.bias is None else attention_mask + stack.bias(0, width, width)
    cross_bias = encoded.padding() if encoded else None

    def attend(attention: Attention, query: Tensor, key_value: Sequence[Tensor]) -> Tensor:
        if kept is not None:
            kept[attention] = key_value
        if encoded and attention.cross:
            key, value = encoded.keys_and_values(attention)
        else:
            key, value = map(packing.spread, key_value)
        scores = cross_bias if attention.cross else bias
        return packing.gather(attention.weigh(packing.spread(query), key, value, scores, dropout))

    return stack.run(packing.tokens, packing.positions, attend)
