"""GLEU (Wu et al., 2016) and METEOR, through nltk."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from importlib.metadata import version
from types import SimpleNamespace

from backtalk.evidence.metrics.metric import Floats, Metric, ratio, tokeniser, tokeniser_name
from backtalk.text.languages import base_language


class Gleu(Metric):
    """nltk's `corpus_gleu` times 100. The n-grams are counted here, because nltk returns only their ratio.

    Statistics, against the best reference: the matching 1- to 4-grams, and all 1- to 4-grams of the longer text.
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


_SNOWBALL = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nb": "norwegian",
    "nl": "dutch",
    "nn": "norwegian",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
}


class Meteor(Metric):
    """The mean of nltk's sentence-level `meteor_score`, times 100.

    Statistics: the score against the best reference, and 1.
    """

    name = "METEOR"
    width = 2

    def __init__(self, language: str) -> None:
        # Importing nltk takes about a second, so it is imported only when METEOR is used.
        from nltk.corpus import wordnet
        from nltk.stem.snowball import SnowballStemmer
        from nltk.translate.meteor_score import meteor_score

        code = base_language(language)
        snowball = _SNOWBALL.get(code)
        stem = lru_cache(maxsize=2**16)(SnowballStemmer(snowball).stem) if snowball else str
        try:
            wordnet_version = wordnet.get_version() if code == "en" else None
        except LookupError:
            wordnet_version = None
        super().__init__(
            f"case:lc|tok:{tokeniser_name(language)}|stem:{f'snowball-{snowball}' if snowball else 'no'}"
            f"|wordnet:{wordnet_version or 'no'}|nltk:{version('nltk')}"
        )
        self._split = tokeniser(language)
        # nltk cannot skip stemming or synonyms, so a missing stage is replaced by a stub that matches nothing new.
        self._meteor = partial(
            meteor_score,
            stemmer=SimpleNamespace(stem=stem),
            wordnet=wordnet if wordnet_version else SimpleNamespace(synsets=lambda word: []),
        )

    def _count(self, translation: str, references: Sequence[str]) -> Sequence[float]:
        return self._meteor(map(self._split, references), self._split(translation)), 1

    def score(self, totals: Floats) -> Floats:
        return 100 * ratio(totals[..., 0], totals[..., 1])
