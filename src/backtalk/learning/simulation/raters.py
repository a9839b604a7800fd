"""Simulated raters, who answer from a reference, with the bias and the noise that people have."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rapidfuzz.distance import Levenshtein

from backtalk.errors import InputError
from backtalk.evidence.metrics.rewards import MetricReward
from backtalk.feedback.record import Record
from backtalk.feedback.teachers import RewardContext
from backtalk.settings import RaterSettings
from backtalk.text.edits import common_run_lengths, word_edits
from backtalk.text.words import CharRange, distinct_words, find_words, join_marked, mark_words


def mark_by_edits(translation: str, reference: str) -> list[CharRange]:
    """Return the spans that the shortest word edit replaces or deletes, and an empty span for each insertion."""
    return [wrong for wrong, _ in word_edits(translation, reference)]


def mark_by_substrings(translation: str, reference: str) -> list[CharRange]:
    """Return the spans outside the longest runs of words that the reference also has (Kreutzer, 2020, §7.2.1)."""
    words, right = find_words(translation, signs=True), [word[0] for word in find_words(reference, signs=True)]
    runs = common_run_lengths([word[0] for word in words], right)
    longest = max([1, *runs])
    shared = [(words[last - run + 1].start(), words[last].end()) for last, run in enumerate(runs) if run == longest]
    return join_marked([(word, not is_shared) for word, is_shared in mark_words(translation, shared)])


SIMULATED_KINDS = ("rating", "score", "preference", "marking", "correction", "query")

_TIE = 0.02
_SHORTEST_QUERY_WORD = 4

Fields = dict[str, Any]


@dataclass(frozen=True)
class ShownTranslation:
    """What a rater is shown, together with the reference from which the answer is simulated."""

    source: str
    translation: str
    reference: str
    other: str | None = None
    log_prob: float | None = None


@dataclass(frozen=True)
class _Rater:
    """`bias` is added to every quality that the rater perceives. A `bad` rater answers at random."""

    name: str
    bias: float
    bad: bool


class SimulatedRaters:
    """A group of raters who give one kind of feedback. `settings.repeats` of them answer each question."""

    def __init__(self, kind: str, settings: RaterSettings, language: str, seed: int):
        if kind not in SIMULATED_KINDS:
            raise InputError(f"There is no kind `{kind}`. Choose from {', '.join(SIMULATED_KINDS)}.")
        self._answer: Callable[[_Rater, ShownTranslation], Fields | None] = getattr(self, f"_{kind}")
        self._settings, self._rng = settings, random.Random(seed)
        self._metric = MetricReward.named(settings.metric, language)
        bad = round(settings.bad_raters * settings.raters)
        self._raters = [
            _Rater(f"simulated-{number}", self._rng.gauss(0, settings.bias), number > settings.raters - bad)
            for number in range(1, settings.raters + 1)
        ]

    def ask(self, shown: ShownTranslation) -> list[Record]:
        """Return a record from each rater who was asked and had something to say."""
        fields = {"source": shown.source, "translation": shown.translation, "log_prob": shown.log_prob}
        return [
            Record.model_validate({**fields, **answer, "rater": rater.name, "origin": "simulated"})
            for rater in self._rng.sample(self._raters, self._settings.repeats)
            if (answer := self._answer(rater, shown))
        ]

    def perceive(self, score: float) -> float:
        """Return the quality, from 0 to 1, that a random rater sees in a translation with this metric score."""
        return self._perceived(self._rng.choice(self._raters), score)

    def _quality(self, rater: _Rater, text: str, shown: ShownTranslation) -> float:
        return self._perceived(rater, *self._metric([RewardContext(shown.source, (shown.reference,))], [text]))

    def _perceived(self, rater: _Rater, score: float) -> float:
        if rater.bad:
            return self._rng.random()
        perceived: float = score**self._settings.skew + rater.bias + self._rng.gauss(0, self._settings.noise)
        return min(1.0, max(0.0, perceived))

    def _makes_mistake(self, rater: _Rater) -> bool:
        return self._rng.random() < (0.5 if rater.bad else self._settings.noise)

    def _rating(self, rater: _Rater, shown: ShownTranslation) -> Fields:
        levels = self._settings.levels
        stars = min(levels, 1 + int(levels * self._quality(rater, shown.translation, shown)))
        return {"rating": stars, "scale": (1, levels), "clicks": 1}

    def _score(self, rater: _Rater, shown: ShownTranslation) -> Fields:
        score = round(100 * self._quality(rater, shown.translation, shown), 1)
        return {"rating": score, "scale": (0, 100), "clicks": 1}

    def _preference(self, rater: _Rater, shown: ShownTranslation) -> Fields | None:
        if shown.other in (None, shown.translation):
            return None
        margin = self._quality(rater, shown.translation, shown) - self._quality(rater, shown.other or "", shown)
        preferred = "tie" if abs(margin) < _TIE else "translation" if margin > 0 else "other"
        return {"other": shown.other, "preferred": preferred, "clicks": 1}

    def _marking(self, rater: _Rater, shown: ShownTranslation) -> Fields:
        mark = mark_by_edits if self._settings.marking == "edits" else mark_by_substrings
        stretches = mark(shown.translation, shown.reference)
        omissions = [(start, end) for start, end in stretches if start == end and not self._makes_mistake(rater)]
        words = mark_words(shown.translation, stretches)
        wrong = [marked != self._makes_mistake(rater) for _, marked in words]
        errors = join_marked([(word, marked) for (word, _), marked in zip(words, wrong, strict=True)])
        clicks = sum(wrong) + len(omissions) if self._settings.click_on == "wrong" else wrong.count(False)
        return {"errors": [{"start": start, "end": end} for start, end in sorted(errors + omissions)], "clicks": clicks}

    def _correction(self, rater: _Rater, shown: ShownTranslation) -> Fields:
        text = shown.reference
        for (start, end), (left, right) in reversed(word_edits(shown.translation, shown.reference)):
            if self._makes_mistake(rater):
                kept = shown.translation[start:end]
                text = " ".join(f"{text[:left]}{' ' * (left == right)}{kept}{text[right:]}".split())
        return {"correction": text, "keystrokes": Levenshtein.distance(shown.translation, text)}

    def _query(self, rater: _Rater, shown: ShownTranslation) -> Fields | None:
        def long_words(text: str) -> list[str]:
            words = sorted(distinct_words(text))
            return [word for word in words if len(word) >= _SHORTEST_QUERY_WORD] or words

        right, source_words = long_words(shown.reference), long_words(shown.source)
        words = self._rng.sample(right, min(len(right), self._settings.query_words))
        words = [self._rng.choice(source_words) if self._makes_mistake(rater) and source_words else w for w in words]
        query = " ".join(words)
        return {"query": query, "clicks": 1, "keystrokes": len(query)} if query else None
