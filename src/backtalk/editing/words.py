"""What two frozen models see in each word of a translation."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor

from backtalk.estimators.network import Pair
from backtalk.models.encoder import Encoded, TextEncoder, similarities
from backtalk.models.policy import Policy
from backtalk.progress import Advance
from backtalk.text.words import Stretch, distinct_words, find_words
from backtalk.training.examples import ExampleBuilder, Target, Unusable
from backtalk.training.surprise import surprises

MEASURES = 18
"""How many numbers open a word's features. The encoder's state follows."""

_CHUNK = 256

Placed = tuple[list[Stretch], Tensor]
"""Tokens' places in a text, and a row for each."""


class WordReader:
    def __init__(self, policy: Policy, encoder: TextEncoder):
        self._policy, self._encoder, self._builder = policy, encoder, ExampleBuilder(policy, ())
        self.size = MEASURES + encoder.width

    def __call__(self, pairs: Sequence[Pair], advance: Advance) -> list[Tensor]:
        """Return [W, size] in float16 for each translation's words and signs."""
        features = []
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            encoded = self._encoder([text for pair in chunk for text in pair])
            for (source, text), surprise in zip(chunk, self._surprises(chunk), strict=True):
                words = [word.span() for word in find_words(text, signs=True)]
                parts = (
                    _surface(source, text),
                    _expectation(words, surprise),
                    _meaning(words, encoded[source], encoded[text]),
                )
                features.append(torch.cat(parts, dim=1).half())
            advance(len(features) / len(pairs))
        return features

    def _surprises(self, pairs: Sequence[Pair]) -> list[Placed]:
        """Return the translator's `surprises`, for each token with that of the next one."""
        sentences = []
        for number, (source, text) in enumerate(pairs):
            for original, masked, _ in self._builder.sentences(source, text, by_model=True):
                with suppress(Unusable):
                    example = self._builder.example(Target((number,), source, text, True), original, masked)
                    at = (*masked.origins, masked.origins[-1] + 1)
                    offsets = self._policy.vocabulary.encode_target(masked.text).offsets
                    sentences.append((example, [(at[start], at[max(start, end - 1)] + 1) for start, end in offsets]))
        places: list[list[Stretch]] = [[] for _ in pairs]
        values = [[torch.zeros(0, 6)] for _ in pairs]
        prompts, outputs = ([getattr(example, name) for example, _ in sentences] for name in ("prompt", "output"))
        for (example, tokens), rows in zip(sentences, surprises(self._policy, prompts, outputs), strict=True):
            places[example.records[0]] += tokens
            values[example.records[0]].append(torch.cat([rows[:-1], rows[1:]], dim=1))
        return [(tokens, torch.cat(rows)) for tokens, rows in zip(places, values, strict=True)]


def _overlap(words: Sequence[Stretch], tokens: Sequence[Stretch]) -> tuple[Tensor, Tensor]:
    """Return [N] words and [N] tokens, by index: an entry for each token and each word that it is part of."""
    starts, ends = [start for start, _ in words], [end for _, end in words]
    entries = [
        (word, token)
        for token, (start, end) in enumerate(tokens)
        for word in range(bisect_right(ends, start), bisect_left(starts, end))
    ]
    indices = torch.tensor(entries, dtype=torch.long).reshape(-1, 2)
    return indices[:, 0], indices[:, 1]


def _by_word(words: int, word: Tensor, rows: Tensor, reduction: str) -> Tensor:
    """Return [W, K] from [N, K] rows and the [N] word of each. A word without rows gets zeros."""
    zeros = rows.new_zeros(words, rows.shape[1])
    return zeros.scatter_reduce(0, word[:, None].expand_as(rows), rows, reduction, include_self=False)


def _surface(source: str, text: str) -> Tensor:
    words, known = [word[0] for word in find_words(text, signs=True)], distinct_words(source)
    counts = Counter(words)
    rows = [
        [
            word.isalpha(),
            word[0].isupper(),
            word.casefold() in known,
            counts[word] > 1,
            math.log(len(word)),
            at / len(words),
        ]
        for at, word in enumerate(words)
    ]
    return torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)


def _expectation(words: Sequence[Stretch], tokens: Placed) -> Tensor:
    """Return [W, 10]: sums and maxima of the surprise at a word's tokens, and the surprise after its last."""
    word, token = _overlap(words, tokens[0])
    if not len(word):
        return torch.zeros(len(words), 10)
    values, count = -tokens[1], word.bincount(minlength=len(words))[:, None]
    total, largest = (_by_word(len(words), word, values[token, :3], reduction) for reduction in ("sum", "amax"))
    last = _by_word(len(words), word, token[:, None], "amax")[:, 0]
    return torch.cat([total, largest, values[last, 3:] * (count > 0), count], dim=1).clamp(min=0).log1p()


def _meaning(words: Sequence[Stretch], source: Encoded, text: Encoded) -> Tensor:
    """Return [W, 2 + H]: how well the source has a match for a word, in two layers, and the word's own state."""
    word, token = _overlap(words, text.offsets)
    matches = [similarities(*layer).amax(dim=0)[:, None] for layer in zip(source.states, text.states, strict=True)]
    return _by_word(len(words), word, torch.cat([*matches, text.states[0]], dim=1)[token], "mean")
