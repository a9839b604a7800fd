"""Detecting the language of a text, given the languages that are expected."""

import math
import re
from collections.abc import Collection

from backtalk.text.languages import base_language
from backtalk.text.placeholders import PlaceholderFinder

_MAX_CHARACTERS = 2000
# How far another language must be ahead of the expected ones, in nats. Short texts and names mislead the classifier.
_MARGIN = 20.0
_MENTION = re.compile(r"(?<!\w)[@#]\w[\w.@-]*")
_find_placeholders = PlaceholderFinder()


def detect_language(text: str, expected: Collection[str]) -> tuple[str, float]:
    """Return a language code, and a confidence from 0 to 100.

    The code is one of `expected`, unless the text is clearly in another language. An expected language that the
    classifier lacks is returned with a confidence of 0, since the text would pass for some related language.
    """
    import py3langid

    prose = text[:_MAX_CHARACTERS]
    for placeholder in reversed(_find_placeholders(prose)):
        prose = f"{prose[: placeholder.start]} {prose[placeholder.end :]}"
    prose = _MENTION.sub(" ", prose).strip()
    if not any(map(str.isalpha, prose)):
        return next(iter(expected)), 0.0
    scores: dict[str, float] = {base_language(code): score for code, score in reversed(py3langid.rank(prose))}
    known = [code for code in expected if base_language(code) in scores]
    best = max(scores, key=scores.__getitem__)
    if len(known) < len(expected) and best not in map(base_language, known):
        return next(code for code in expected if code not in known), 0.0
    likeliest = max(known, key=lambda code: scores[base_language(code)])
    code = best if scores[best] - scores[base_language(likeliest)] > _MARGIN else likeliest
    # Dividing by the root of the length is py3langid's own calibration.
    temperature = math.sqrt(len(prose.encode()))
    weights = {each: math.exp((score - scores[best]) / temperature) for each, score in scores.items()}
    return code, round(100 * weights[base_language(code)] / sum(weights.values()), 1)
