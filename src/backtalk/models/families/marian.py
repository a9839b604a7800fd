"""Marian, the family of the OPUS-MT models."""

from typing import Any

import torch
from torch import Tensor

from backtalk.errors import InputError
from backtalk.models.families.seq2seq import Seq2SeqPolicy
from backtalk.models.network.head import Head
from backtalk.models.policy import LoadOptions
from backtalk.text.languages import base_language, find_tag


class MarianPolicy(Seq2SeqPolicy):
    """Marian has no padding token: its port added one, whose zero embedding starts the decoder.

    So that token is never written, and its embedding never trained: CTranslate2 takes it to be zero.
    """

    def __init__(self, model: Any, tokenizer: Any, task: LoadOptions):
        super().__init__(model, tokenizer, task)
        sides = ((tokenizer.source_lang, task.source_language), (tokenizer.target_lang, task.target_language))
        # Longer names are groups of languages, such as "ROMANCE" or "mul".
        if any(own and len(own) == 2 and base_language(own) != base_language(asked) for own, asked in sides):
            raise InputError(
                f"This model translates {tokenizer.source_lang} to {tokenizer.target_lang}, not "
                f"{task.source_language} to {task.target_language}. Choose one for the project's languages."
            )
        if tags := tokenizer.supported_language_codes:
            tag = task.prompt or find_tag(task.target_language, tags)
            if tag in tags:
                self.before_source = [tokenizer.convert_tokens_to_ids(tag)]
            elif len(tags) > 1:
                raise InputError(
                    f"This model has no tag for {task.target_language}. Choose another model, or set `prompt` "
                    f"in backtalk.toml to one of {', '.join(sorted(tags))}."
                )
        self._start = model.config.decoder_start_token_id
        model.get_decoder().embed_tokens.weight.register_hook(lambda gradient: self._blank(gradient, 0, 0.0))

    def head(self) -> Head:
        return Head(self.model.get_output_embeddings(), self._blank(self.model.final_logits_bias, 1, -torch.inf))

    def generation_settings(self) -> dict[str, Any]:
        return super().generation_settings() | {"bad_words_ids": [[self._start]]}

    def _blank(self, values: Tensor, dim: int, fill: float) -> Tensor:
        return values.index_fill(dim, torch.tensor([self._start], device=values.device), fill)
