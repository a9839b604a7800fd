"""Scoring a batch during one training step, and measuring the surprisal of given translations."""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from backtalk.learning.objectives.likelihood import kl_loss
from backtalk.learning.training.examples import Example
from backtalk.models.batching import by_tokens
from backtalk.models.decoding import pad
from backtalk.models.policy import Policy
from backtalk.models.processes import SINGLE_PROCESS, Processes
from backtalk.models.sampling import SampledTranslation
from backtalk.models.translator import Ids

# The sentences of a batch of lines differ in length, and are scored in sorted groups to save padding.
_GROUP_TOKENS = 4096


@dataclass(frozen=True)
class _Piece:
    """Rows of a batch that are scored at once.

    Attributes:
        start: the model to measure the KL divergence from, if any.
        width: the length of the batch's longest output.
        dropout: the share of attention weights to drop. `seed` chooses them.
        recompute: keep no activations, and compute them again in the backward pass.
    """

    policy: Policy
    start: Policy | None
    prompts: Sequence[Ids]
    outputs: Sequence[Ids]
    width: int
    temperature: float
    dropout: float
    seed: int
    recompute: bool

    def score(self, rows: slice) -> Tensor:
        """Return [B, width + 1]: log-probabilities, and a last column that sums to the KL divergence of all tokens."""
        compute = partial(self._compute, self.prompts[rows], self.outputs[rows])
        if not (self.recompute and torch.is_grad_enabled()):
            return compute()
        # The tensor tells `checkpoint` the device.
        scores: Tensor = checkpoint(lambda _: compute(), torch.empty(0, device=self.policy.device), use_reentrant=False)
        return scores

    def _compute(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        policy = self.policy
        with torch.random.fork_rng(enabled=bool(self.dropout)):
            if self.dropout:
                _seed(policy, self.seed)
            with policy.attention_dropout(self.dropout) if self.dropout else nullcontext():
                logits = policy.forced_logits(prompts, outputs) if self.start else None
                if logits is None:
                    logp, _ = policy.score(prompts, outputs, temperature=self.temperature)
                else:
                    logp, _ = policy.pick(logits, outputs, self.temperature)
        divergence = logp.new_zeros(())
        if self.start and logits is not None:
            divergence = kl_loss(logits, self.start.forced_logits(prompts, outputs)) * len(logits) / len(logp)
        padded = torch.nn.functional.pad(logp, (0, self.width - logp.shape[1]))
        return torch.cat([padded, divergence.to(logp.dtype).expand(len(logp), 1)], dim=1)


@dataclass
class Step:
    """Scores translations for a method. All scoring goes through it, so that the KL penalty covers every token.

    With several processes, each scores a share of the rows, and all of them get the whole result.

    Attributes:
        start: the model as it was when the run began, if the method or the KL penalty needs it.
        kl: the weight of the KL penalty.
        generator: the random generator for all of the step's samples.
        logged: numbers for the report, by name.
        tokens: how many tokens have been scored so far.
        upcoming: the method's items in the next few steps.
    """

    policy: Policy
    start: Policy | None = None
    kl: float = 0.0
    generator: torch.Generator = field(default_factory=torch.Generator)
    processes: Processes = SINGLE_PROCESS
    logged: dict[str, float] = field(default_factory=dict)
    tokens: int = 0
    upcoming: Sequence[Any] = ()
    _dropout: float = 0.0
    _divergences: list[tuple[Tensor, int]] = field(default_factory=list)

    def at_start(self) -> "Step":
        """Return a step whose policy is the starting model."""
        assert self.start is not None, "the method must set `needs_start`"
        return Step(self.start, processes=self.processes)

    def log(self, name: str, values: Tensor) -> None:
        self.logged[name] = values.detach().float().mean().item()

    @contextmanager
    def attention_dropout(self, rate: float) -> Iterator[None]:
        """While scoring, drop this share of the decoder's attention weights."""
        self._dropout = rate
        try:
            yield
        finally:
            self._dropout = 0.0

    def kl_penalty(self) -> Tensor | float:
        """Return `kl` times the mean KL divergence from the starting model, over the tokens scored so far."""
        if not self._divergences:
            return 0.0
        positions = sum(count for _, count in self._divergences)
        divergence = torch.stack([mean * count for mean, count in self._divergences]).sum() / positions
        self.log("KL from the start", divergence)
        return self.kl * divergence

    def examples(self, batch: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """Return the examples' [B, T] log-probabilities, and the mask of the tokens that may be trained on."""
        logp = self._score([example.prompt for example in batch], [example.output for example in batch], 1.0)
        return logp, pad([example.learnable for example in batch], False, self.policy.device)

    def sentences(self, prompts: Sequence[Ids], outputs: Sequence[Ids], temperature: float = 1.0) -> Tensor:
        """Return [N, T] log-probabilities, 0 on padding, for sentences of any lengths. Equal ones are scored once."""
        pairs = [(tuple(prompt), tuple(output)) for prompt, output in zip(prompts, outputs, strict=True)]
        distinct = sorted(set(pairs), key=lambda pair: (len(pair[0]), pair))
        lengths = [len(prompt) + len(output) for prompt, output in distinct]
        width = max(map(len, outputs))
        groups = []
        for group in by_tokens(range(len(distinct)), lengths, _GROUP_TOKENS):
            logp = self._score([distinct[at][0] for at in group], [distinct[at][1] for at in group], temperature)
            groups.append(torch.nn.functional.pad(logp, (0, width - logp.shape[1])))
        row = {pair: index for index, pair in enumerate(distinct)}
        return torch.cat(groups)[[row[pair] for pair in pairs]]

    def lines(self, lines: Sequence[Sequence[Example]]) -> tuple[Tensor, Tensor]:
        """Return the [B] log-probability of each whole line, given as its sentences, and its [B] number of tokens."""
        flat = [example for line in lines for example in line]
        logp = self.sentences([example.prompt for example in flat], [example.output for example in flat])
        mask = pad([[*example.learnable[:-1], True] for example in flat], False, self.policy.device)
        sizes = [len(line) for line in lines]
        return _sum_consecutive((logp * mask).sum(dim=1), sizes), _sum_consecutive(mask.sum(dim=1), sizes)

    def samples(self, samples: Sequence[Sequence[SampledTranslation]], temperature: float = 1.0) -> Tensor:
        """Return the [B, K] log-probability of each line's samples, for exactly the ids that were sampled."""
        flat = [sample for line in samples for sample in line]
        prompts = [prompt for sample in flat for prompt in sample.prompts]
        logp = self.sentences(prompts, [output.ids for sample in flat for output in sample.outputs], temperature)
        return _sum_consecutive(logp.sum(dim=1), [len(sample.outputs) for sample in flat]).view(len(samples), -1)

    def logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        """Return the policy's [N, V] `forced_logits`."""
        logits = self.policy.forced_logits(prompts, outputs)
        if self.kl:
            start_logits = self.at_start().policy.forced_logits(prompts, outputs)
            self._divergences.append((kl_loss(logits, start_logits), len(logits)))
        return logits

    def _score(self, prompts: Sequence[Ids], outputs: Sequence[Ids], temperature: float) -> Tensor:
        """Score in pieces. Those that do not fit into memory are recomputed one by one in the backward pass."""
        policy, start = self.policy, self.at_start().policy if self.kl else None
        lengths = [len(prompt) + len(output) for prompt, output in zip(prompts, outputs, strict=True)]
        max_tokens = (policy.piece_tokens or sys.maxsize) * self.processes.count
        width, pieces = max(map(len, outputs)), []
        for indices in by_tokens(range(len(lengths)), lengths, max_tokens):
            self.tokens += sum(lengths[index] for index in indices)
            rows = [prompts[index] for index in indices], [outputs[index] for index in indices]
            seed = int(torch.randint(2**62, ())) + self.processes.rank if self._dropout else 0
            piece = _Piece(policy, start, *rows, width, temperature, self._dropout, seed, self.tokens > max_tokens)
            pieces.append(self.processes.map_rows(piece.score, len(indices)))
        scores = torch.cat(pieces)
        if self.kl:
            positions = sum(map(len, outputs))
            self._divergences.append((scores[:, -1].sum() / positions, positions))
        return scores[:, :-1]


def _seed(policy: Policy, seed: int) -> None:
    # `torch.manual_seed` records a stack trace for each kind of GPU that is absent, which is too slow for every step.
    (torch.default_generator.manual_seed if policy.device.type == "cpu" else torch.manual_seed)(seed)


@contextmanager
def seeded_step(policy: Policy, start: Policy | None, kl: float, name: str) -> Iterator[Step]:
    """Seed the step's samples and dropout from `name`, so that a resumed run draws the same random numbers."""
    seed = random.Random(name).getrandbits(63)
    with torch.random.fork_rng():
        _seed(policy, seed + 1)
        yield Step(policy, start, kl, torch.Generator().manual_seed(seed), policy.processes)


def _sum_consecutive(values: Tensor, sizes: list[int]) -> Tensor:
    return torch.stack([run.sum() for run in values.split(sizes)])


_BATCH_TOKENS = 1024


@torch.no_grad()
def token_surprisals(policy: Policy, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> list[Tensor]:
    """Return [T, 3] for each output: a token's log-probability, its gap to the best token's, and the best one's."""
    lengths = [len(prompt) + len(output) for prompt, output in zip(prompts, outputs, strict=True)]
    features: dict[int, Tensor] = {}
    for batch in by_tokens(sorted(range(len(lengths)), key=lengths.__getitem__), lengths, _BATCH_TOKENS):
        batch_outputs = [outputs[index] for index in batch]
        logits = policy.forced_logits([prompts[index] for index in batch], batch_outputs).log_softmax(dim=1)
        ids = torch.tensor([token for output in batch_outputs for token in output], device=logits.device)
        chosen, best = logits.gather(1, ids[:, None])[:, 0].clamp(min=-30), logits.amax(dim=1)
        rows = torch.stack([chosen, chosen - best, best], dim=1).cpu().split([len(output) for output in batch_outputs])
        features.update(zip(batch, rows, strict=True))
    return [features[index] for index in range(len(lengths))]
