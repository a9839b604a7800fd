"""Greedy search, sampling and beam search over any model, and padding rows into one tensor.

transformers' `generate` is not used: it keeps finished rows in the batch, and samples from a distribution changed by
`top_k` and by whatever the checkpoint's generation settings say.
"""

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor


def pad(rows: Sequence[Sequence[float]], fill: float, device: torch.device, *, left: bool = False) -> Tensor:
    """Return the rows as [B, T], padded with `fill`. The tensor has the type of `fill`."""
    width = max(map(len, rows))
    padded = [[*[fill] * (width - len(row)), *row] if left else [*row, *[fill] * (width - len(row))] for row in rows]
    return torch.tensor(padded, dtype=torch.tensor(fill).dtype, device=device)


def mask_of(rows: Sequence[Sequence[int]], device: torch.device, *, left: bool = False) -> Tensor:
    """Return [B, T] bool, False where `pad` fills."""
    return pad([[True] * len(row) for row in rows], False, device, left=left)


_BLOCK = 128


class Cursor(Protocol):
    """A model's state while it decodes a batch of outputs."""

    logits: Tensor
    """[B, V] logits for the next token of each row."""

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        """Keep `rows` [B'] (all, if None; they may repeat), and append `tokens` [B'] to them."""


@dataclass(frozen=True)
class Output:
    """`ids` ends in an end token unless the output was stopped at its limit. `log_probs` has one per id."""

    ids: list[int]
    log_probs: list[float]


@dataclass(frozen=True)
class DecodingStep:
    """The input for choosing the next token of each unfinished output.

    `active` has the indices of those outputs, and `rows` the row of the [R, V] `logits` and `probs` for each.
    """

    logits: Tensor
    probs: Tensor
    rows: Tensor
    active: Sequence[int]
    outputs: Sequence[Output]


TokenChooser = Callable[[DecodingStep], Tensor]


def most_likely(step: DecodingStep) -> Tensor:
    logits = step.logits
    # On a CPU, numpy's argmax is several times faster.
    return (torch.from_numpy(logits.numpy().argmax(axis=1)) if logits.is_cpu else logits.argmax(dim=1))[step.rows]


def sampling_chooser(seeds: Sequence[int]) -> TokenChooser:
    """Return a chooser that samples. Each output has a seed, so it is the same in any batch and any process."""
    rngs = [random.Random(seed) for seed in seeds]
    return lambda step: invert_cdf(step.probs, step.rows, [rngs[index].random() for index in step.active])


