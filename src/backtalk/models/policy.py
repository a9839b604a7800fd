"""A model as a distribution over translations: it decodes, samples and scores."""

import copy
import math
import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from transformers import GenerationConfig
from transformers.pytorch_utils import Conv1D

from backtalk.models.decoding import Cursor, Output, mask_of, pad
from backtalk.models.generation import DecodingRequest, generate
from backtalk.models.network.linear import choose_dtype, speed_up
from backtalk.models.processes import SINGLE_PROCESS, Processes
from backtalk.models.tokenizer import Vocabulary
from backtalk.models.translator import Ids, PromptTemplate, TokenTranslator
from backtalk.models.word_bias import DecodingBias, WordBias
from backtalk.progress import ProgressCallback
from backtalk.settings import Precision

MAX_SOURCE_TOKENS = 160
MAX_TARGET_TOKENS = 500
_SCORED_AT_ONCE = 16


@dataclass(frozen=True)
class LoadOptions:
    """The languages and the precision that a model is loaded for. `prompt` replaces the family's instruction."""

    source_language: str
    target_language: str
    prompt: str | None = None
    precision: Precision = "auto"


def from_first_release(model: Any) -> bool:
    """Return whether the first release trained the model or an ancestor. Such a model keeps its tags and tokens."""
    return getattr(model.config, "backtalk_prompt_format", None) == 1


