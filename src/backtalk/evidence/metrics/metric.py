"""The base class of metrics, and the tokeniser that suits each language."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import sacrebleu
from numpy.typing import NDArray

from backtalk.text.languages import base_language

Floats = NDArray[np.float64]


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Return the quotient of two arrays of one shape, and 0 where the denominator is 0."""
    quotient = np.zeros(np.shape(numerator))
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient


class Metric(ABC):
    """A corpus score that depends on the text only through sums of per-sentence statistics.

    Scoring a resampled corpus therefore takes only one sum, and no text is compared twice.
    """

    name: str
    higher_is_better: bool = True
    width: int
    """K, the number of statistics per sentence."""

    def __init__(self, settings: str) -> None:
        self._settings = settings
        self._reference_count = "1"

    @property
    def signature(self) -> str:
        """The settings that reproduce the score. As in sacrebleu, `nrefs` describes the text counted last."""
        return f"nrefs:{self._reference_count}|{self._settings}"

    def statistics(self, translations: Sequence[str], references: Sequence[Sequence[str]]) -> Floats:
        """Return [N, K] additive statistics, given one or more references for each of N translations."""
        if len(translations) != len(references):
            raise ValueError(f"{len(translations)} translations, but references for {len(references)}")
        if any(isinstance(each, str) or len(each) == 0 for each in references):
            raise ValueError("each translation needs a list of one or more references")
        if counts := {len(each) for each in references}:
            self._reference_count = str(counts.pop()) if len(counts) == 1 else "var"
        rows = np.empty((len(translations), self.width))
        for row, translation, each in zip(rows, translations, references, strict=True):
            row[:] = self._count(translation, each)
        return rows

    @abstractmethod
    def _count(self, translation: str, references: Sequence[str]) -> Sequence[float]:
        """Return the K statistics of one sentence."""

    def overall(self, translations: Sequence[str], references: Sequence[Sequence[str]]) -> float:
        """Return the corpus-level score of the translations."""
        return float(self.score(self.statistics(translations, references).sum(axis=0)))

    @abstractmethod
    def score(self, totals: Floats) -> Floats:
        """Return [...] scores for [..., K] sums of statistics. A single sentence's row gives its sentence score."""


_CHINESE = {"zh", "yue", "wuu", "lzh"}
# These languages have no spaces or too few, and their word segmenters would need further packages.
_BY_CHARACTER = {"ja", "ko", "th", "lo", "km", "my", "shn", "bo", "dz"}


def tokeniser_name(language: str) -> str:
    """Return sacrebleu's name for the tokeniser that suits a language."""
    code = base_language(language)
    if code in _CHINESE:
        return "zh"
    return "char" if code in _BY_CHARACTER else "13a"


def tokeniser(language: str) -> Callable[[str], list[str]]:
    """Return a function from text to the tokens that BLEU counts."""
    spaced = sacrebleu.BLEU(tokenize=tokeniser_name(language)).tokenizer
    return lambda text: spaced(text.rstrip()).split()
