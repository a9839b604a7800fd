"""What encoder-decoder families share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from backtalk.models.families.stacked import StackedPolicy
from backtalk.models.network.architectures import bart_stack
from backtalk.models.network.incremental import StackCursor
from backtalk.models.network.passes import Packing, decode, encode
from backtalk.models.network.stack import Stack
from backtalk.models.policy import LoadOptions, Policy
from backtalk.models.translator import Ids, PromptTemplate

# Self-attention, cross attention and the feed-forward layer.
_BLOCKS_PER_LAYER = 3


class Seq2SeqPolicy(Policy):
    """A family sets the tokens that surround the source, and those that the decoder starts from.

    We build the decoder's inputs ourselves: given `labels`, mBART would start from an output's last token.
    """

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        super().__init__(model, tokenizer, options)
        self.end_ids = [tokenizer.eos_token_id]
        self.before_source: list[int] = []
        self.after_source: list[int] = [tokenizer.eos_token_id]
        self.decoder_start: list[int] = [model.config.decoder_start_token_id]

    def prompt(self, sentence: str) -> list[int]:
        return [*self.before_source, *self.vocabulary.encode_source(sentence), *self.after_source]

    def prompt_template(self) -> PromptTemplate:
        return PromptTemplate(self.before_source, self.after_source, self.decoder_start)

    def generation_settings(self) -> dict[str, Any]:
        start, *tag = self.decoder_start
        return {"decoder_start_token_id": start, "forced_bos_token_id": tag[0] if tag else None}


class StackedSeq2SeqPolicy(StackedPolicy, Seq2SeqPolicy):
    """An encoder-decoder on our forward pass. Its layers are arranged as in BART, unless the family says otherwise."""

    def encoder(self) -> Stack:
        return bart_stack(self.model.get_encoder(), self.dtype)

    def decoder(self) -> Stack:
        return bart_stack(self.model.get_decoder(), self.dtype)

    def freezable_layers(self) -> Sequence[nn.Module]:
        return list(self.model.get_decoder().layers)

    def start(self, prompts: Sequence[Ids]) -> StackCursor:
        encoded = encode(self.encoder(), prompts, self.device)
        return StackCursor.for_encoder_decoder(self.decoder(), self.head(), encoded, self.decoder_start)

    def _states(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        encoded = encode(self._with_recompute(self.encoder()), prompts, self.device)
        inputs = [[*self.decoder_start, *output[:-1]] for output in outputs]
        packing, given = Packing(inputs, self.device, encoded.rows.tolist()), len(self.decoder_start) - 1
        decoder = replace(self._with_recompute(self.decoder()), frozen=_BLOCKS_PER_LAYER * self.frozen_layers)
        states = decode(decoder, packing, encoded, self._dropout)
        return states, packing.nodes[:, given:][packing.mask[:, given:]]
