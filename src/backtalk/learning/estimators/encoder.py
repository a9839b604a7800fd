"""The default estimator: small heads on the features of a frozen multilingual encoder and a frozen translator."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from backtalk.learning.estimators.network import EstimatorNetwork, TranslationPair
from backtalk.learning.training.examples import ExampleBuilder, Target, Unusable
from backtalk.learning.training.step import token_surprisals
from backtalk.models.policy import Policy
from backtalk.models.text_encoder import TextEncoder, similarities
from backtalk.progress import ProgressCallback
from backtalk.text.defects import is_copy, is_repeating, loses_numbers
from backtalk.text.words import distinct_words, find_words

_SCALARS = 48
"""The number of scalar features at the start of a pair's feature vector. The sentence embeddings follow them."""

_CHUNK = 256
_QUANTILES = (0.0, 0.1, 0.5)


class FeatureReader:
    """Without a `policy`, the features that come from a translator's probabilities are constant."""

    def __init__(self, policy: Policy | None, encoder: TextEncoder):
        self._policy, self._encoder = policy, encoder
        self._builder = ExampleBuilder(policy, ()) if policy else None
        self.size: int = _SCALARS + 2 * encoder.width

    @torch.no_grad()
    def __call__(self, pairs: Sequence[TranslationPair], advance: ProgressCallback) -> list[Tensor]:
        features = []
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            encoded = self._encoder([text for pair in chunk for text in pair])
            for (source, translation), surprise in zip(chunk, self._surprises(chunk), strict=True):
                left, right = encoded[source].states, encoded[translation].states
                embeddings = left[-1].mean(dim=0), right[-1].mean(dim=0)
                alignment = [*_alignment_features(left[0], right[0]), *_alignment_features(left[1], right[1])]
                similarity = torch.cosine_similarity(*embeddings, dim=0)
                scalars = torch.tensor([*_surface_features(source, translation), *surprise, *alignment, similarity])
                features.append(torch.cat([scalars, embeddings[1], (embeddings[0] - embeddings[1]).abs()]))
            advance(len(features) / len(pairs))
        return features

    def _surprises(self, pairs: Sequence[TranslationPair]) -> list[list[float]]:
        if self._policy is None or self._builder is None:
            return [_surprise_features([])] * len(pairs)
        examples = []
        for number, (source, translation) in enumerate(pairs):
            try:
                examples += self._builder(Target((number,), source, translation, by_model=False))
            except Unusable:
                continue
        tokens: list[list[Tensor]] = [[] for _ in pairs]
        rows = token_surprisals(self._policy, [each.prompt for each in examples], [each.output for each in examples])
        for example, row in zip(examples, rows, strict=True):
            tokens[example.records[0]].append(row)
        return [_surprise_features(sentences) for sentences in tokens]


def _summary(values: Tensor) -> list[float]:
    return [values.mean().item(), *values.quantile(values.new_tensor(_QUANTILES)).tolist()]


def _surface_features(source: str, translation: str) -> list[float]:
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


def _surprise_features(sentences: list[Tensor]) -> list[float]:
    """Return 18 statistics of the tokens' log-probabilities, the best tokens', and the gaps between the two."""
    tokens = torch.cat(sentences) if sentences else torch.tensor([[-10.0, -10.0, 0.0]])
    # Without a second logarithm, a few very unlikely tokens would dominate the statistics.
    chosen, gap, best = (-tokens).clamp(min=0).log1p().unbind(dim=1)
    shares = [(gap > limit).float().mean().item() for limit in (1e-6, 1.0, 2.0)]
    summaries = [value for each in (chosen, gap, best) for value in _summary(-each)]
    return [*summaries, *shares, chosen.sum().log1p().item(), chosen[-1].item(), not sentences]


def _alignment_features(source: Tensor, translation: Tensor) -> list[float]:
    """Return 8 statistics of how well each token of either side is matched by a token of the other side."""
    similarity = similarities(source, translation)
    return [*_summary(similarity.amax(dim=0)), *_summary(similarity.amax(dim=1))]


_HIDDEN = 32
# Embeddings have many entries and carry little signal, so their term is scaled down, and learns slowly.
_EMBEDDING_SCALE = 0.05
# Damage costs this many standard deviations of the estimates, and at least this share of the reward. Damaged texts
# then rank below real translations, but the few real translations that look damaged do not dominate the variance.
_DAMAGE_DEVIATIONS, _MIN_DAMAGE = 5.0, 0.15


def _head() -> nn.Module:
    return nn.Sequential(nn.Linear(_SCALARS, _HIDDEN), nn.GELU(), nn.Dropout(0.2), nn.Linear(_HIDDEN, 1))


class EncoderHeads(EstimatorNetwork):
    learning_rate = 2e-3
    weight_decay = 0.1
    detects_damage = True
    centre: Tensor
    spread: Tensor
    damage: Tensor

    def __init__(self, reader: FeatureReader):
        super().__init__()
        self._reader = reader
        self.register_buffer("centre", torch.zeros(reader.size))
        self.register_buffer("spread", torch.ones(reader.size))
        self.register_buffer("damage", torch.ones(()))
        self.quality, self.sound = _head(), _head()
        self.topic = nn.Sequential(nn.Dropout(0.5), nn.Linear(reader.size - _SCALARS, 1))

    def read(self, pairs: Sequence[TranslationPair], advance: ProgressCallback = lambda share: None) -> list[Tensor]:
        return self._reader(pairs, advance)

    def calibrate(self, inputs: Sequence[Tensor]) -> None:
        features = torch.stack(list(inputs))
        self.centre.copy_(features.mean(dim=0))
        self.spread.copy_(features.std(dim=0).clamp(min=0.02))

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        features = self._standardise(inputs)
        logits: Tensor = self.quality(features[:, :_SCALARS]) + _EMBEDDING_SCALE * self.topic(features[:, _SCALARS:])
        return logits.squeeze(1)

    def intact_logits(self, inputs: Sequence[Tensor]) -> Tensor:
        logits: Tensor = self.sound(self._standardise(inputs)[:, :_SCALARS])
        return logits.squeeze(1)

    @torch.no_grad()
    def calibrate_damage(self, inputs: Sequence[Tensor]) -> None:
        rewards = super().reward(inputs)
        self.damage.copy_((_DAMAGE_DEVIATIONS * rewards.std() / rewards.mean()).clamp(_MIN_DAMAGE, 1.0))

    def reward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return [B] rewards, lowered for the texts that are more likely damaged than not."""
        return super().reward(inputs) * (1 - self.damage * (1 - 2 * self.intact_logits(inputs).sigmoid()).clamp(min=0))

    def _standardise(self, inputs: Sequence[Tensor]) -> Tensor:
        return ((torch.stack(list(inputs)).to(self.centre.device) - self.centre) / self.spread).clamp(-6, 6)
