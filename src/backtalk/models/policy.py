"""A model as a distribution over translations: it decodes, samples and scores."""

import copy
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

from backtalk.models.decoding import Cursor, Output
from backtalk.models.generation import Job, write
from backtalk.models.network.linear import Linear, choose_dtype, speed_up
from backtalk.models.padding import mask_of, pad
from backtalk.models.team.leading import Team
from backtalk.models.translator import Ids, PromptTemplate, Searcher
from backtalk.models.vocabulary import Vocabulary
from backtalk.models.word_bias import DecodingBias
from backtalk.progress import Advance
from backtalk.settings import Precision

MAX_SOURCE_TOKENS = 160
MAX_TARGET_TOKENS = 500


@dataclass(frozen=True)
class LoadOptions:
    """What a model is loaded for. `prompt` replaces the family's own instruction."""

    source_language: str
    target_language: str
    prompt: str | None = None
    precision: Precision = "auto"


class Policy(Searcher):
    """A Hugging Face model behind one interface. Sampling and scoring use the same distribution.

    The model stays in evaluation mode, so there is no dropout.
    """

    learning_rate: ClassVar[float] = 5e-5
    """A rate for AdamW that suits the scale of the family's weights."""

    vocabulary: Vocabulary
    piece_tokens: int | None = None
    """How many tokens' activations fit into memory at once, if training has found a limit."""
    recompute = False
    """Only each block's input is kept for the backward pass, which computes the rest again."""
    team: Team | None = None
    """The processes that share its work while it trains."""
    _dropout = 0.0

    def __init__(self, model: Any, tokenizer: Any, task: LoadOptions):
        positions = getattr(model.config, "max_position_embeddings", None) or 512
        source_tokens = min(MAX_SOURCE_TOKENS, positions // 3)
        super().__init__(Vocabulary(tokenizer), task.source_language, task.target_language, source_tokens)
        self.model = model.eval()
        self.dtype = choose_dtype(task.precision, model)
        speed_up(model, self.dtype)
        self.pad_id: int = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self.max_target_tokens = min(MAX_TARGET_TOKENS, positions - 2)

    @abstractmethod
    def prompt_template(self) -> PromptTemplate:
        """Return what stands around a sentence, for another decoder to use."""

    @abstractmethod
    def start(self, prompts: Sequence[Ids]) -> Cursor:
        """Read the prompts, ready for the first token of each output."""

    @abstractmethod
    def forced_logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        """Return [N, V]: the logits from which each token of each output is chosen, without padding."""

    @abstractmethod
    def generation_settings(self) -> dict[str, Any]:
        """Return what `generate` needs, beyond end and padding tokens, to decode as this policy does."""

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    def score(
        self, prompts: Sequence[Ids], outputs: Sequence[Ids], *, temperature: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """Return [B, T] log-probabilities of the outputs' tokens, 0 on padding, and the [B, T] bool mask."""
        return self.pick(self.forced_logits(prompts, outputs), outputs, temperature)

    def pick(self, logits: Tensor, outputs: Sequence[Ids], temperature: float = 1.0) -> tuple[Tensor, Tensor]:
        """Return what `score` does, given the outputs' `forced_logits`."""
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
        """Draw `copies` outputs for each prompt, one prompt's after another. Nothing is truncated."""
        jobs = map(Job, prompts, self.usual_limits(prompts), _seeds(generator, len(prompts), copies))
        return [output for own in self._write(list(jobs), temperature) for output in own]

    def steer(
        self, prompts: Sequence[Ids], steers: Sequence[Sequence[DecodingBias]], generator: torch.Generator
    ) -> list[list[Output]]:
        """Write an output under each steer of each prompt. All prompts have equally many steers.

        The log-probabilities are the model's own, without the steering.
        """
        seeds = _seeds(generator, len(prompts), len(steers[0]))
        return self._write(list(map(Job, prompts, self.usual_limits(prompts), seeds, steers)))

    def best(self, prompts: Sequence[Ids], *, beam: int = 1) -> list[Output]:
        """Return each prompt's output by greedy search, or by beam search if `beam` is above 1."""
        return [output for (output,) in self._write(list(map(Job, prompts, self.usual_limits(prompts))), beam=beam)]

    def search(self, prompts: Sequence[Ids], limits: Sequence[int], beam: int, advance: Advance) -> list[list[int]]:
        return [output.ids for (output,) in self._write(list(map(Job, prompts, limits)), beam=beam, advance=advance)]

    def freeze_embeddings(self) -> None:
        """Keep the token embeddings, position embeddings and output layer as they are."""
        embeddings = [module for module in self.model.modules() if isinstance(module, torch.nn.Embedding)]
        for module in (*embeddings, self.model.get_output_embeddings()):
            module.requires_grad_(False)

    def frozen_copy(self) -> Self:
        """Return this policy as it is now. Weights that are frozen already are shared, and must not change."""
        layers = (layer for layer in self.model.modules() if isinstance(layer, Linear))
        shared = [
            *(weight for weight in self.model.parameters() if not weight.requires_grad),
            *(layer for layer in layers if not any(weight.requires_grad for weight in layer.parameters())),
        ]
        twin = copy.copy(self)
        twin.model = copy.deepcopy(self.model, {id(each): each for each in shared}).requires_grad_(False)
        return twin

    def bare(self) -> Self:
        """Return this policy without its tokenizer, for another process to run on ids."""
        twin = copy.copy(self)
        del twin.vocabulary, twin.find_placeholders
        twin.team = None
        return twin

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
            # safetensors and tokenizers report a full disk in exceptions of their own.
            if code := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(code[1]), os.strerror(int(code[1])), str(folder)) from error
            raise

    def _write(
        self, jobs: list[Job], temperature: float = 1.0, beam: int = 1, advance: Advance = lambda share: None
    ) -> list[list[Output]]:
        if self.team is None or not jobs:
            return write(self, jobs, temperature, beam, advance)
        # Sharded layers are gathered by all processes at once, so all must take the same steps.
        count = 1 if self.team.sharded else self.team.size
        shares = [(self, jobs[rank % count :: count], temperature, beam) for rank in range(self.team.size)]
        written = self.team.map(write, shares)
        return [written[index % count][index // count] for index in range(len(jobs))]


def _seeds(generator: torch.Generator, rows: int, count: int) -> list[list[int]]:
    return torch.randint(2**62, (rows, count), generator=generator).tolist()
