"""T5, mT5 and MADLAD-400. A prefix of the source names the languages."""

import json
import re
from collections.abc import Sequence
from typing import Any

from tokenizers.models import Unigram
from torch import nn

from backtalk.errors import InputError
from backtalk.models.families.language_tags import require_tag
from backtalk.models.families.seq2seq import StackedSeq2SeqPolicy
from backtalk.models.network.architectures import t5_stack
from backtalk.models.network.stack import Stack
from backtalk.models.policy import LoadOptions
from backtalk.models.tokenizer import Vocabulary
from backtalk.text.languages import base_language, language_name

# MADLAD-400 also has tags for regions, scripts and tasks, such as `<2CA>`, `<2Latn>` and `<2translate>`.
_TAG, _LANGUAGE_TAG = re.compile(r"<2\w+>"), re.compile(r"<2[a-z]{2,3}(?:_[A-Z]\w+)?>")


class T5Policy(StackedSeq2SeqPolicy):
    model_types = ("t5", "mt5")
    # T5's weights are some ten times as large as other families'.
    learning_rate = 5e-4

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        _correct_unknown_id(tokenizer)
        super().__init__(model, tokenizer, options)
        pieces = tokenizer.get_vocab()
        tags = list(filter(_TAG.fullmatch, pieces)) if "<2en>" in pieces else []
        if tags:
            self.use_vocabulary(Vocabulary(tokenizer, tags))
        tasks = getattr(model.config, "task_specific_params", None) or {}
        name = f"translation_{base_language(options.source_language)}_to_{base_language(options.target_language)}"
        known = [other.removeprefix("translation_") for other in tasks if other.startswith("translation_")]
        if options.prompt is not None:
            prefix = options.prompt
        elif name in tasks:
            prefix = tasks[name]["prefix"]
        elif tags:
            prefix = require_tag(options.target_language, filter(_LANGUAGE_TAG.fullmatch, tags)) + " "
        elif known:
            raise InputError(
                f"This model translates {', '.join(known).replace('_', ' ')}, not {options.source_language} to "
                f"{options.target_language}. Choose another model, or set its prefix as `prompt` in backtalk.toml."
            )
        else:
            prefix = f"translate {language_name(options.source_language)} to {language_name(options.target_language)}: "
        self.before_source = tokenizer(prefix.strip(), add_special_tokens=False)["input_ids"]
        # A saved version names the prefix that it was trained with.
        model.config.task_specific_params = {**tasks, name: {"prefix": prefix}}

    def freezable_layers(self) -> Sequence[nn.Module]:
        return list(self.model.decoder.block)

    def encoder(self) -> Stack:
        return t5_stack(self.model.encoder, self.dtype)

    def decoder(self) -> Stack:
        config = self.model.config
        scale = config.d_model**-0.5 if config.model_type == "t5" and config.scale_decoder_outputs else 1.0
        return t5_stack(self.model.decoder, self.dtype, scale)


def _correct_unknown_id(tokenizer: Any) -> None:
    """transformers gives an unknown character the id 2 in every T5 tokenizer. In MADLAD-400, that is the end token."""
    if tokenizer.is_fast and isinstance(tokenizer.backend_tokenizer.model, Unigram) and tokenizer.unk_token_id != 2:
        unigram = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
        pieces = list(map(tuple, unigram["vocab"]))
        tokenizer.backend_tokenizer.model = Unigram(pieces, tokenizer.unk_token_id, unigram["byte_fallback"])
