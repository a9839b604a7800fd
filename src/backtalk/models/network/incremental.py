"""Running a decoder one token at a time, with a cache of keys and values that is seldom copied."""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor

from backtalk.models.network.passes import EncoderOutput, KeysAndValues, Packing, decode
from backtalk.models.network.stack import Attention, Stack

_INITIAL_CAPACITY = 24


class StackCursor:
    """A `Cursor` for a `Stack`. Each row has a *slot* in the cache, and the unfinished rows fill the first slots.

    A row is copied only when it forks, or when it moves down into the slot of one that has finished.
    """

    logits: Tensor

    def __init__(self, stack: Stack, head: Callable[[Tensor], Tensor], padding: Tensor):
        """`padding` [B, 1, 1, S] is -inf where the prompts are padded, and 0 elsewhere."""
        self._stack, self._head, self._padding = stack, head, padding
        self._slots, self._length = list(range(len(padding))), 0
        self._cross_cache: dict[Attention, Tensor] = {}
        self._self_cache: dict[Attention, Tensor] = {}

    @classmethod
    def for_encoder_decoder(
        cls, stack: Stack, head: Callable[[Tensor], Tensor], encoded: EncoderOutput, start: Sequence[int]
    ) -> Self:
        """Start a decoder that attends to an encoder's states, and feed it the `start` tokens."""
        self = cls(stack, head, encoded.padding())
        self._cross_cache = {each: torch.stack(encoded.keys_and_values(each)) for each in stack.attentions(cross=True)}
        for token in start:
            states = self._step(torch.full_like(encoded.rows, token))
        self.logits = head(states)
        return self

    @classmethod
    def for_decoder_only(cls, stack: Stack, head: Callable[[Tensor], Tensor], prompts: Packing) -> Self:
        """Start a decoder that continues its prompts. In the cache they are padded on the left."""
        kept: KeysAndValues = {}
        states, mask = decode(stack, prompts, None, 0.0, kept), prompts.mask.flip(1)
        nodes = torch.zeros_like(prompts.nodes).masked_scatter(mask, prompts.nodes[prompts.mask])
        self = cls(stack, head, torch.where(mask, 0.0, -torch.inf)[:, None, None])
        self._length = mask.shape[1]
        for attention, key_value in kept.items():
            cache = torch.stack(list(key_value))[:, nodes].transpose(2, 3)
            self._self_cache[attention] = _enlarged(cache, 3, self._length + _INITIAL_CAPACITY)
        self.logits = head(states[nodes[:, -1]])
        return self

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        if rows is not None:
            self._move([self._slots[row] for row in rows.tolist()])
        slots = torch.tensor(self._slots, device=tokens.device)
        self.logits = self._head(self._step(torch.empty_like(tokens).index_copy_(0, slots, tokens))[slots])

    def _move(self, wanted: list[int]) -> None:
        """Give each new row a slot with the same content as the slot that `wanted` lists for it."""
        count = len(wanted)
        staying = {slot: row for row, slot in enumerate(wanted) if slot < count}
        free = (slot for slot in range(count) if slot not in staying)
        self._slots = [slot if staying.get(slot) == row else next(free) for row, slot in enumerate(wanted)]
        moves = [(old, new) for old, new in zip(wanted, self._slots, strict=True) if old != new]
        if not moves:
            return
        if count > len(self._padding):
            capacity = max(count, 2 * len(self._padding))
            self._padding = _enlarged(self._padding, 0, capacity)
            for caches in self._cross_cache, self._self_cache:
                for attention, cache in caches.items():
                    caches[attention] = _enlarged(cache, 1, capacity)
        old, new = torch.tensor(moves, device=self._padding.device).unbind(dim=1)
        self._padding[new] = self._padding[old]
        for cache in (
            *self._cross_cache.values(),
            *(cache[:, :, :, : self._length] for cache in self._self_cache.values()),
        ):
            cache.index_copy_(1, new, cache.index_select(1, old))

    def _step(self, tokens: Tensor) -> Tensor:
        count, at = len(tokens), self._length
        padding, positions = self._padding[:count], torch.full_like(tokens, at)
        lengths = padding.isfinite().sum(dim=(1, 2, 3))
        if self._cross_cache:
            self_bias = self._stack.bias(at, 1, at + 1) if self._stack.bias else None
        else:
            self_bias = torch.nn.functional.pad(padding, (0, at + 1 - padding.shape[3]))
            positions += lengths - padding.shape[3]
        # The row with the longest prompt may have finished, so the width is measured again.
        width = int(lengths.max())

        def attend(attention: Attention, query: Tensor, key_value: Sequence[Tensor]) -> Tensor:
            if attention.cross:
                key, value = self._cross_cache[attention][:, :count, :, :width]
                return attention.weigh(query[:, :, None], key, value, padding[..., :width])
            key, value = self._append(attention, *key_value)
            return attention.weigh(query[:, :, None], key, value, self_bias)

        states = self._stack.run(tokens, positions, attend)
        self._length += 1
        return states

    def _append(self, attention: Attention, key: Tensor, value: Tensor) -> Tensor:
        """Add the newest key and value, and return all as [2, B, H, T, d]."""
        (count, heads, size), at = key.shape, self._length
        if not at:
            self._self_cache[attention] = key.new_empty(2, count, heads, _INITIAL_CAPACITY, size)
        elif at == self._self_cache[attention].shape[3]:
            self._self_cache[attention] = _enlarged(self._self_cache[attention], 3, 2 * at, count)
        cache = self._self_cache[attention][:, :count, :, : at + 1]
        cache[0, :, :, at], cache[1, :, :, at] = key, value
        return cache


def _enlarged(values: Tensor, dim: int, size: int, rows: int | None = None) -> Tensor:
    """Return `values` enlarged to `size` along `dim`. Given `rows`, only that many of dimension 1 are copied."""
    larger = values.new_empty(*values.shape[:dim], size, *values.shape[dim + 1 :])
    larger.narrow(dim, 0, values.shape[dim])[:, :rows] = values[:, :rows]
    return larger
