"""Reading candidates of any engines from JSON Lines, and computing features from their texts."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist

from backtalk.errors import InputError, explain
from backtalk.feedback.record import Name, Text
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.jsonl import entries_of
from backtalk.formats.rows import BadRow
from backtalk.learning.loglinear.readers.nbest import rank
from backtalk.learning.loglinear.readers.weights import MAX_VALUE
from backtalk.learning.loglinear.space import Candidates, FeatureIndex
from backtalk.text.words import find_words

# All pairs of a source's candidates are compared, which takes quadratic time.
MAX_JSON_CANDIDATES = 1000

Scorer = Callable[[Sequence[tuple[str, str]]], Sequence[float]]
"""Returns a score for each pair of a source and a translation."""
_Value = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]


class _JsonCandidate(BaseModel):
    translation: Text = Field(validation_alias=AliasChoices("translation", "text"))
    system: Name | None = Field(None, validation_alias=AliasChoices("system", "engine"))
    score: _Value | None = Field(None, validation_alias=AliasChoices("score", "log_prob"))
    features: dict[str, _Value] = {}


def _listed(given: Any) -> Any:
    if isinstance(given, dict):
        return [{"system": system, "translation": text} for system, text in given.items()]
    if isinstance(given, list):
        return [{"translation": each} if isinstance(each, str) else each for each in given]
    return given


class _JsonLine(BaseModel):
    source: Text
    candidates: Annotated[
        list[_JsonCandidate], BeforeValidator(_listed), Field(min_length=1, max_length=MAX_JSON_CANDIDATES)
    ]


def read_candidates(
    file: TextFile, features: FeatureIndex, sparse: bool, scorers: Mapping[str, Scorer]
) -> Iterator[Candidates]:
    lines = list(_lines(file))
    pairs = [(line.source, each.translation) for line in lines for each in line.candidates]
    scores = {name: iter(scorer(pairs)) for name, scorer in scorers.items()}
    for line in lines:
        rows = [row | {name: next(values) for name, values in scores.items()} for row in _text_features(line, sparse)]
        yield Candidates([each.translation for each in line.candidates], list(map(features.row, rows)), line.source)


def _lines(file: TextFile) -> Iterator[_JsonLine]:
    """Yield each source's candidates, which are either in one line or in consecutive lines with that source."""

    def objects() -> Iterator[tuple[str, dict[str, Any]]]:
        for entry in entries_of(file):
            if isinstance(entry, BadRow):
                raise InputError(f"{entry.place}: {entry.cause}.")
            yield entry

    for _, group in groupby(
        objects(), key=lambda each: each[0] if "candidates" in each[1] else [each[1].get("source")]
    ):
        places, given = zip(*group, strict=True)
        try:
            line = _JsonLine.model_validate({"candidates": list(given)} | given[0])
        except ValidationError as error:
            raise InputError(f"{places[0]}: {explain(error)}.") from None
        if len({each.score is None for each in line.candidates}) > 1:
            raise InputError(f"{places[0]}: some of the candidates lack a `score`. Give one for all, or for none.")
        yield line


def _text_features(line: _JsonLine, sparse: bool) -> Iterator[dict[str, float]]:
    texts = [each.translation for each in line.candidates]
    words = [[word[0] for word in find_words(text, signs=True)] for text in texts]
    lengths = np.log1p([len(text) for text in texts]) - math.log1p(len(line.source))
    columns = {
        "length": lengths,
        "unusual_length": abs(lengths - np.median(lengths)),
        "character_agreement": _agreement(texts),
        "word_agreement": _agreement(words),
        "copy": cdist([line.source], texts, scorer=Indel.normalized_similarity)[0],
        "repetition": [1 - len(set(tokens)) / max(1, len(tokens)) for tokens in words],
    }
    for at, candidate in enumerate(line.candidates):
        row = {name: float(column[at]) for name, column in columns.items()} | rank(at) | candidate.features
        row |= {} if candidate.score is None else {"score": candidate.score}
        row |= {} if candidate.system is None else {f"engine={candidate.system}": 1.0}
        yield row | (Counter(f"word:{word}" for word in words[at]) if sparse else {})


def _agreement(texts: Sequence[Any]) -> Any:
    return (cdist(texts, texts, scorer=Indel.normalized_similarity).sum(axis=1) - 1) / max(1, len(texts) - 1)
