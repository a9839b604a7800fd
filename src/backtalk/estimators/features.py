"""What two frozen models see in a pair: a multilingual encoder compares meanings, the translator finds surprises."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from backtalk.estimators.network import Pair
from backtalk.models.batching import by_tokens, mask_of, pad
from backtalk.models.policy import Policy
from backtalk.progress import Advance
from backtalk.text.symptoms import is_copy, is_repeating, loses_numbers
from backtalk.text.words import distinct_words, find_words
from backtalk.training.examples import ExampleBuilder, Target, Unusable

MEASURES = 48
"""How many numbers open a pair's features. Its embeddings follow."""

_MAX_TOKENS = 256
_BATCH_TOKENS = 1024
_CHUNK = 256
_QUANTILES = (0.0, 0.1, 0.5)


class FeatureReader:
    def __init__(self, policy: Policy, encoder: Any, tokenizer: Any):
        self._policy, self._encoder, self._tokenizer = policy, encoder, tokenizer
        self._builder = ExampleBuilder(policy, ())
        self.size: int = MEASURES + 2 * encoder.config.hidden_size

    @torch.no_grad()
    def __call__(self, pairs: Sequence[Pair], advance: Advance) -> list[Tensor]:
        features = []
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            states = self._encode(list(dict.fromkeys(text for pair in chunk for text in pair)))
            for (source, translation), surprise in zip(chunk, self._surprises(chunk), strict=True):
                left, right = states[source], states[translation]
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

    def _encode(self, texts: list[str]) -> dict[str, Tensor]:
        """Return each text's [2, T, H] states, from a middle layer and the last."""
        limit = min(_MAX_TOKENS, self._encoder.config.max_position_embeddings - 2)
        ids = self._tokenizer(texts, truncation=True, max_length=limit, split_special_tokens=True)["input_ids"]
        lengths, device = [len(row) for row in ids], self._policy.device
        states: dict[str, Tensor] = {}
        for batch in by_tokens(sorted(range(len(ids)), key=lengths.__getitem__), lengths, _BATCH_TOKENS):
            rows = [ids[index] for index in batch]
            layers = self._encoder(
                input_ids=pad(rows, self._tokenizer.pad_token_id, device),
                attention_mask=mask_of(rows, device),
                output_hidden_states=True,
            ).hidden_states
            both = torch.stack([layers[2 * len(layers) // 3], layers[-1]], dim=1).cpu()
            states |= {texts[index]: row[:, : lengths[index]] for index, row in zip(batch, both, strict=True)}
        return states

    def _surprises(self, pairs: Sequence[Pair]) -> list[list[float]]:
        examples = []
        for number, (source, translation) in enumerate(pairs):
            try:
                examples += self._builder(Target((number,), source, translation, by_model=False))
            except Unusable:
                continue
        lengths = [len(example) for example in examples]
        tokens: list[list[Tensor]] = [[] for _ in pairs]
        for batch in by_tokens(sorted(range(len(examples)), key=lengths.__getitem__), lengths, _BATCH_TOKENS):
            outputs = [examples[index].output for index in batch]
            logits = self._policy.forced_logits([examples[index].prompt for index in batch], outputs).log_softmax(dim=1)
            ids = torch.tensor([token for output in outputs for token in output], device=logits.device)
            chosen = logits.gather(1, ids[:, None])[:, 0].clamp(min=-30)
            best = logits.amax(dim=1)
            rows = torch.stack([chosen, chosen - best, best], dim=1).cpu().split([len(output) for output in outputs])
            for index, row in zip(batch, rows, strict=True):
                tokens[examples[index].records[0]].append(row)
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
    unit = torch.nn.functional.normalize
    similarity = unit(source, dim=1) @ unit(translation, dim=1).T
    return [*_summary(similarity.amax(dim=0)), *_summary(similarity.amax(dim=1))]
