"""Greedy search, sampling and beam search over any model.

`generate` is not used: it keeps finished rows in the batch, and samples from a distribution changed by
`top_k` and by whatever the checkpoint's generation settings say.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor


class Cursor(Protocol):
    """A batch of outputs that are being written."""

    logits: Tensor
    """[B, V] for the next token of each row."""

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        """Keep `rows` [B'] (all, if None; they may repeat), and append `tokens` [B'] to them."""


@dataclass(frozen=True)
class Output:
    """`ids` ends in an end token unless the output was stopped at its limit. `log_probs` has one per id."""

    ids: list[int]
    log_probs: list[float]


Choose = Callable[[Tensor, Sequence[int], Sequence[Output]], Tensor]
"""Given [B, V] log-probabilities, the indices of the B unfinished outputs, and all outputs so far: [B] tokens."""


def most_likely(log_probs: Tensor, *_: object) -> Tensor:
    # On a CPU, numpy's is several times faster.
    return torch.from_numpy(log_probs.numpy().argmax(axis=1)) if log_probs.is_cpu else log_probs.argmax(dim=1)


def draw(log_probs: Tensor, *_: object, generator: torch.Generator) -> Tensor:
    """Sample one token from each row by inverting its CDF, which is much faster than `multinomial`."""
    cdf = log_probs.softmax(dim=1).cumsum_(dim=1)
    # In (0, 1], so that the first entry to reach it has a probability above zero.
    uniform = 1 - torch.rand(len(cdf), 1, generator=generator).to(cdf.device)
    return torch.searchsorted(cdf, uniform * cdf[:, -1:]).squeeze(1)


def unroll(
    cursor: Cursor,
    limits: Sequence[int],
    end_ids: Collection[int],
    choose: Choose,
    temperature: float = 1.0,
    copies: int = 1,
) -> list[Output]:
    """Write `copies` outputs for each row, one row's after another.

    Finished outputs leave the batch, and copies share one row of it for as long as they agree.
    """
    outputs = [Output([], []) for _ in range(len(limits) * copies)]
    live = list(range(len(outputs)))
    rows = [index // copies for index in live]
    while True:
        log_probs = (cursor.logits if temperature == 1 else cursor.logits / temperature).log_softmax(dim=1)
        if copies > 1:
            log_probs = log_probs[rows]
        tokens = choose(log_probs, live, outputs)
        chosen = log_probs.gather(1, tokens[:, None]).squeeze(1)
        moves: dict[tuple[int, int], int] = {}
        going_on = {}
        for index, row, token, log_prob in zip(live, rows, tokens.tolist(), chosen.tolist(), strict=True):
            outputs[index].ids.append(token)
            outputs[index].log_probs.append(log_prob)
            if token not in end_ids and len(outputs[index].ids) < limits[index // copies]:
                going_on[index] = moves.setdefault((row, token), len(moves))
        if not going_on:
            return outputs
        kept, appended = torch.tensor(list(moves), device=tokens.device).unbind(dim=1)
        cursor.advance(appended, None if kept.tolist() == list(range(len(cursor.logits))) else kept)
        live, rows = list(going_on), list(going_on.values())


def _mean_log_prob(output: Output) -> float:
    return sum(output.log_probs) / len(output.ids)


def beam_search(cursor: Cursor, limits: Sequence[int], end_ids: Collection[int], width: int) -> list[Output]:
    """Return the finished output with the highest mean log-probability for each row.

    A row's search ends when `width` outputs have finished and no live one has a better mean than the best.
    """
    finished: list[list[Output]] = [[] for _ in limits]
    live = [(index, Output([], [])) for index in range(len(limits))]
    while True:
        top = cursor.logits.log_softmax(dim=1).topk(min(width + len(end_ids), cursor.logits.shape[1]))
        candidates: dict[int, list[tuple[float, int, int, float]]] = {}
        for row, (log_probs, tokens) in enumerate(zip(top.values.tolist(), top.indices.tolist(), strict=True)):
            index, output = live[row]
            total = sum(output.log_probs)
            candidates.setdefault(index, []).extend(
                (total + log_prob, row, token, log_prob) for log_prob, token in zip(log_probs, tokens, strict=True)
            )
        survivors: list[tuple[int, int, Output]] = []
        for index, options in candidates.items():
            beams: list[tuple[int, int, Output]] = []
            for rank, (_, row, token, log_prob) in enumerate(sorted(options, reverse=True)):
                longer = Output([*live[row][1].ids, token], [*live[row][1].log_probs, log_prob])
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
            # An output that never ended is a loop, whose mean would flatter it.
            return [max(done, key=lambda o: (o.ids[-1] in end_ids, _mean_log_prob(o))) for done in finished]
        live = [(index, output) for _, index, output in survivors]
        moves = torch.tensor([(output.ids[-1], row) for row, _, output in survivors], device=top.indices.device)
        cursor.advance(moves[:, 0], moves[:, 1])
