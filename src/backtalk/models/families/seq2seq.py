"""What encoder-decoder families share."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from backtalk.models.batching import mask_of, pad
from backtalk.models.policy import Ids, Policy, Task


class Seq2SeqPolicy(Policy):
    """A family says what stands around the source, and what the decoder starts from.

    Decoder inputs are built here, not from `labels`: mBART would take an output's last token for its start.
    """

    def __init__(self, model: Any, tokenizer: Any, task: Task):
        super().__init__(model, tokenizer, task)
        self.end_ids = [tokenizer.eos_token_id]
        self.before_source: list[int] = []
        self.after_source: list[int] = [tokenizer.eos_token_id]
        self.decoder_start: list[int] = [model.config.decoder_start_token_id]

    def prompt(self, sentence: str) -> list[int]:
        return [*self.before_source, *self.vocabulary.encode_source(sentence), *self.after_source]

    def start(self, prompts: Sequence[Ids]) -> "_Cursor":
        return _Cursor(self, prompts)

    def forced_logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        inputs = [[*self.decoder_start, *output[:-1]] for output in outputs]
        chosen = mask_of(inputs, self.device)
        chosen[:, : len(self.decoder_start) - 1] = False
        # Samples and rival translations share their prompt, which is read once.
        places: dict[tuple[int, ...], int] = {}
        rows = [places.setdefault(tuple(prompt), len(places)) for prompt in prompts]
        encoded, mask = self.encode(list(places))
        with self.output_layer_on(chosen):
            result = self.model(
                encoder_outputs=BaseModelOutput(last_hidden_state=encoded[rows]),
                attention_mask=mask[rows],
                decoder_input_ids=pad(inputs, self.pad_id, self.device),
                use_cache=False,
            )
        return self.restrict(result.logits[0])

    def encode(self, prompts: Sequence[Ids]) -> tuple[Any, Tensor]:
        """Return the encoder's [B, S, D] states, and their [B, S] bool mask."""
        ids, mask = pad(prompts, self.pad_id, self.device), mask_of(prompts, self.device)
        return self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state, mask

    def restrict(self, logits: Tensor) -> Tensor:
        """Rule out tokens that are no part of the model's distribution."""
        return logits

    def generation_settings(self) -> dict[str, Any]:
        start, *tag = self.decoder_start
        return {"decoder_start_token_id": start, "forced_bos_token_id": tag[0] if tag else None}


class _Cursor:
    def __init__(self, policy: Seq2SeqPolicy, prompts: Sequence[Ids]):
        self._policy = policy
        self._encoded, self._mask = policy.encode(prompts)
        self._cache: Any = None
        self._step(torch.tensor([policy.decoder_start] * len(prompts), device=policy.device))

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        if rows is not None:
            self._cache.reorder_cache(rows)
            self._encoded, self._mask = self._encoded[rows], self._mask[rows]
        self._step(tokens[:, None])

    def _step(self, tokens: Tensor) -> None:
        result = self._policy.model(
            encoder_outputs=BaseModelOutput(last_hidden_state=self._encoded),
            attention_mask=self._mask,
            decoder_input_ids=tokens,
            cache=self._cache,
            use_cache=True,
        )
        self._cache = result.cache
        self.logits = self._policy.restrict(result.logits[:, -1])
