"""GLEU (Wu et al., 2016): the lesser of n-gram precision and recall."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

from backtalk.metrics.metric import Floats, Metric, ratio
from backtalk.metrics.tokenisation import tokeniser, tokeniser_name


class Gleu(Metric):
    """nltk's `corpus_gleu` times 100. It is counted here because nltk returns only the quotient.

    Statistics, against the best reference: matching 1- to 4-grams, and those of the longer side.
    """

    name = "GLEU"
    width = 2

    def __init__(self, language: str) -> None:
        super().__init__(f"case:mixed|tok:{tokeniser_name(language)}|n:1-4|nltk:{version('nltk')}")
        self._split = tokeniser(language)

    def _ngrams(self, text: str) -> Counter[tuple[str, ...]]:
        tokens = tuple(self._split(text))
        return Counter(tokens[i : i + n] for n in range(1, 5) for i in range(len(tokens) - n + 1))

    def _count(self, translation: str, references: Sequence[str]) -> Sequence[float]:
        translated = self._ngrams(translation)
        counts = [
            ((translated & expected).total(), max(translated.total(), expected.total()))
            for expected in map(self._ngrams, references)
            if translated or expected
        ]
        return max(counts, key=lambda count: count[0] / count[1], default=(0, 0))

    def score(self, totals: Floats) -> Floats:
        return 100 * ratio(totals[..., 0], totals[..., 1])
