"""Decoder-only models with a chat template."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from backtalk.models.decoding import Cursor, mask_of, pad
from backtalk.models.families.chat_template import render_template
from backtalk.models.families.transformers_pass import TransformersPolicy
from backtalk.models.policy import LoadOptions, from_first_release
from backtalk.models.translator import Ids, PromptTemplate

_WORDS = "Wir kommen."


class ChatPolicy(TransformersPolicy):
    """The user's turn is an instruction and the sentence; the assistant's turn is the output."""

    learning_rate = 1e-4

    @classmethod
    def supports(cls, config: Any) -> bool:
        return not config.is_encoder_decoder

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        self._template = render_template(tokenizer, options, first_release=from_first_release(model))
        super().__init__(model, tokenizer, options)
        if not from_first_release(model):
            self._encode_targets_as_in_template()
        configured = model.generation_config.eos_token_id
        ends = [self._end_of_turn(), tokenizer.eos_token_id]
        ends += configured if isinstance(configured, list) else [configured]
        self.end_ids = [token for token in dict.fromkeys(ends) if token is not None]
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 2048
        free_positions = positions - len(self.prompt("")) - self.max_source_tokens
        self.max_target_tokens = min(self.max_target_tokens, free_positions)

    def prompt(self, sentence: str) -> list[int]:
        return self._encode(
            self._template.before + self.vocabulary.escape_control_tokens(sentence) + self._template.after
        )

    def prompt_template(self) -> PromptTemplate:
        return PromptTemplate(text_before=self._template.before, text_after=self._template.after)

    def start(self, prompts: Sequence[Ids]) -> Cursor:
        return _ChatCursor(self, prompts)

    def forced_logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        inputs = [[*prompt, *output[:-1]] for prompt, output in zip(prompts, outputs, strict=True)]
        mask = mask_of(inputs, self.device)
        with self._output_layer_on(mask & self.past_prompt(prompts, mask.shape[1])):
            return self._forward(input_ids=pad(inputs, self.pad_id, self.device), attention_mask=mask)[0]

    def past_prompt(self, prompts: Sequence[Ids], width: int) -> Tensor:
        """Return a [B, T] bool mask that is True from each prompt's last token on, where the output is predicted."""
        starts = torch.tensor([len(prompt) - 1 for prompt in prompts], device=self.device)
        return torch.arange(width, device=self.device) >= starts[:, None]

    def generation_settings(self) -> dict[str, Any]:
        return {}

    @contextmanager
    def _output_layer_on(self, positions: Tensor) -> Iterator[None]:
        """Run the output layer on the [B, T] bool `positions` only, so that logits come as [1, N, V].

        With a hook, the model still applies whatever it does around that layer: rescaling, a bias or a cap.
        """
        layer = self.model.get_output_embeddings()
        with layer.register_forward_pre_hook(lambda _, inputs: (inputs[0][positions][None],)):
            yield

    def _end_of_turn(self) -> int | None:
        """Return the control token that the template puts after an answer. It need not be `eos_token`."""
        control = set(self.vocabulary.tokenizer.convert_tokens_to_ids(self.vocabulary.control_tokens))
        return next((token for token in self._encode(self._template.end) if token in control), None)

    def _encode_targets_as_in_template(self) -> None:
        """Make a translation's tokens those that it has in a whole conversation, after the prompt's tokens."""
        template, prompt = self._template, self.prompt(_WORDS)
        conversation = self._encode(template.before + _WORDS + template.after + template.gap + _WORDS)
        # A prompt that ends in a space has a token for that space, so the translation gets no second space.
        for gap in (None, template.gap, " ", ""):
            self.vocabulary.target_gap = gap
            if prompt + self.vocabulary.encode_translation(_WORDS) == conversation:
                return

    def _encode(self, text: str) -> list[int]:
        return self.vocabulary.encode_with_control_tokens(text)


class _ChatCursor:
    def __init__(self, policy: ChatPolicy, prompts: Sequence[Ids]):
        self._model = policy.model
        self._mask = mask_of(prompts, policy.device, left=True)
        self._cache: Any = None
        self._step(pad(prompts, policy.pad_id, policy.device, left=True))

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        if rows is not None:
            self._cache.reorder_cache(rows)
            self._mask = self._mask[rows]
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=True)
        self._step(tokens[:, None])

    def _step(self, tokens: Tensor) -> None:
        # Left padding must not move the positions.
        positions = (self._mask.cumsum(dim=1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        result = self._model(
            input_ids=tokens,
            attention_mask=self._mask,
            position_ids=positions,
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache = result.cache
        self.logits = result.logits[:, -1]
