"""Encoder-decoders that have no family of their own, such as BART. They run on transformers' forward pass."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from backtalk.errors import InputError
from backtalk.models.decoding import Cursor, mask_of, pad
from backtalk.models.families.seq2seq import Seq2SeqPolicy
from backtalk.models.families.tagged import language_tags, select_languages
from backtalk.models.families.transformers_pass import TransformersPolicy
from backtalk.models.policy import LoadOptions
from backtalk.models.translator import Ids


class OtherSeq2SeqPolicy(TransformersPolicy, Seq2SeqPolicy):
    """The tokenizer decides which special tokens surround a source, and which begin a translation."""

    @classmethod
    def supports(cls, config: Any) -> bool:
        return bool(config.is_encoder_decoder)

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        start = model.generation_config.decoder_start_token_id
        start = getattr(model.config, "decoder_start_token_id", None) if start is None else start
        if start is None or tokenizer.eos_token_id is None:
            raise InputError(
                "This model names no token that starts or ends a translation. Set `decoder_start_token_id` in its "
                "config.json and `eos_token` in its tokenizer_config.json, or choose another model."
            )
        model.config.decoder_start_token_id = start
        if hasattr(tokenizer, "src_lang") and (tags := language_tags(tokenizer)):
            select_languages(model, tokenizer, options, tags)
        super().__init__(model, tokenizer, options)
        self.before_source, self.after_source = _special_tokens_around(tokenizer, "text")
        self.before_source += tokenizer((options.prompt or "").strip(), add_special_tokens=False)["input_ids"]
        self.decoder_start += _special_tokens_around(tokenizer, "text_target")[0]

    def start(self, prompts: Sequence[Ids]) -> Cursor:
        return _Seq2SeqCursor(self, prompts)

    def forced_logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        inputs = [[*self.decoder_start, *output[:-1]] for output in outputs]
        logits = self._forward(
            input_ids=pad(prompts, self.pad_id, self.device),
            attention_mask=mask_of(prompts, self.device),
            decoder_input_ids=pad(inputs, self.pad_id, self.device),
        )
        return self._at_outputs(logits, outputs)

    def forced_states(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        return self._at_outputs(super().forced_states(prompts, outputs).unflatten(0, (len(outputs), -1)), outputs)

    def _at_outputs(self, values: Tensor, outputs: Sequence[Ids]) -> Tensor:
        """Reduce [B, T, ...] values at the decoder's inputs to the [N, ...] from which the outputs are predicted."""
        return values[:, len(self.decoder_start) - 1 :][mask_of(outputs, self.device)]


def _special_tokens_around(tokenizer: Any, side: str) -> tuple[list[int], list[int]]:
    """Return the ids that the tokenizer puts before and after a text. `side` is `text` or `text_target`."""
    bare, full = (tokenizer(**{side: "a"}, add_special_tokens=special)["input_ids"] for special in (False, True))
    first = full.index(bare[0])
    return full[:first], full[first + len(bare) :]


class _Seq2SeqCursor:
    def __init__(self, policy: OtherSeq2SeqPolicy, prompts: Sequence[Ids]):
        self._model, self._mask = policy.model, mask_of(prompts, policy.device)
        ids = pad(prompts, policy.pad_id, policy.device)
        self._encoded = self._model.get_encoder()(input_ids=ids, attention_mask=self._mask).last_hidden_state
        self._cache: Any = None
        self._step(torch.tensor([policy.decoder_start] * len(prompts), device=policy.device))

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        if rows is not None:
            self._cache.reorder_cache(rows)
            self._encoded, self._mask = self._encoded[rows], self._mask[rows]
        self._step(tokens[:, None])

    def _step(self, tokens: Tensor) -> None:
        result = self._model(
            encoder_outputs=BaseModelOutput(last_hidden_state=self._encoded),
            attention_mask=self._mask,
            decoder_input_ids=tokens,
            cache=self._cache,
            use_cache=True,
        )
        self._cache = result.cache
        self.logits = result.logits[:, -1]
