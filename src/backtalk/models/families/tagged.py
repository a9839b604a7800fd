"""M2M100, NLLB and mBART, whose languages are selected by tags."""

import re
from typing import Any

from transformers import MBartTokenizer

from backtalk.models.families.language_tags import require_tag
from backtalk.models.families.seq2seq import StackedSeq2SeqPolicy
from backtalk.models.policy import LoadOptions, from_first_release

_TAG = re.compile(r"__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2}")


class TaggedPolicy(StackedSeq2SeqPolicy):
    """The target language's tag is fed to the decoder. The model does not choose it, so it is no part of an output."""

    model_types = ("m2m_100", "mbart")

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        tags = language_tags(tokenizer)
        target = select_languages(model, tokenizer, options, tags)
        super().__init__(model, tokenizer, options)
        # The tags are mutable state of the tokenizer, so their ids are read once and kept here.
        self.before_source, self.after_source = list(tokenizer.prefix_tokens), list(tokenizer.suffix_tokens)
        first_mbart = isinstance(tokenizer, MBartTokenizer)
        self.decoder_start = [tags[target]] if first_mbart else [tokenizer.eos_token_id, tags[target]]


def language_tags(tokenizer: Any) -> dict[str, int]:
    """Return the tokenizer's language tags with their ids."""
    vocabulary = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
    return {token: index for token, index in vocabulary.items() if _TAG.fullmatch(token)}


def select_languages(model: Any, tokenizer: Any, options: LoadOptions, tags: dict[str, int]) -> str:
    """Set the tokenizer's source and target language, and return the target's tag."""
    source, target = (
        require_tag(language, tags, first_release=from_first_release(model))
        for language in (options.source_language, options.target_language)
    )
    # `init_kwargs` is what a saved tokenizer is rebuilt from.
    for name, tag in (("src_lang", source), ("tgt_lang", target)):
        setattr(tokenizer, name, tag.strip("_"))
        tokenizer.init_kwargs[name] = tag.strip("_")
    return target
