"""Decoding with a bias towards some words and against others."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backtalk.models.decoding import DecodingStep, TokenChooser, invert_cdf

# Tokens this many nats below the best are never sampled, which keeps proposals fluent.
_SAMPLED_RANGE = 4.0


@dataclass(frozen=True)
class WordBias:
    """A word, as the ids of each of its tokenisations, and the nats to add to their logits, which may be negative."""

    tokenisations: tuple[tuple[int, ...], ...]
    nats: float


@dataclass(frozen=True)
class DecodingBias:
    """The word biases and the temperature for decoding one output. A temperature of 0 takes the best token."""

    word_biases: Sequence[WordBias] = ()
    temperature: float = 0.0


def _token_biases(word_biases: Sequence[WordBias], written: Sequence[int]) -> dict[int, float]:
    """Return the nats to add to the logits of next tokens, given the tokens that are `written` so far.

    A positive bias applies to each token of the word in turn, until the word has been written once. A negative bias
    applies only to the word's last token, since other words may begin with the same tokens.
    """
    added: dict[int, float] = {}
    text = "".join(map(chr, written))
    for bias in word_biases:
        tokenisations = ["".join(map(chr, tokens)) for tokens in bias.tokenisations]
        if bias.nats > 0 and any(tokens in text for tokens in tokenisations):
            continue
        for tokens in tokenisations:
            matched = next(count for count in range(len(tokens) - 1, -1, -1) if text.endswith(tokens[:count]))
            token = ord(tokens[matched])
            if bias.nats > 0:
                added[token] = max(added.get(token, 0.0), bias.nats)
            elif matched == len(tokens) - 1:
                added.setdefault(token, bias.nats)
    return added


def biased_chooser(biases: Sequence[DecodingBias], seeds: Sequence[int]) -> TokenChooser:
    """Return a chooser of tokens for outputs that each have a bias and a seed."""
    rngs = [random.Random(seed) for seed in seeds]

    def choose(step: DecodingStep) -> Tensor:
        logits, active = step.logits[step.rows], step.active
        cells = [
            (row, token, nats)
            for row, index in enumerate(active)
            for token, nats in _token_biases(biases[index].word_biases, step.outputs[index].ids).items()
        ]
        if cells:
            rows, tokens, nats = (torch.tensor(column, device=logits.device) for column in zip(*cells, strict=True))
            logits.index_put_((rows, tokens), nats, accumulate=True)
        best, chosen = logits.max(dim=1)
        if sampling := [row for row, index in enumerate(active) if biases[index].temperature]:
            temperatures = logits.new_tensor([[biases[active[row]].temperature] for row in sampling])
            below = logits[sampling] - best[sampling, None]
            probs = (below.masked_fill(below < -_SAMPLED_RANGE, -torch.inf) / temperatures).softmax(dim=1)
            uniforms = [rngs[active[row]].random() for row in sampling]
            chosen[sampling] = invert_cdf(probs, torch.arange(len(sampling), device=logits.device), uniforms)
        return chosen

    return choose
