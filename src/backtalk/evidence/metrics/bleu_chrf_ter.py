"""BLEU, chrF and TER. sacrebleu counts the statistics, and its formulas are reimplemented here for arrays."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
import sacrebleu
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics.base import Metric as Counter

from backtalk.evidence.metrics.metric import Floats, Metric, ratio, tokeniser, tokeniser_name

# Beyond this many words, TER's search for shifts takes several seconds per segment.
_MAX_WORDS_TO_SHIFT = 256
_NO_SHIFTS = "|long:noshifts"


class _SacrebleuMetric(Metric):
    def __init__(self, counter: Counter) -> None:
        # sacrebleu gives no signature until it has scored something.
        counter.corpus_score([""], [[""]])
        super().__init__(counter.get_signature().format().removeprefix("nrefs:1|"))
        self._counter = counter

    def _count(self, translation: str, references: Sequence[str]) -> Sequence[float]:
        # sacrebleu's own paired tests use this method; nothing public returns chrF's counts.
        rows: list[list[float]] = self._counter._extract_corpus_statistics(
            [translation], [[reference] for reference in references]
        )
        return rows[0]


class Bleu(_SacrebleuMetric):
    """BLEU with exponential smoothing. It is 0 where no translation has four tokens.

    Statistics: translation length, closest reference length, matching 1- to 4-grams, all 1- to 4-grams.
    """

    name = "BLEU"
    width = 10

    def __init__(self, language: str) -> None:
        super().__init__(sacrebleu.BLEU(tokenize=tokeniser_name(language)))

    def score(self, totals: Floats) -> Floats:
        matches, ngrams = totals[..., 2:6], totals[..., 6:]
        unmatched = matches == 0
        smoothed = np.where(unmatched, 0.5 ** unmatched.cumsum(axis=-1), matches)
        precision = ratio(smoothed, ngrams).prod(axis=-1) ** 0.25
        brevity = np.exp(np.minimum(0, 1 - ratio(totals[..., 1], totals[..., 0])))
        return np.where(unmatched.all(axis=-1), 0.0, 100 * brevity * precision)

    def smoothed(self, totals: Floats) -> Floats:
        """Return BLEU with 1 added to the counts above unigrams (Lin and Och, 2004), for single sentences."""
        padded = totals + np.array([0, 0, 0, 1, 1, 1, 0, 1, 1, 1])
        return np.where(totals[..., 2] == 0, 0.0, self.score(padded))


class Chrf(_SacrebleuMetric):
    """chrF2: the F2 score of precision and recall, each averaged over character 1- to 6-grams.

    Statistics, for each order: n-grams of the translation, of the best reference, and of both.
    """

    name = "chrF"
    width = 18

    def __init__(self) -> None:
        super().__init__(sacrebleu.CHRF())

    def score(self, totals: Floats) -> Floats:
        translated, expected, matches = totals[..., 0::3], totals[..., 1::3], totals[..., 2::3]
        orders = ((translated > 0) & (expected > 0)).sum(axis=-1)
        precision = ratio(ratio(matches, translated).sum(axis=-1), orders)
        recall = ratio(ratio(matches, expected).sum(axis=-1), orders)
        return 100 * ratio(5 * precision * recall, 4 * precision + recall)


class Ter(_SacrebleuMetric):
    """Edits per 100 reference words, so it can pass 100.

    If either side has over 256 words, no shifts are searched for, so a moved phrase counts word by word. The
    signature says so once such a segment has been counted.

    Statistics: fewest edits to any reference, mean reference length.
    """

    name = "TER"
    higher_is_better = False
    width = 2

    def __init__(self, language: str) -> None:
        tokens = tokeniser_name(language)
        super().__init__(sacrebleu.TER(normalized=tokens == "zh", asian_support=tokens == "zh"))
        # sacrebleu's Asian support splits Han characters, but leaves a run of kana or Thai as one word.
        self._split = tokeniser(language) if tokens == "char" else None
        if self._split:
            self._settings = f"pretok:char|{self._settings}"

    def _count(self, translation: str, references: Sequence[str]) -> Sequence[float]:
        if self._split:
            translation, *references = (" ".join(self._split(text)) for text in (translation, *references))
        words, *expected = (self._counter._preprocess_segment(text).split() for text in (translation, *references))
        if max(map(len, [words, *expected])) <= _MAX_WORDS_TO_SHIFT:
            return super()._count(translation, references)
        self._settings = self._settings.removesuffix(_NO_SHIFTS) + _NO_SHIFTS
        return min(Levenshtein.distance(words, each) for each in expected), fmean(map(len, expected))

    def score(self, totals: Floats) -> Floats:
        edits, length = totals[..., 0], totals[..., 1]
        return np.where(length > 0, 100 * ratio(edits, length), 100.0 * (edits > 0))


def length_ratio(translations: Sequence[str], references: Sequence[Sequence[str]], target_language: str) -> float:
    """Return the translations' length in BLEU tokens, divided by the length of the closest references."""
    totals = Bleu(target_language).statistics(translations, references).sum(axis=0)
    return float(ratio(totals[0], totals[1]))