class Policy(TokenTranslator):
    """A Hugging Face model behind one interface. Sampling and scoring use the same distribution.

    The model stays in evaluation mode, so there is no dropout.
    """

    model_types: ClassVar[tuple[str, ...]] = ()
    """The values of `config.model_type` that the family supports."""
    learning_rate: ClassVar[float] = 5e-5
    """A rate for AdamW that suits the scale of the family's weights."""

    vocabulary: Vocabulary
    piece_tokens: int | None = None
    """How many tokens' activations fit into memory at once, if training has found a limit."""
    recompute = False
    """Whether to keep only each block's input for the backward pass, which then computes the rest again."""
    frozen_layers = 0
    """How many layers `freeze_layers` has frozen."""
    processes: Processes = SINGLE_PROCESS
    """The processes that share the decoding and the scoring during training."""
    _dropout = 0.0

    def __init__(self, model: Any, tokenizer: Any, options: LoadOptions):
        positions = getattr(getattr(model.config, "text_config", model.config), "max_position_embeddings", None) or 512
        source_tokens = min(MAX_SOURCE_TOKENS, positions // 3)
        super().__init__(Vocabulary(tokenizer), options.source_language, options.target_language, source_tokens)
        self.model, self.options = model.eval(), options
        self.dtype = choose_dtype(options.precision, model)
        speed_up(model, self.dtype)
        self.pad_id: int = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self.max_target_tokens = min(MAX_TARGET_TOKENS, positions - 2)

    @classmethod
    def supports(cls, config: Any) -> bool:
        """Return whether the family can run a model with this transformers configuration."""
        return config.model_type in cls.model_types

    @abstractmethod
    def prompt_template(self) -> PromptTemplate:
        """Return what surrounds a sentence in a prompt, so that the converted model can build the same prompts."""

    @abstractmethod
    def start(self, prompts: Sequence[Ids]) -> Cursor:
        """Run the model on the prompts, and return a cursor with the logits of each output's first token."""

    @abstractmethod
    def forced_logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        """Return the [N, V] logits for all N tokens of the outputs, by teacher forcing. Padding is left out."""

    def forced_states(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        """Return the [N, D] inputs of the output layer, from which it computes `forced_logits`."""
        inputs: list[Tensor] = []
        with self.model.get_output_embeddings().register_forward_hook(lambda _, given, __: inputs.append(given[0])):
            self.forced_logits(prompts, outputs)
        return inputs[-1].flatten(0, -2)

    @abstractmethod
    def generation_settings(self) -> dict[str, Any]:
        """Return what transformers' `generate` needs, besides end and padding tokens, to decode as this policy does."""

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    def score(
        self, prompts: Sequence[Ids], outputs: Sequence[Ids], *, temperature: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """Return [B, T] log-probabilities of the outputs' tokens, 0 on padding, and the [B, T] bool mask."""
        return self.pick(self.forced_logits(prompts, outputs), outputs, temperature)

    @torch.inference_mode()
    def token_log_probs(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> list[list[float]]:
        rows: list[list[float]] = []
        for first in range(0, len(prompts), _SCORED_AT_ONCE):
            rows += self.score(prompts[first : first + _SCORED_AT_ONCE], outputs[first : first + _SCORED_AT_ONCE])[
                0
            ].tolist()
        return [row[: len(output)] for row, output in zip(rows, outputs, strict=True)]

    def pick(self, logits: Tensor, outputs: Sequence[Ids], temperature: float = 1.0) -> tuple[Tensor, Tensor]:
        """Return the same as `score`, from the outputs' `forced_logits`."""
        mask = mask_of(outputs, self.device)
        if temperature != 1:
            logits = logits / temperature
        tokens = pad(outputs, self.pad_id, self.device)[mask]
        chosen = -torch.nn.functional.cross_entropy(logits, tokens, reduction="none")
        return chosen.new_zeros(mask.shape).masked_scatter(mask, chosen), mask

    @contextmanager
    def attention_dropout(self, rate: float) -> Iterator[None]:
        """While scoring, drop this share of the decoder's attention weights, and nothing else."""
        self._dropout = rate
        try:
            yield
        finally:
            self._dropout = 0.0

    def sample(
        self, prompts: Sequence[Ids], generator: torch.Generator, *, temperature: float = 1.0, copies: int = 1
    ) -> list[Output]:
        """Sample `copies` outputs for each prompt, listed prompt by prompt, from the whole distribution."""
        requests = map(DecodingRequest, prompts, self.default_limits(prompts), _seeds(generator, len(prompts), copies))
        return [output for outputs in self._generate(list(requests), temperature) for output in outputs]

    def decode_with_biases(
        self, prompts: Sequence[Ids], biases: Sequence[Sequence[DecodingBias]], generator: torch.Generator
    ) -> list[list[Output]]:
        """Decode an output under each bias of each prompt. All prompts must have equally many biases.

        The outputs' log-probabilities are the model's, without the bias.
        """
        seeds = _seeds(generator, len(prompts), len(biases[0]))
        return self._generate(list(map(DecodingRequest, prompts, self.default_limits(prompts), seeds, biases)))

    def best(self, prompts: Sequence[Ids], *, beam: int = 1) -> list[Output]:
        """Return each prompt's output by greedy search, or by beam search if `beam` is above 1."""
        requests = list(map(DecodingRequest, prompts, self.default_limits(prompts)))
        return [output for (output,) in self._generate(requests, beam=beam)]

    def search(
        self, prompts: Sequence[Ids], limits: Sequence[int], beam: int, advance: ProgressCallback
    ) -> list[list[int]]:
        requests = list(map(DecodingRequest, prompts, limits))
        return [output.ids for (output,) in self._generate(requests, beam=beam, advance=advance)]

    def search_many(self, prompt: Ids, count: int, banned: Sequence[Ids]) -> list[list[int]]:
        """Decode once greedily, and sample the other outputs with a fixed seed."""
        bans = [WordBias(tuple(map(tuple, banned)), -math.inf)]
        biases = [DecodingBias(bans, temperature) for temperature in (0.0, *[1.0] * (count - 1))]
        [outputs] = self.decode_with_biases([prompt], [biases], torch.Generator().manual_seed(0))
        ranked = sorted(outputs, key=lambda output: -sum(output.log_probs) / len(output.ids))
        return list(map(list, dict.fromkeys(tuple(output.ids) for output in ranked)))

    def freeze_embeddings(self) -> None:
        """Exclude the token embeddings, the position embeddings and the output layer from training."""
        embeddings = [module for module in self.model.modules() if isinstance(module, torch.nn.Embedding)]
        for module in (*embeddings, self.model.get_output_embeddings()):
            module.requires_grad_(False)

    def freezable_layers(self) -> Sequence[torch.nn.Module]:
        """Return the decoder's layers, the lowest first, if the family can end the backward pass between them."""
        return ()

    def freeze_layers(self, count: int) -> None:
        """Exclude the lowest `freezable_layers` from training, but never the last. No gradient passes through them."""
        layers = self.freezable_layers()[:-1][:count]
        for layer in layers:
            layer.requires_grad_(False)
        self.frozen_layers = len(layers)

    def frozen_copy(self) -> Self:
        """Return a copy that does not train. It shares the weights that are frozen already, which must not change."""
        layers = (layer for layer in self.model.modules() if isinstance(layer, torch.nn.Linear | Conv1D))
        shared = [
            *(weight for weight in self.model.parameters() if not weight.requires_grad),
            *(layer for layer in layers if not any(weight.requires_grad for weight in layer.parameters())),
        ]
        frozen = copy.copy(self)
        frozen.model = copy.deepcopy(self.model, {id(each): each for each in shared}).requires_grad_(False)
        return frozen

    def save(self, folder: Path) -> None:
        """Write a plain Hugging Face folder, whose `generate` decodes greedily as this policy does."""
        self.model.generation_config = GenerationConfig(
            eos_token_id=self.end_ids,
            pad_token_id=self.pad_id,
            max_new_tokens=self.max_target_tokens,
            **self.generation_settings(),
        )
        try:
            self.model.save_pretrained(folder)
            self.vocabulary.tokenizer.save_pretrained(folder)
        except Exception as error:
            # safetensors and tokenizers report a full disk with their own exception classes.
            if code := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(code[1]), os.strerror(int(code[1])), str(folder)) from error
            raise

    def _generate(
        self,
        requests: Sequence[DecodingRequest],
        temperature: float = 1.0,
        beam: int = 1,
        advance: ProgressCallback = lambda share: None,
    ) -> list[list[Output]]:
        # FSDP reuses the tensors into which it gathers weights, so they must not be inference tensors.
        with torch.no_grad() if self.processes.sharded else torch.inference_mode():
            return self.processes.map_items(
                lambda share: generate(self.start, share, self.end_ids, self.piece_tokens, temperature, beam, advance),
                requests,
            )


def _seeds(generator: torch.Generator, rows: int, count: int) -> list[list[int]]:
    return torch.randint(2**62, (rows, count), generator=generator).tolist()
