"""The automatic marker: a small tagger on the features of two frozen models (after Kreutzer, 2020, B.6)."""

import copy
import math
import random
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from backtalk.evidence.metrics.tagging import best_threshold, measure_tags
from backtalk.feedback.record import Record, Span
from backtalk.feedback.teachers import Question
from backtalk.learning.estimators.network import TranslationPair
from backtalk.learning.simulation.teachers import ImmediateTeacher
from backtalk.learning.training.examples import ExampleBuilder, Target, Unusable
from backtalk.learning.training.step import token_surprisals
from backtalk.models.policy import Policy
from backtalk.models.text_encoder import Encoded, TextEncoder, similarities
from backtalk.progress import ProgressCallback
from backtalk.results.online import Tagging
from backtalk.text.words import CharRange, distinct_words, find_words, join_marked

_SCALARS = 18
"""The number of scalar features at the start of a word's feature vector. The encoder's state follows them."""

_CHUNK = 256

_TokenRows = tuple[list[CharRange], Tensor]
"""The span of each token in a text, and a row of values for each token."""


class WordReader:
    def __init__(self, policy: Policy, encoder: TextEncoder):
        self._policy, self._encoder, self._builder = policy, encoder, ExampleBuilder(policy, ())
        self.size = _SCALARS + encoder.width

    def __call__(self, pairs: Sequence[TranslationPair], advance: ProgressCallback) -> list[Tensor]:
        """Return [W, size] float16 features for the words and punctuation marks of each translation."""
        features = []
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            encoded = self._encoder([text for pair in chunk for text in pair])
            for (source, text), surprise in zip(chunk, self._surprises(chunk), strict=True):
                words = [word.span() for word in find_words(text, signs=True)]
                surface = _surface_features(source, text)
                states = _encoder_features(words, encoded[source], encoded[text])
                features.append(torch.cat([surface, _surprise_features(words, surprise), states], dim=1).half())
            advance(len(features) / len(pairs))
        return features

    def _surprises(self, pairs: Sequence[TranslationPair]) -> list[_TokenRows]:
        """Return each token's `surprises` under the translator, joined with those of the next token."""
        sentences = []
        for number, (source, text) in enumerate(pairs):
            for original, masked, _ in self._builder.sentences(source, text, by_model=True):
                with suppress(Unusable):
                    example = self._builder.example(Target((number,), source, text, True), original, masked)
                    at = (*masked.origins, masked.origins[-1] + 1)
                    offsets = self._policy.vocabulary.encode_target(masked.text).offsets
                    sentences.append((example, [(at[start], at[max(start, end - 1)] + 1) for start, end in offsets]))
        spans: list[list[CharRange]] = [[] for _ in pairs]
        values = [[torch.zeros(0, 6)] for _ in pairs]
        prompts, outputs = ([getattr(example, name) for example, _ in sentences] for name in ("prompt", "output"))
        for (example, tokens), rows in zip(sentences, token_surprisals(self._policy, prompts, outputs), strict=True):
            spans[example.records[0]] += tokens
            values[example.records[0]].append(torch.cat([rows[:-1], rows[1:]], dim=1))
        return [(tokens, torch.cat(rows)) for tokens, rows in zip(spans, values, strict=True)]


def _overlap(words: Sequence[CharRange], tokens: Sequence[CharRange]) -> tuple[Tensor, Tensor]:
    """Return [N] word indices and [N] token indices, with an entry for each word and token that overlap."""
    starts, ends = [start for start, _ in words], [end for _, end in words]
    entries = [
        (word, token)
        for token, (start, end) in enumerate(tokens)
        for word in range(bisect_right(ends, start), bisect_left(starts, end))
    ]
    indices = torch.tensor(entries, dtype=torch.long).reshape(-1, 2)
    return indices[:, 0], indices[:, 1]


def _by_word(words: int, word: Tensor, rows: Tensor, reduction: str) -> Tensor:
    """Reduce [N, K] rows to [W, K], given the [N] word index of each row. A word without rows gets zeros."""
    zeros = rows.new_zeros(words, rows.shape[1])
    return zeros.scatter_reduce(0, word[:, None].expand_as(rows), rows, reduction, include_self=False)


def _surface_features(source: str, text: str) -> Tensor:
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


def _surprise_features(words: Sequence[CharRange], tokens: _TokenRows) -> Tensor:
    """Return [W, 10]: sums and maxima of the surprise at a word's tokens, the surprise after them, and their count."""
    word, token = _overlap(words, tokens[0])
    if not len(word):
        return torch.zeros(len(words), 10)
    values, count = -tokens[1], word.bincount(minlength=len(words))[:, None]
    total, largest = (_by_word(len(words), word, values[token, :3], reduction) for reduction in ("sum", "amax"))
    last = _by_word(len(words), word, token[:, None], "amax")[:, 0]
    return torch.cat([total, largest, values[last, 3:] * (count > 0), count], dim=1).clamp(min=0).log1p()


