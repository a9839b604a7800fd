"""The recurrent translator that `pretrain` makes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForSeq2SeqLM

from backtalk.errors import InputError
from backtalk.models.decoding import Cursor, mask_of, pad
from backtalk.models.launch import shards_weights
from backtalk.models.policy import LoadOptions, Policy
from backtalk.models.recurrent.modeling_recurrent import RecurrentConfig, RecurrentTranslator, State
from backtalk.models.tokenizer import Tokens, Vocabulary
from backtalk.models.translator import Ids, PromptTemplate
from backtalk.text.languages import base_language

SPACE = "▁"
_OPENING = (SPACE, *"-/([„‚«¿¡")

# Backtalk runs the network's code from this package. The copy saved with a model is for users without Backtalk.
AutoConfig.register(RecurrentConfig.model_type, RecurrentConfig)
AutoModelForSeq2SeqLM.register(RecurrentConfig, RecurrentTranslator)
RecurrentConfig.register_for_auto_class()  # type: ignore[no-untyped-call]
RecurrentTranslator.register_for_auto_class("AutoModelForSeq2SeqLM")  # type: ignore[no-untyped-call]


def pieces_of(backend: Any, text: str) -> list[str]:
    """Return the words and punctuation marks that a word vocabulary looks up, each with the space before it."""
    return [piece for piece, _ in backend.pre_tokenizer.pre_tokenize_str(backend.normalizer.normalize_str(text))]


class _WordVocabulary(Vocabulary):
    """A vocabulary of whole words. The model is trained to generate `<unk>`, which is replaced after decoding."""

    def encode_target(self, text: str) -> Tokens:
        tokens = super().encode_target(text)
        return replace(tokens, learnable=[True] * len(tokens.ids))

    def _check_survival(self, character: str, target: bool) -> bool:
        return True


class RecurrentPolicy(Policy):
    model_types = (RecurrentConfig.model_type,)
    learning_rate = 1e-3

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        languages, asked = model.config.languages, [options.source_language, options.target_language]
        if list(map(base_language, languages)) != list(map(base_language, asked)):
            raise InputError(
                f"This model translates {' to '.join(languages)}, not {' to '.join(asked)}. Choose another."
            )
        if shards_weights():
            raise InputError("A recurrent model cannot be sharded. Launch it without --use_fsdp.")
        # A step multiplies too few rows to gain from bfloat16.
        super().__init__(model, tokenizer, replace(options, precision="float32"))
        if model.config.lexicon is not None:
            self.use_vocabulary(_WordVocabulary(tokenizer))
        self.end_ids, self.decoder_start = [tokenizer.eos_token_id], [model.config.decoder_start_token_id]

    def prompt(self, sentence: str) -> list[int]:
        return [*self.vocabulary.encode_source(sentence), *self.end_ids]

    def prompt_template(self) -> PromptTemplate:
        return PromptTemplate((), self.end_ids, self.decoder_start)

    def start(self, prompts: Sequence[Ids]) -> Cursor:
        return _RecurrentCursor(
            self.model, self._begin(prompts), pad([self.decoder_start] * len(prompts), 0, self.device)[:, 0]
        )

    def forced_logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        logits: Tensor = self.model.lm_head(self._teacher_forced(prompts, outputs)[0][mask_of(outputs, self.device)])
        return logits

    @torch.no_grad()
    def attention(self, prompt: Ids, output: Ids) -> Tensor:
        """Return the [T, S] attention weights of the output's tokens over the prompt's tokens."""
        return self._teacher_forced([prompt], [output])[1][0]

    def text_of(self, sentence: str, output: Ids) -> str:
        """Each `<unk>` becomes the source word that it attends to most, or that word's entry in the lexicon."""
        lexicon, tokenizer = self.model.config.lexicon, self.vocabulary.tokenizer
        if lexicon is None or self.vocabulary.unknown_id not in output:
            return super().text_of(sentence, output)
        pieces = pieces_of(tokenizer.backend_tokenizer, self.vocabulary.escape_control_tokens(sentence))
        words = [lexicon.get(word, word) for word in (piece.lstrip(SPACE) for piece in pieces)]
        # Source words outside the vocabulary are preferred, since `<unk>` is unlikely to stand for a known word.
        unknown = [self.vocabulary.unknown_id in self.vocabulary.encode_source(word) for word in words]
        attention = self.attention(self.prompt(sentence), output)[:, : len(words)]
        attended = (attention + attention.new_tensor(unknown)).argmax(dim=1).tolist()
        text = ""
        for token, piece, position in zip(output, tokenizer.convert_ids_to_tokens(list(output)), attended, strict=True):
            if token == self.vocabulary.unknown_id:
                text += SPACE * (not text.endswith(_OPENING)) + words[position]
            elif token not in self.vocabulary.control_ids:
                text += piece
        return " ".join(text.replace(SPACE, " ").split())

    def generation_settings(self) -> dict[str, Any]:
        return {"decoder_start_token_id": self.decoder_start[0], "use_cache": False}

    def _begin(self, prompts: Sequence[Ids]) -> State:
        mask = mask_of(prompts, self.device)
        memory = self.model.encoder(pad(prompts, self.pad_id, self.device), mask).last_hidden_state
        state: State = self.model.begin(memory, mask)
        return state

    def _teacher_forced(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        inputs = pad([[*self.decoder_start, *output[:-1]] for output in outputs], self.pad_id, self.device)
        result: tuple[Tensor, Tensor] = self.model.follow(self._begin(prompts), inputs, self._dropout)
        return result


class _RecurrentCursor:
    def __init__(self, model: RecurrentTranslator, state: State, first: Tensor):
        self._model, self._state = model, state
        self.advance(first, None)

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        state = self._state if rows is None else self._state.take(rows)
        self._state = self._model.step(state, self._model.encoder.embed(tokens))
        self.logits = self._model.lm_head(self._state.output)
