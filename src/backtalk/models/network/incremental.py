"""Running a decoder one token at a time, over keys and values that stay where they are."""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor

from backtalk.models.network.passes import Kept, Memory, Packing, decode
from backtalk.models.network.stack import Attention, Stack

_FIRST_ROOM = 24


class Stepper:
    """A `Cursor`. Each row has a *slot* in the cache, and the live rows fill the first slots.

    A row is copied only when it forks, or when it moves down into the slot of one that has finished.
    """

    logits: Tensor

    def __init__(self, stack: Stack, head: Callable[[Tensor], Tensor], padding: Tensor):
        """`padding` [B, 1, 1, S] is that of the prompts."""
        self._stack, self._head, self._padding = stack, head, padding
        self._slots, self._length = list(range(len(padding))), 0
        self._read: dict[Attention, Tensor] = {}
        self._written: dict[Attention, Tensor] = {}

    @classmethod
    def reading(cls, stack: Stack, head: Callable[[Tensor], Tensor], memory: Memory, start: Sequence[int]) -> Self:
        """Begin a decoder that attends to an encoder's states."""
        self = cls(stack, head, memory.padding())
        self._read = {each: torch.stack(memory.keys_and_values(each)) for each in stack.attentions(cross=True)}
        for token in start:
            states = self._step(torch.full_like(memory.rows, token))
        self.logits = head(states)
        return self

    @classmethod
    def continuing(cls, stack: Stack, head: Callable[[Tensor], Tensor], prompts: Packing) -> Self:
        """Begin a decoder that goes on from its prompts. In the cache they are padded on the left."""
        kept: Kept = {}
        states, mask = decode(stack, prompts, None, 0.0, kept), prompts.mask.flip(1)
        nodes = torch.zeros_like(prompts.nodes).masked_scatter(mask, prompts.nodes[prompts.mask])
        self = cls(stack, head, torch.where(mask, 0.0, -torch.inf)[:, None, None])
        self._length = mask.shape[1]
        for attention, own in kept.items():
            cache = torch.stack(list(own))[:, nodes].transpose(2, 3)
            self._written[attention] = _enlarged(cache, 3, self._length + _FIRST_ROOM)
        self.logits = head(states[nodes[:, -1]])
        return self

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        if rows is not None:
            self._move([self._slots[row] for row in rows.tolist()])
        slots = torch.tensor(self._slots, device=tokens.device)
        self.logits = self._head(self._step(torch.empty_like(tokens).index_copy_(0, slots, tokens))[slots])

    def _move(self, wanted: list[int]) -> None:
        """Give each new row a slot that holds what its `wanted` slot does."""
        count = len(wanted)
        staying = {slot: row for row, slot in enumerate(wanted) if slot < count}
        free = (slot for slot in range(count) if slot not in staying)
        self._slots = [slot if staying.get(slot) == row else next(free) for row, slot in enumerate(wanted)]
        moves = [(old, new) for old, new in zip(wanted, self._slots, strict=True) if old != new]
        if not moves:
            return
        if count > len(self._padding):
            room = max(count, 2 * len(self._padding))
            self._padding = _enlarged(self._padding, 0, room)
            for caches in self._read, self._written:
                for attention, cache in caches.items():
                    caches[attention] = _enlarged(cache, 1, room)
        old, new = torch.tensor(moves, device=self._padding.device).unbind(dim=1)
        self._padding[new] = self._padding[old]
        for cache in (*self._read.values(), *(cache[:, :, :, : self._length] for cache in self._written.values())):
            cache.index_copy_(1, new, cache.index_select(1, old))

    def _step(self, tokens: Tensor) -> Tensor:
        count, at = len(tokens), self._length
        padding, positions = self._padding[:count], torch.full_like(tokens, at)
        lengths = padding.isfinite().sum(dim=(1, 2, 3))
        if self._read:
            own_bias = self._stack.bias(at, 1, at + 1) if self._stack.bias else None
        else:
            own_bias = torch.nn.functional.pad(padding, (0, at + 1 - padding.shape[3]))
            positions += lengths - padding.shape[3]
        # Prompts are of like length, yet the longest may have finished.
        width = int(lengths.max())

        def read(attention: Attention, query: Tensor, own: Sequence[Tensor]) -> Tensor:
            if attention.cross:
                key, value = self._read[attention][:, :count, :, :width]
                return attention.weigh(query[:, :, None], key, value, padding[..., :width])
            key, value = self._write(attention, *own)
            return attention.weigh(query[:, :, None], key, value, own_bias)

        states = self._stack.run(tokens, positions, read)
        self._length += 1
        return states

    def _write(self, attention: Attention, key: Tensor, value: Tensor) -> Tensor:
        """Add the newest key and value, and return all as [2, B, H, T, d]."""
        (count, heads, size), at = key.shape, self._length
        if not at:
            self._written[attention] = key.new_empty(2, count, heads, _FIRST_ROOM, size)
        elif at == self._written[attention].shape[3]:
            self._written[attention] = _enlarged(self._written[attention], 3, 2 * at, count)
        cache = self._written[attention][:, :count, :, : at + 1]
        cache[0, :, :, at], cache[1, :, :, at] = key, value
        return cache


def _enlarged(values: Tensor, dim: int, size: int, rows: int | None = None) -> Tensor:
    """Return `values` with more room along `dim`. Given `rows`, only so many of dimension 1 are copied."""
    larger = values.new_empty(*values.shape[:dim], size, *values.shape[dim + 1 :])
    larger.narrow(dim, 0, values.shape[dim])[:, :rows] = values[:, :rows]
    return larger
