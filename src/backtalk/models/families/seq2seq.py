"""What encoder-decoder families share."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from backtalk.models.families.stacked import StackedPolicy
from backtalk.models.network.architectures import bart_stack
from backtalk.models.network.incremental import Stepper
from backtalk.models.network.passes import Packing, decode, encode
from backtalk.models.network.stack import Stack
from backtalk.models.policy import LoadOptions
from backtalk.models.translator import Ids, PromptTemplate


class Seq2SeqPolicy(StackedPolicy):
    """A family says what stands around the source, and what the decoder starts from.

    Decoder inputs are built here, not from `labels`: mBART would take an output's last token for its start.
    """

    def __init__(self, model: Any, tokenizer: Any, task: LoadOptions):
        super().__init__(model, tokenizer, task)
        self.end_ids = [tokenizer.eos_token_id]
        self.before_source: list[int] = []
        self.after_source: list[int] = [tokenizer.eos_token_id]
        self.decoder_start: list[int] = [model.config.decoder_start_token_id]

    def prompt(self, sentence: str) -> list[int]:
        return [*self.before_source, *self.vocabulary.encode_source(sentence), *self.after_source]

    def prompt_template(self) -> PromptTemplate:
        return PromptTemplate(self.before_source, self.after_source, self.decoder_start)

    def encoder(self) -> Stack:
        return bart_stack(self.model.get_encoder(), self.dtype)

    def decoder(self) -> Stack:
        return bart_stack(self.model.get_decoder(), self.dtype)

    def start(self, prompts: Sequence[Ids]) -> Stepper:
        memory = encode(self.encoder(), prompts, self.device)
        return Stepper.reading(self.decoder(), self.head(), memory, self.decoder_start)

    def generation_settings(self) -> dict[str, Any]:
        start, *tag = self.decoder_start
        return {"decoder_start_token_id": start, "forced_bos_token_id": tag[0] if tag else None}

    def _states(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        memory = encode(self._fitted(self.encoder()), prompts, self.device)
        inputs = [[*self.decoder_start, *output[:-1]] for output in outputs]
        packing, given = Packing(inputs, self.device, memory.rows.tolist()), len(self.decoder_start) - 1
        states = decode(self._fitted(self.decoder()), packing, memory, self._dropout)
        return states, packing.nodes[:, given:][packing.mask[:, given:]]
