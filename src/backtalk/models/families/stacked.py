"""What the families share that run on our forward pass, in `models.network`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from backtalk.models.decoding import mask_of, pad
from backtalk.models.network.head import Head
from backtalk.models.network.stack import Stack
from backtalk.models.policy import Policy
from backtalk.models.translator import Ids


class StackedPolicy(Policy):
    @abstractmethod
    def _states(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """Return the decoder's [N, D] states, and for each output token the index of the state that predicts it."""

    def head(self) -> Head:
        return Head(self.model.get_output_embeddings(), getattr(self.model, "final_logits_bias", None))

    def forced_logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        return self.head()(self.forced_states(prompts, outputs))

    def forced_states(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        states, nodes = self._states(prompts, outputs)
        return states[nodes]

    def score(
        self, prompts: Sequence[Ids], outputs: Sequence[Ids], *, temperature: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        if not (head := self.head()).frozen:
            return super().score(prompts, outputs, temperature=temperature)
        mask = mask_of(outputs, self.device)
        chosen = head.log_probs(*self._states(prompts, outputs), pad(outputs, 0, self.device)[mask], temperature)
        return chosen.new_zeros(mask.shape).masked_scatter(mask, chosen), mask

    def _with_recompute(self, stack: Stack) -> Stack:
        return replace(stack, recompute=self.recompute)
