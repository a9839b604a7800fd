"""Marian, the family of the OPUS-MT models."""

from typing import Any

import torch
from torch import Tensor

from backtalk.errors import InputError
from backtalk.models.families.language_tags import choose_tag, may_include
from backtalk.models.families.seq2seq import StackedSeq2SeqPolicy
from backtalk.models.network.head import Head
from backtalk.models.policy import LoadOptions, from_first_release


class MarianPolicy(StackedSeq2SeqPolicy):
    """Marian has no padding token. Its port to transformers added one, whose zero embedding starts the decoder.

    That token is never generated, and its embedding is never trained, because CTranslate2 assumes that it is zero.
    """

    model_types = ("marian",)

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        super().__init__(model, tokenizer, options)
        tags, first_release = tokenizer.supported_language_codes, from_first_release(model)
        # Of a model with several target languages, the tags tell more than the name.
        sides = [(tokenizer.source_lang, options.source_language), (tokenizer.target_lang, options.target_language)]
        sides = sides[:1] if len(tags) > 1 else sides
        # The first release checked two-letter names only, and its versions must still load.
        if not all(may_include(name, code) or (first_release and len(name) > 2) for name, code in sides):
            raise InputError(
                f"This model translates {tokenizer.source_lang} to {tokenizer.target_lang}, not "
                f"{options.source_language} to {options.target_language}. Choose one for the project's languages."
            )
        if tags:
            tag = (options.prompt or "").strip() or choose_tag(
                options.target_language, tags, first_release=first_release
            )
            if tag in tags:
                self.before_source = [tokenizer.convert_tokens_to_ids(tag)]
            elif len(tags) > 1:
                missing = f"{tag!r}, which is the `prompt`" if tag else f"for {options.target_language}"
                raise InputError(
                    f"This model has no tag {missing}. Choose another model, or set `prompt` "
                    f"in backtalk.toml to one of {', '.join(sorted(tags))}."
                )
        self._start = model.config.decoder_start_token_id
        model.get_decoder().embed_tokens.weight.register_hook(lambda gradient: self._fill_start(gradient, 0, 0.0))

    def head(self) -> Head:
        return Head(self.model.get_output_embeddings(), self._fill_start(self.model.final_logits_bias, 1, -torch.inf))

    def generation_settings(self) -> dict[str, Any]:
        return super().generation_settings() | {"bad_words_ids": [[self._start]]}

    def _fill_start(self, values: Tensor, dim: int, fill: float) -> Tensor:
        return values.index_fill(dim, torch.tensor([self._start], device=values.device), fill)
