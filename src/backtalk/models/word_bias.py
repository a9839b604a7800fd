"""Decoding that leans towards some words and away from others."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backtalk.models.decoding import Choice, Choose, invert

# Tokens this many nats below the best are never sampled, which keeps proposals fluent.
_SAMPLED_RANGE = 4.0


@dataclass(frozen=True)
class WordBias:
    """A word, as the ids of each way to spell it, and the nats to add to its tokens. Negative ones push it away."""

    spellings: tuple[tuple[int, ...], ...]
    nats: float


@dataclass(frozen=True)
class DecodingBias:
    """How to write one output. A temperature of 0 takes the best token."""

    pulls: Sequence[WordBias] = ()
    temperature: float = 0.0


def bonuses(pulls: Sequence[WordBias], written: Sequence[int]) -> dict[int, float]:
    """Return the nats to add to next tokens.

    A wanted word is pulled token by token until it has been written once. An unwanted one is pushed at its
    last token, since other words may begin as it does.
    """
    added: dict[int, float] = {}
    text = "".join(map(chr, written))
    for pull in pulls:
        spellings = ["".join(map(chr, spelling)) for spelling in pull.spellings]
        if pull.nats > 0 and any(spelling in text for spelling in spellings):
            continue
        for spelling in spellings:
            done = next(count for count in range(len(spelling) - 1, -1, -1) if text.endswith(spelling[:count]))
            token = ord(spelling[done])
            if pull.nats > 0:
                added[token] = max(added.get(token, 0.0), pull.nats)
            elif done == len(spelling) - 1:
                added.setdefault(token, pull.nats)
    return added


def steered(steers: Sequence[DecodingBias], seeds: Sequence[int]) -> Choose:
    """Return the choice of tokens for outputs that each have a steer and a seed."""
    sources = [random.Random(seed) for seed in seeds]

    def choose(choice: Choice) -> Tensor:
        logits, live = choice.logits[choice.rows], choice.live
        cells = [
            (row, token, nats)
            for row, index in enumerate(live)
            for token, nats in bonuses(steers[index].pulls, choice.outputs[index].ids).items()
        ]
        if cells:
            rows, tokens, nats = (torch.tensor(column, device=logits.device) for column in zip(*cells, strict=True))
            logits.index_put_((rows, tokens), nats, accumulate=True)
        best, chosen = logits.max(dim=1)
        if warm := [row for row, index in enumerate(live) if steers[index].temperature]:
            temperatures = logits.new_tensor([[steers[live[row]].temperature] for row in warm])
            below = logits[warm] - best[warm, None]
            probs = (below.masked_fill(below < -_SAMPLED_RANGE, -torch.inf) / temperatures).softmax(dim=1)
            uniforms = [sources[live[row]].random() for row in warm]
            chosen[warm] = invert(probs, torch.arange(len(warm), device=logits.device), uniforms)
        return chosen

    return choose
