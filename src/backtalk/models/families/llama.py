"""Chat models with Llama's architecture. The instruction that all prompts begin with is computed only once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from backtalk.models.decoding import Cursor
from backtalk.models.families.chat import ChatPolicy
from backtalk.models.families.stacked import StackedPolicy
from backtalk.models.network.architectures import llama_stack
from backtalk.models.network.incremental import StackCursor
from backtalk.models.network.passes import Packing, decode
from backtalk.models.translator import Ids

_LONGEST_ROW = 1024


class LlamaPolicy(StackedPolicy, ChatPolicy):
    model_types = ("llama", "mistral", "qwen2", "qwen3")

    @classmethod
    def supports(cls, config: Any) -> bool:
        """Our forward pass has no sliding window, so a model's window must be at least as long as any row."""
        window = getattr(config, "sliding_window", None) or _LONGEST_ROW
        return config.model_type in cls.model_types and window >= _LONGEST_ROW

    def start(self, prompts: Sequence[Ids]) -> Cursor:
        stack = llama_stack(self.model.model, self.dtype)
        return StackCursor.for_decoder_only(stack, self.head(), self._packed(prompts))

    def _states(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        packing = self._packed([[*prompt, *output[:-1]] for prompt, output in zip(prompts, outputs, strict=True)])
        states = decode(self._with_recompute(llama_stack(self.model.model, self.dtype)), packing, None, self._dropout)
        nodes = packing.nodes[packing.mask & self.past_prompt(prompts, packing.mask.shape[1])]
        used, indices = torch.unique(nodes, return_inverse=True)
        return states[used], indices

    def _packed(self, rows: Sequence[Ids]) -> Packing:
        return Packing(rows, self.device, [None] * len(rows))
