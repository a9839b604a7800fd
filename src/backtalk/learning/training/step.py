"""Scoring a batch during one training step."""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from backtalk.learning.objectives.likelihood import kl_loss
from backtalk.learning.training.examples import Example
from backtalk.models.batching import by_tokens
from backtalk.models.padding import pad
from backtalk.models.policy import Policy
from backtalk.models.sampling import SampledTranslation
from backtalk.models.translator import Ids


@dataclass(frozen=True)
class ScoringJob:
    """
    Attributes:
        start: the model to measure the divergence from, if any.
        width: the most tokens that an output of the batch has.
        dropout: the share of attention weights to drop, with `seed` to choose them.
        again: keep nothing for the backward pass, and compute it all again then.
    """

    policy: Policy
    start: Policy | None
    prompts: Sequence[Ids]
    outputs: Sequence[Ids]
    width: int
    temperature: float
    dropout: float
    seed: int
    again: bool


def read(reading: ScoringJob) -> Tensor:
    """Return [B, width + 1]: the log-probabilities, and a last column whose sum is the divergence at all positions."""
    team, count = reading.policy.team, len(reading.prompts)
    if team is None:
        return _read_here(reading)
    # A process without a row of its own reads the first, to keep in step with the others.
    bounds = [rank * count // team.size for rank in range(team.size + 1)]
    parts = [slice(bounds[rank], bounds[rank + 1]) for rank in range(team.size)]
    shares = [
        replace(
            reading,
            prompts=reading.prompts[part] or reading.prompts[:1],
            outputs=reading.outputs[part] or reading.outputs[:1],
            seed=reading.seed + rank,
        )
        for rank, part in enumerate(parts)
    ]
    trains = torch.is_grad_enabled() and any(weight.requires_grad for weight in reading.policy.model.parameters())
    results = team.map(_read_here, [(share,) for share in shares], keep=trains)
    return torch.cat([own for own, part in zip(results, parts, strict=True) if part.stop > part.start]).to(
        reading.policy.device
    )


def _read_here(reading: ScoringJob) -> Tensor:
    if reading.again and torch.is_grad_enabled():
        # The tensor tells `checkpoint` the device.
        mark = torch.empty(0, device=reading.policy.device)
        result: Tensor = checkpoint(lambda _: _scores(reading), mark, use_reentrant=False)
        return result
    return _scores(reading)


def _scores(reading: ScoringJob) -> Tensor:
    policy, rows = reading.policy, (reading.prompts, reading.outputs)
    with torch.random.fork_rng(enabled=bool(reading.dropout)):
        if reading.dropout:
            torch.manual_seed(reading.seed)
        with policy.attention_dropout(reading.dropout) if reading.dropout else nullcontext():
            logits = policy.forced_logits(*rows) if reading.start else None
            if logits is None:
                logp, _ = policy.score(*rows, temperature=reading.temperature)
            else:
                logp, _ = policy.pick(logits, reading.outputs, reading.temperature)
    divergence = logp.new_zeros(())
    if reading.start and logits is not None:
        divergence = kl_loss(logits, reading.start.forced_logits(*rows)) * len(logits) / len(logp)
    padded = torch.nn.functional.pad(logp, (0, reading.width - logp.shape[1]))
    return torch.cat([padded, divergence.to(logp.dtype).expand(len(logp), 1)], dim=1)


# The sentences of a batch of lines differ in length, and are scored in sorted groups to save padding.
_GROUP_TOKENS = 4096


@dataclass
class Step:
    """All scoring goes through here, so that the anchor covers every position that a method looks at.

    Attributes:
        start: the model as the run found it, if the method or the anchor needs it.
        kl: the weight of the anchor.
        generator: the source of all of the step's samples.
        logged: numbers for the report, by name.
        tokens: how many have been scored so far.
    """

    policy: Policy
    start: Policy | None = None
    kl: float = 0.0
    generator: torch.Generator = field(default_factory=torch.Generator)
    logged: dict[str, float] = field(default_factory=dict)
    tokens: int = 0
    _dropout: float = 0.0
    _divergences: list[tuple[Tensor, int]] = field(default_factory=list)

    def at_start(self) -> "Step":
        """Return a step whose policy is the starting model."""
        assert self.start is not None, "the method must set `needs_start`"
        return Step(self.start)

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

    def anchor(self) -> Tensor | float:
        """Return `kl` times the mean divergence from the starting model, over the positions scored so far."""
        if not self._divergences:
            return 0.0
        positions = sum(count for _, count in self._divergences)
        divergence = torch.stack([mean * count for mean, count in self._divergences]).sum() / positions
        self.log("KL from the start", divergence)
        return self.kl * divergence

    def examples(self, batch: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """Return the examples' [B, T] log-probabilities, and the mask of the tokens that may be taught."""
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
        return _sum_runs((logp * mask).sum(dim=1), sizes), _sum_runs(mask.sum(dim=1), sizes)

    def samples(self, drafts: Sequence[Sequence[SampledTranslation]], temperature: float = 1.0) -> Tensor:
        """Return the [B, K] log-probability of each line's drafts, for the very ids that were sampled."""
        flat = [draft for own in drafts for draft in own]
        prompts = [prompt for draft in flat for prompt in draft.prompts]
        logp = self.sentences(prompts, [output.ids for draft in flat for output in draft.outputs], temperature)
        return _sum_runs(logp.sum(dim=1), [len(draft.outputs) for draft in flat]).view(len(drafts), -1)

    def logits(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
        """Return the policy's [N, V] `forced_logits`."""
        logits = self.policy.forced_logits(prompts, outputs)
        if self.kl:
            start_logits = self.at_start().policy.forced_logits(prompts, outputs)
            self._divergences.append((kl_loss(logits, start_logits), len(logits)))
        return logits

    def _score(self, prompts: Sequence[Ids], outputs: Sequence[Ids], temperature: float) -> Tensor:
        """Pieces beyond what memory holds keep no activations, so the gradient accumulates over them one by one."""
        policy, start = self.policy, self.at_start().policy if self.kl else None
        lengths = [len(prompt) + len(output) for prompt, output in zip(prompts, outputs, strict=True)]
        room = (policy.piece_tokens or sys.maxsize) * (policy.team.size if policy.team else 1)
        width, pieces = max(map(len, outputs)), []
        for piece in by_tokens(range(len(lengths)), lengths, room):
            self.tokens += sum(lengths[at] for at in piece)
            rows = [prompts[at] for at in piece], [outputs[at] for at in piece]
            seed = int(torch.randint(2**62, ())) if self._dropout else 0
            reading = ScoringJob(policy, start, *rows, width, temperature, self._dropout, seed, self.tokens > room)
            pieces.append(read(reading))
        scores = torch.cat(pieces)
        if self.kl:
            positions = sum(map(len, outputs))
            self._divergences.append((scores[:, -1].sum() / positions, positions))
        return scores[:, :-1]


@contextmanager
def seeded_step(policy: Policy, start: Policy | None, kl: float, name: str) -> Iterator[Step]:
    """Samples and dropout follow from `name`, so that a resumed run draws what the first would have."""
    seed = random.Random(name).getrandbits(63)
    with torch.random.fork_rng():
        torch.manual_seed(seed + 1)
        yield Step(policy, start, kl, torch.Generator().manual_seed(seed))


def _sum_runs(values: Tensor, sizes: list[int]) -> Tensor:
    return torch.stack([run.sum() for run in values.split(sizes)])
