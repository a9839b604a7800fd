"""What two frozen models see in a pair: a multilingual encoder compares meanings, the translator finds surprises."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from backtalk.estimators.network import Pair
from backtalk.models.encoder import TextEncoder, similarities
from backtalk.models.policy import Policy
from backtalk.progress import Advance
from backtalk.text.symptoms import is_copy, is_repeating, loses_numbers
from backtalk.text.words import distinct_words, find_words
from backtalk.training.examples import ExampleBuilder, Target, Unusable
from backtalk.training.surprise import surprises

MEASURES = 48
"""How many numbers open a pair's features. Its embeddings follow."""

_CHUNK = 256
_QUANTILES = (0.0, 0.1, 0.5)


class FeatureReader:
    def __init__(self, policy: Policy, encoder: TextEncoder):
        self._policy, self._encoder = policy, encoder
        self._builder = ExampleBuilder(policy, ())
        self.size: int = MEASURES + 2 * encoder.width

    @torch.no_grad()
    def __call__(self, pairs: Sequence[Pair], advance: Advance) -> list[Tensor]:
        features = []
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            encoded = self._encoder([text for pair in chunk for text in pair])
            for (source, translation), surprise in zip(chunk, self._surprises(chunk), strict=True):
                left, right = encoded[source].states, encoded[translation].states
                meanings = left[-1].mean(dim=0), right[-1].mean(dim=0)
                alike = [*_alignment(left[0], right[0]), *_alignment(left[1], right[1])]
                measures = [
                    *_surface(source, translation),
                    *surprise,
                    *alike,
                    torch.cosine_similarity(*meanings, dim=0),
                ]
                features.append(torch.cat([torch.tensor(measures), meanings[1], (meanings[0] - meanings[1]).abs()]))
            advance(len(features) / len(pairs))
        return features

    def _surprises(self, pairs: Sequence[Pair]) -> list[list[float]]:
        examples = []
        for number, (source, translation) in enumerate(pairs):
            try:
                examples += self._builder(Target((number,), source, translation, by_model=False))
            except Unusable:
                continue
        tokens: list[list[Tensor]] = [[] for _ in pairs]
        rows = surprises(self._policy, [each.prompt for each in examples], [each.output for each in examples])
        for example, row in zip(examples, rows, strict=True):
            tokens[example.records[0]].append(row)
        return [_surprise(sentences) for sentences in tokens]


def _summary(values: Tensor) -> list[float]:
    return [values.mean().item(), *values.quantile(values.new_tensor(_QUANTILES)).tolist()]


def _surface(source: str, translation: str) -> list[float]:
    words, source_words = [word[0].casefold() for word in find_words(translation)], distinct_words(source)
    ratio = math.log((len(translation) + 3) / (len(source) + 3))
    return [
        math.log1p(len(source)),
        ratio,
        abs(ratio),
        math.log((len(words) + 1) / (len(find_words(source)) + 1)),
        sum(word in source_words for word in words) / max(1, len(words)),
        sum(word[0].islower() and word[0] in source_words for word in find_words(translation)) / max(1, len(words)),
        len(set(words)) / max(1, len(words)),
        sum(word[0][0].isupper() for word in find_words(source)) / max(1, len(source_words)),
        source[:1].isupper() == translation[:1].isupper(),
        source.rstrip()[-1:] == translation.rstrip()[-1:],
        is_copy(source, translation),
        is_repeating(source, translation),
        loses_numbers(source, translation),
    ]


def _surprise(sentences: list[Tensor]) -> list[float]:
    """Summarise the tokens' log-probabilities, their gaps to the best token's, and the best one's. 18 numbers."""
    tokens = torch.cat(sentences) if sentences else torch.tensor([[-10.0, -10.0, 0.0]])
    # Logarithms again, or a few very unlikely tokens would be all that the summaries show.
    chosen, gap, best = (-tokens).clamp(min=0).log1p().unbind(dim=1)
    shares = [(gap > limit).float().mean().item() for limit in (1e-6, 1.0, 2.0)]
    summaries = [value for each in (chosen, gap, best) for value in _summary(-each)]
    return [*summaries, *shares, chosen.sum().log1p().item(), chosen[-1].item(), not sentences]


def _alignment(source: Tensor, translation: Tensor) -> list[float]:
    """Summarise how well each token of one side is matched by some token of the other. 8 numbers."""
    similarity = similarities(source, translation)
    return [*_summary(similarity.amax(dim=0)), *_summary(similarity.amax(dim=1))]
