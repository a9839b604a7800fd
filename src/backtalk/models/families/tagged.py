"""M2M100, NLLB and mBART, whose languages are selected by tags."""

import re
from typing import Any

from transformers import MBartTokenizer

from backtalk.errors import InputError
from backtalk.models.families.seq2seq import StackedSeq2SeqPolicy
from backtalk.models.policy import LoadOptions
from backtalk.text.languages import find_tag

_TAG = re.compile(r"__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2}")


class TaggedPolicy(StackedSeq2SeqPolicy):
    """The target language's tag is fed to the decoder. The model does not choose it, so it is no part of an output."""

    model_types = ("m2m_100", "mbart")

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        vocabulary = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
        tags = {token: index for token, index in vocabulary.items() if _TAG.fullmatch(token)}
        source, target = (_tag(language, tags) for language in (options.source_language, options.target_language))
        # `init_kwargs` is what a saved tokenizer is rebuilt from.
        for name, tag in (("src_lang", source), ("tgt_lang", target)):
            setattr(tokenizer, name, tag.strip("_"))
            tokenizer.init_kwargs[name] = tag.strip("_")
        super().__init__(model, tokenizer, options)
        # The tags are mutable state of the tokenizer, so their ids are read once and kept here.
        self.before_source, self.after_source = list(tokenizer.prefix_tokens), list(tokenizer.suffix_tokens)
        first_mbart = isinstance(tokenizer, MBartTokenizer)
        self.decoder_start = [tags[target]] if first_mbart else [tokenizer.eos_token_id, tags[target]]


def _tag(language: str, tags: dict[str, int]) -> str:
    tag = find_tag(language, tags)
    if tag is None:
        raise InputError(
            f"This model has no tag for the language {language}. Choose another model, or use one of its "
            f"codes in backtalk.toml: {', '.join(sorted(tag.strip('_') for tag in tags))}."
        )
    return tag
