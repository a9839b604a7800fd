"""Chat models built as Llama is. All prompts begin with the same instruction, which is read once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from backtalk.models.decoding import Cursor
from backtalk.models.families.chat import ChatPolicy
from backtalk.models.families.stacked import StackedPolicy
from backtalk.models.network.architectures import llama_stack
from backtalk.models.network.incremental import Stepper
from backtalk.models.network.passes import Packing, decode
from backtalk.models.translator import Ids

_LONGEST_ROW = 1024


class LlamaPolicy(StackedPolicy, ChatPolicy):
    @staticmethod
    def runs(config: Any) -> bool:
        """Our pass has no sliding window, so there must be none that a row could outgrow."""
        window = getattr(config, "sliding_window", None) or _LONGEST_ROW
        return config.model_type in ("llama", "mistral", "qwen2", "qwen3") and window >= _LONGEST_ROW

    def start(self, prompts: Sequence[Ids]) -> Cursor:
        return Stepper.continuing(llama_stack(self.model.model, self.dtype), self.head(), self._packed(prompts))

    def _states(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        packing = self._packed([[*prompt, *output[:-1]] for prompt, output in zip(prompts, outputs, strict=True)])
        states = decode(self._fitted(llama_stack(self.model.model, self.dtype)), packing, None, self._dropout)
        nodes = packing.nodes[packing.mask & self.past_prompt(prompts, packing.mask.shape[1])]
        used, places = torch.unique(nodes, return_inverse=True)
        return states[used], places

    def _packed(self, rows: Sequence[Ids]) -> Packing:
        return Packing(rows, self.device, [None] * len(rows))