def _encoder_features(words: Sequence[CharRange], source: Encoded, text: Encoded) -> Tensor:
    """Return [W, 2 + H]: each word's best similarity to a source token in two layers, and the word's state."""
    word, token = _overlap(words, text.offsets)
    matches = [similarities(*layer).amax(dim=0)[:, None] for layer in zip(source.states, text.states, strict=True)]
    return _by_word(len(words), word, torch.cat([*matches, text.states[0]], dim=1)[token], "mean")


_WIDTH, _BATCH, _PATIENCE = 48, 32, 3


@dataclass(frozen=True)
class TaggedWords:
    """A translation's [W, F] word features, and which words are wrong."""

    features: Tensor
    wrong: list[bool]


class Tagger(nn.Module):
    centre: Tensor
    spread: Tensor
    threshold: Tensor

    def __init__(self, size: int):
        super().__init__()
        for name, values in ("centre", torch.zeros(size)), ("spread", torch.ones(size)), ("threshold", torch.zeros(())):
            self.register_buffer(name, values)
        self.meaning = nn.Sequential(nn.Dropout(0.4), nn.Linear(size - _SCALARS, _WIDTH), nn.GELU(), nn.Dropout(0.2))
        self.context = nn.GRU(_SCALARS + _WIDTH, _WIDTH, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(_SCALARS + 3 * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))

    def forward(self, texts: Sequence[Tensor]) -> Tensor:
        """Return each word's logit of being wrong, concatenated over the texts. No text may be empty."""
        features = ((torch.cat(list(texts)).float() - self.centre) / self.spread).clamp(-6, 6)
        words = torch.cat([features[:, :_SCALARS], self.meaning(features[:, _SCALARS:])], dim=1)
        around, _ = self.context(pack_sequence(list(words.split([len(text) for text in texts])), enforce_sorted=False))
        logits: Tensor = self.head(torch.cat([words, torch.cat(unpack_sequence(around))], dim=1))
        return logits.squeeze(1)

    @torch.no_grad()
    def logits(self, texts: Sequence[Tensor]) -> Tensor:
        self.eval()
        filled = [text for text in texts if len(text)]
        return torch.cat([torch.zeros(0), *(self(filled[at : at + 256]) for at in range(0, len(filled), 256))])

    def measure(self, texts: Sequence[TaggedWords]) -> Tagging:
        return measure_tags(_labels(texts), (self.logits([text.features for text in texts]) > self.threshold).numpy())

    def fit(
        self,
        data: Sequence[TaggedWords],
        validation: Sequence[TaggedWords],
        epochs: int,
        seed: int,
        advance: ProgressCallback,
    ) -> None:
        """Train the tagger, and keep the epoch and the threshold with the best validation MCC."""
        rng, share = random.Random(seed), _labels(data).mean()
        sample = torch.cat([text.features for text in rng.sample(data, min(len(data), 1000))]).float()
        self.centre.copy_(sample.mean(dim=0))
        self.spread.copy_(sample.std(dim=0).clamp(min=0.02))
        loss = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(((1 - share) / share) ** 0.5))
        optimizer = torch.optim.AdamW(self.parameters(), 2e-3, weight_decay=0.05)
        best, size = (-2.0, 0, self.state_dict()), min(_BATCH, max(4, len(data) // 16))
        for epoch in range(epochs):
            self.train()
            order = rng.sample(data, len(data))
            for batch in (order[at : at + size] for at in range(0, len(order), size)):
                loss(self([text.features for text in batch]), torch.from_numpy(_labels(batch)).float()).backward()
                optimizer.step()
                optimizer.zero_grad()
            logits = self.logits([text.features for text in validation])
            threshold, mcc = best_threshold(_labels(validation), logits.numpy())
            self.threshold.fill_(threshold)
            if mcc > best[0]:
                best = mcc, epoch, copy.deepcopy(self.state_dict())
            elif epoch - best[1] >= _PATIENCE:
                break
            advance((epoch + 1) / epochs)
        self.load_state_dict(best[2])


class Marker(ImmediateTeacher):
    """Marks errors with a trained tagger. As a teacher, the marker answers requests for markings at no cost."""

    def __init__(self, name: str, reader: WordReader, tagger: Tagger):
        super().__init__()
        self.name, self._reader, self._tagger = name, reader, tagger

    def mark(self, pairs: Sequence[TranslationPair], advance: ProgressCallback = lambda share: None) -> list[Record]:
        """Return a model-labelled record for each translation. The origin `simulated` keeps it out of verdicts."""
        wrong = iter((self._tagger.logits(self._reader(pairs, advance)) > self._tagger.threshold).tolist())
        records, extra = [], {"labelled_by": "model"}
        for source, text in pairs:
            spans = join_marked([(word, next(wrong)) for word in find_words(text, signs=True)])
            errors = tuple(Span(start=start, end=end) for start, end in spans)
            records.append(
                Record(source=source, translation=text, errors=errors, rater=self.name, origin="simulated", extra=extra)
            )
        return records

    def answer(self, questions: Sequence[Question]) -> list[Record]:
        return self.mark([(question.source, question.translation) for question in questions])


def _labels(texts: Sequence[TaggedWords]) -> np.ndarray:
    return np.array([wrong for text in texts for wrong in text.wrong], dtype=bool)
