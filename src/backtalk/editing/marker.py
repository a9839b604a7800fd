"""The automatic marker: a small tagger on the features of frozen models (after Kreutzer, 2020, B.6)."""

import copy
import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from backtalk.editing.words import MEASURES, WordReader
from backtalk.estimators.network import Pair
from backtalk.feedback.record import Record, Span
from backtalk.feedback.teachers import Question
from backtalk.metrics.tagging import best_threshold, measure_tags
from backtalk.progress import Advance
from backtalk.results.online import Tagging
from backtalk.simulation.teachers import Prompt
from backtalk.text.words import find_words, join_marked

_WIDTH, _BATCH, _PATIENCE = 48, 32, 3


@dataclass(frozen=True)
class Tagged:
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
        self.meaning = nn.Sequential(nn.Dropout(0.4), nn.Linear(size - MEASURES, _WIDTH), nn.GELU(), nn.Dropout(0.2))
        self.context = nn.GRU(MEASURES + _WIDTH, _WIDTH, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(MEASURES + 3 * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))

    def forward(self, texts: Sequence[Tensor]) -> Tensor:
        """Return the logit of being wrong, for all words in a row. Each text has at least one."""
        features = ((torch.cat(list(texts)).float() - self.centre) / self.spread).clamp(-6, 6)
        words = torch.cat([features[:, :MEASURES], self.meaning(features[:, MEASURES:])], dim=1)
        around, _ = self.context(pack_sequence(list(words.split([len(text) for text in texts])), enforce_sorted=False))
        logits: Tensor = self.head(torch.cat([words, torch.cat(unpack_sequence(around))], dim=1))
        return logits.squeeze(1)

    @torch.no_grad()
    def logits(self, texts: Sequence[Tensor]) -> Tensor:
        self.eval()
        filled = [text for text in texts if len(text)]
        return torch.cat([torch.zeros(0), *(self(filled[at : at + 256]) for at in range(0, len(filled), 256))])

    def measure(self, texts: Sequence[Tagged]) -> Tagging:
        return measure_tags(_labels(texts), (self.logits([text.features for text in texts]) > self.threshold).numpy())

    def fit(self, data: Sequence[Tagged], stop: Sequence[Tagged], epochs: int, seed: int, advance: Advance) -> None:
        """Keep the epoch and the threshold with the best MCC on `stop`."""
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
            threshold, mcc = best_threshold(_labels(stop), self.logits([text.features for text in stop]).numpy())
            self.threshold.fill_(threshold)
            if mcc > best[0]:
                best = mcc, epoch, copy.deepcopy(self.state_dict())
            elif epoch - best[1] >= _PATIENCE:
                break
            advance((epoch + 1) / epochs)
        self.load_state_dict(best[2])


class Marker(Prompt):
    """As a teacher it answers markings, at no cost."""

    def __init__(self, name: str, reader: WordReader, tagger: Tagger):
        super().__init__()
        self.name, self._reader, self._tagger = name, reader, tagger

    def mark(self, pairs: Sequence[Pair], advance: Advance = lambda share: None) -> list[Record]:
        """Return a model-labelled record for each translation. Its origin is `simulated`, so it never judges."""
        wrong = iter((self._tagger.logits(self._reader(pairs, advance)) > self._tagger.threshold).tolist())
        return [
            Record(
                source=source,
                translation=text,
                errors=tuple(
                    Span(start=start, end=end)
                    for start, end in join_marked([(word, next(wrong)) for word in find_words(text, signs=True)])
                ),
                rater=self.name,
                origin="simulated",
                extra={"labelled_by": "model"},
            )
            for source, text in pairs
        ]

    def answer(self, questions: Sequence[Question]) -> list[Record]:
        return self.mark([(question.source, question.translation) for question in questions])


def _labels(texts: Sequence[Tagged]) -> np.ndarray:
    return np.array([wrong for text in texts for wrong in text.wrong], dtype=bool)
