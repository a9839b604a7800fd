"""Restoring capitals in sources that were typed in lower case, which confuse a model trained on edited text."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import regex

# Matches only words without digits, so that the tokens that stand for placeholders keep their case.
_WORD = regex.compile(r"\b[\p{L}\p{M}]+\b")
# Matches the first word, unless it is part of a tag, a variable, an address or a file name.
_FIRST_WORD = regex.compile(r"""[\s"'„‚(¿¡\p{Pi}\p{Pd}]*([\p{L}\p{M}]++)(?![\w@_]|[.:/]+\w)""")
_SENTENCE_START = regex.compile(r"[.!?:…]")
# Capitalised and lower-case sources must each have this share. Otherwise the casing is taken to be intended.
_MIN_SHARE = 0.05


def lower(sentence: str) -> str:
    return _WORD.sub(lambda word: word[0].lower(), sentence)


def lacks_capital(sentence: str) -> bool:
    first = _FIRST_WORD.match(sentence)
    return first is not None and first[1].islower()


class Casing:
    """A truecaser, which learns the usual form of each word from the sources that begin with a capital.

    Attributes:
        share: the share of the sources that begin in lower case, or 0 unless both styles are common.
    """

    def __init__(self, sources: Iterable[str]):
        sources = list(dict.fromkeys(sources))
        capitalised = [source for source in sources if not lacks_capital(source)]
        share = 1 - len(capitalised) / max(1, len(sources))
        self.share = share if _MIN_SHARE <= share <= 1 - _MIN_SHARE else 0.0
        forms: Counter[str] = Counter()
        for source in capitalised if self.share else ():
            for before, word in pairwise(_WORD.finditer(source)):
                forms[word[0]] += not _SENTENCE_START.search(source[before.end() : word.start()])
        usual = (form for form, count in reversed(forms.most_common()) if count > 1 + 2 * forms[form.lower()])
        self._usual = {form.lower(): form for form in usual}

    def restore(self, sentence: str) -> str:
        """If the sentence begins in lower case, capitalise it and give each of its words the usual case."""
        if not (self.share and lacks_capital(sentence)):
            return sentence
        restored = _WORD.sub(lambda word: self._usual.get(word[0], word[0]), sentence)
        return _WORD.sub(lambda word: word[0].capitalize() if word[0].islower() else word[0], restored, count=1)
