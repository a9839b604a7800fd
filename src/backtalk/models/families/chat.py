"""Decoder-only models with a chat template."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import GradientCheckpointingLayer

from backtalk.errors import InputError
from backtalk.models.decoding import Cursor
from backtalk.models.padding import mask_of, pad
from backtalk.models.policy import LoadOptions, Policy
from backtalk.models.translator import Ids, PromptTemplate
from backtalk.text.languages import language_name

INSTRUCTION = "Translate this {source} text to {target}. Answer with the translation only.\n\n"
_PROBE = "\u2063probe"


class ChatPolicy(Policy):
    """The user's turn is an instruction and the sentence; the assistant's turn is the output."""

    learning_rate = 1e-4

    def __init__(self, model: Any, tokenizer: Any, task: LoadOptions):
        if not tokenizer.chat_template:
            raise InputError("This language model has no chat template. Choose its instruction-tuned version.")
        super().__init__(model, tokenizer, task)
        names = {"source": language_name(task.source_language), "target": language_name(task.target_language)}
        self._instruction = INSTRUCTION.format(**names) if task.prompt is None else task.prompt
        configured = model.generation_config.eos_token_id
        ends = [self._end_of_turn(), tokenizer.eos_token_id]
        ends += configured if isinstance(configured, list) else [configured]
        self.end_ids = [token for token in dict.fromkeys(ends) if token is not None]
        positions = getattr(model.config, "max_position_embeddings", None) or 2048
        room = positions - len(self.prompt("")) - self.max_source_tokens
        self.max_target_tokens = min(self.max_target_tokens, room)

    def prompt(self, sentence: str) -> list[int]:
        turn = {"role": "user", "content": self._instruction + self.vocabulary.defuse(sentence)}
        encoding = self.vocabulary.tokenizer.apply_chat_template(
            [turn], add_generation_prompt=True, enable_thinking=False, return_dict=True
        )
        return list(encoding["input_ids"])

    def prompt_template(self) -> PromptTemplate:
        turn = {"role": "user", "content": self._instruction + _PROBE}
        before, _, after = self.vocabulary.tokenizer.apply_chat_template(
            [turn], add_generation_prompt=True, enable_thinking=False, tokenize=False
        ).partition(_PROBE)
        return PromptTemplate(text_before=before, text_after=after)

    def start(self, prompts: Sequence[Ids]) -> Cursor:
        return _ChatCursor(self, prompts)

    def forced_logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        inputs = [[*prompt, *output[:-1]] for prompt, output in zip(prompts, outputs, strict=True)]
        mask = mask_of(inputs, self.device)
        dropping = self._dropping_attention(self._dropout) if self._dropout else nullcontext()
        with dropping, self._output_layer_on(mask & self.past_prompt(prompts, mask.shape[1])), self._recomputing():
            ids = pad(inputs, self.pad_id, self.device)
            logits: Tensor = self.model(input_ids=ids, attention_mask=mask, use_cache=False).logits
        return logits[0]

    def past_prompt(self, prompts: Sequence[Ids], width: int) -> Tensor:
        """Return [B, T] bool: the places from which a token of the output is chosen, and those after them."""
        starts = torch.tensor([len(prompt) - 1 for prompt in prompts], device=self.device)
        return torch.arange(width, device=self.device) >= starts[:, None]

    @contextmanager
    def _dropping_attention(self, rate: float) -> Iterator[None]:
        # A layer holds its rate as a number or, as GPT-2's do, in a module, and uses it in training mode only.
        layers = [layer for layer in self.model.get_decoder().modules() if type(layer).__name__.endswith("Attention")]
        layers += [layer.attn_dropout for layer in layers if hasattr(layer, "attn_dropout")]
        rates = [
            (layer, name, getattr(layer, name))
            for layer in layers
            for name in ("dropout", "attention_dropout", "p")
            if isinstance(getattr(layer, name, None), int | float)
        ]
        for layer in layers:
            layer.training = True
        for layer, name, _ in rates:
            setattr(layer, name, rate)
        try:
            yield
        finally:
            self.model.eval()
            for layer, name, usual in rates:
                setattr(layer, name, usual)

    def generation_settings(self) -> dict[str, Any]:
        return {}

    @contextmanager
    def _recomputing(self) -> Iterator[None]:
        """transformers would do this only in training mode. Dropout would be off again by the backward pass."""
        modules = list(self.model.modules()) if self.recompute else []
        dropping = any(module.training for module in modules)
        blocks = [module for module in modules if isinstance(module, GradientCheckpointingLayer) and not dropping]
        for block in blocks:
            vars(block)["forward"] = partial(checkpoint, block.forward, use_reentrant=False)
        try:
            yield
        finally:
            for block in blocks:
                del block.forward

    @contextmanager
    def _output_layer_on(self, positions: Tensor) -> Iterator[None]:
        """Run the output layer on the [B, T] bool `positions` only, so that logits come as [1, N, V].

        A hook leaves what a family does around that layer (rescaling, a bias, a cap) to the model itself.
        """
        layer = self.model.get_output_embeddings()
        with layer.register_forward_pre_hook(lambda _, inputs: (inputs[0][positions][None],)):
            yield

    def _end_of_turn(self) -> int | None:
        """Return the control token that the template puts after an answer. It need not be `eos_token`."""
        tokenizer = self.vocabulary.tokenizer
        turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _PROBE}]
        after = tokenizer.apply_chat_template(turns, tokenize=False).rpartition(_PROBE)[2]
        control = set(tokenizer.convert_tokens_to_ids(self.vocabulary.control_tokens))
        ids: list[int] = tokenizer(after, add_special_tokens=False)["input_ids"]
        return next((token for token in ids if token in control), None)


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
