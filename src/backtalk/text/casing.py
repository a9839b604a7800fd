"""Sources that people typed without capitals, which throw a model that was trained on edited text."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import regex

# Words without digits, which spares the tokens that stand for placeholders.
_WORD = regex.compile(r"\b[\p{L}\p{M}]+\b")
# Not a tag, a variable, an address or a file's name.
_FIRST_WORD = regex.compile(r"""[\s"'„‚(¿¡\p{Pi}\p{Pd}]*([\p{L}\p{M}]++)(?![\w@_]|[.:/]+\w)""")
_SENTENCE_START = regex.compile(r"[.!?:…]")
# Unless each style has this share of the sources, the other is taken to be intended.
_LEAST_SHARE = 0.05


def lower(sentence: str) -> str:
    return _WORD.sub(lambda word: word[0].lower(), sentence)


def lacks_capital(sentence: str) -> bool:
    first = _FIRST_WORD.match(sentence)
    return first is not None and first[1].islower()


class Casing:
    """What the sources that do have capitals show about them.

    Attributes:
        share: of the sources, those that begin in lower case; 0 unless both styles are common.
    """

    def __init__(self, sources: Iterable[str]):
        sources = list(dict.fromkeys(sources))
        careful = [source for source in sources if not lacks_capital(source)]
        share = 1 - len(careful) / max(1, len(sources))
        self.share = share if _LEAST_SHARE <= share <= 1 - _LEAST_SHARE else 0.0
        forms: Counter[str] = Counter()
        for source in careful if self.share else ():
            for before, word in pairwise(_WORD.finditer(source)):
                forms[word[0]] += not _SENTENCE_START.search(source[before.end() : word.start()])
        usual = (form for form, count in reversed(forms.most_common()) if count > 1 + 2 * forms[form.lower()])
        self._usual = {form.lower(): form for form in usual}

    def restore(self, sentence: str) -> str:
        """Return a sentence that begins in lower case with a capital, and its words as others usually write them."""
        if not (self.share and lacks_capital(sentence)):
            return sentence
        restored = _WORD.sub(lambda word: self._usual.get(word[0], word[0]), sentence)
        return _WORD.sub(lambda word: word[0].capitalize() if word[0].islower() else word[0], restored, count=1)