def sample_tokens(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Sample one token from each row."""
    uniforms = torch.rand(len(logits), generator=generator).tolist()
    return invert_cdf(logits.softmax(dim=1), torch.arange(len(logits), device=logits.device), uniforms)


def invert_cdf(probs: Tensor, rows: Tensor, uniforms: Sequence[float]) -> Tensor:
    """Sample by inverting the CDF: return the token at which each of `rows` passes its uniform number from [0, 1).

    A cumulative sum over the vocabulary is slow, so this first finds a block of tokens, and then the token in it.
    """
    size = probs.shape[1]
    whole = size // _BLOCK * _BLOCK
    sums = torch.cat([probs[:, :whole].unflatten(1, (-1, _BLOCK)).sum(2), probs[:, whole:].sum(1, keepdim=True)], 1)
    shares = 1 - torch.tensor(uniforms, dtype=torch.float64, device=probs.device)[:, None]
    block, share = _search_cdf(sums[rows], shares)
    tokens = block * _BLOCK + torch.arange(_BLOCK, device=probs.device)
    inner, _ = _search_cdf(probs[rows[:, None], tokens.clamp(max=size - 1)] * (tokens < size), share)
    return tokens.gather(1, inner).squeeze(1)


def _search_cdf(weights: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    """Return where each row's cumulative sum reaches a share in (0, 1], and how far into that position's weight."""
    sums = weights.double().nan_to_num(1.0).cumsum(dim=1)
    threshold = share * sums[:, -1:]
    position = torch.searchsorted(sums, threshold)
    within = 1 - (sums.gather(1, position) - threshold) / weights.gather(1, position)
    return position, within.nan_to_num(1.0).clamp(1e-12, 1.0)


def decode_outputs(
    cursor: Cursor,
    limits: Sequence[int],
    end_ids: Collection[int],
    choose: TokenChooser,
    temperature: float = 1.0,
    copies: int = 1,
) -> list[Output]:
    """Decode `copies` outputs for each row of the cursor, and return them grouped by row.

    Finished outputs leave the batch. Copies share one row of the batch for as long as their tokens are the same.
    """
    outputs = [Output([], []) for _ in range(len(limits) * copies)]
    active = list(range(len(outputs)))
    rows = [index // copies for index in active]
    while True:
        logits = cursor.logits if temperature == 1 else cursor.logits / temperature
        step = DecodingStep(logits, logits.softmax(dim=1), torch.tensor(rows, device=logits.device), active, outputs)
        tokens = choose(step)
        chosen = step.probs[step.rows, tokens].log()
        moves: dict[tuple[int, int], int] = {}
        continuing = {}
        for index, row, token, log_prob in zip(active, rows, tokens.tolist(), chosen.tolist(), strict=True):
            outputs[index].ids.append(token)
            outputs[index].log_probs.append(log_prob)
            if token not in end_ids and len(outputs[index].ids) < limits[index // copies]:
                continuing[index] = moves.setdefault((row, token), len(moves))
        if not continuing:
            return outputs
        kept, appended = torch.tensor(list(moves), device=tokens.device).unbind(dim=1)
        cursor.advance(appended, None if kept.tolist() == list(range(len(cursor.logits))) else kept)
        active, rows = list(continuing), list(continuing.values())


def _mean_log_prob(output: Output) -> float:
    return sum(output.log_probs) / len(output.ids)


def beam_search(cursor: Cursor, limits: Sequence[int], end_ids: Collection[int], width: int) -> list[Output]:
    """Return the finished output with the highest mean log-probability for each row.

    A row's search ends when `width` outputs have finished and no unfinished output has a better mean than the best.
    """
    finished: list[list[Output]] = [[] for _ in limits]
    active = [(index, Output([], [])) for index in range(len(limits))]
    while True:
        top = cursor.logits.log_softmax(dim=1).topk(min(width + len(end_ids), cursor.logits.shape[1]))
        candidates: dict[int, list[tuple[float, int, int, float]]] = {}
        for row, (log_probs, tokens) in enumerate(zip(top.values.tolist(), top.indices.tolist(), strict=True)):
            index, output = active[row]
            total = sum(output.log_probs)
            candidates.setdefault(index, []).extend(
                (total + log_prob, row, token, log_prob) for log_prob, token in zip(log_probs, tokens, strict=True)
            )
        survivors: list[tuple[int, int, Output]] = []
        for index, options in candidates.items():
            beams: list[tuple[int, int, Output]] = []
            for rank, (_, row, token, log_prob) in enumerate(sorted(options, reverse=True)):
                longer = Output([*active[row][1].ids, token], [*active[row][1].log_probs, log_prob])
                if token in end_ids or len(longer.ids) >= limits[index]:
                    if rank < width:
                        finished[index].append(longer)
                    continue
                beams.append((row, index, longer))
                if len(beams) == width:
                    break
            done = finished[index]
            if beams and (len(done) < width or _mean_log_prob(beams[0][2]) > max(map(_mean_log_prob, done))):
                survivors += beams
        if not survivors:
            # An output that never ended is a loop, which has a high mean, so it ranks last.
            return [max(done, key=lambda o: (o.ids[-1] in end_ids, _mean_log_prob(o))) for done in finished]
        active = [(index, output) for _, index, output in survivors]
        moves = torch.tensor([(output.ids[-1], row) for row, _, output in survivors], device=top.indices.device)
        cursor.advance(moves[:, 0], moves[:, 1])
