"""Splitting a line into the sentences that a model translates one at a time."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import regex

from backtalk.text.languages import base_language
from backtalk.text.placeholders import Placeholder
from backtalk.text.words import Stretch

# The outline of a line is a copy in which each character of a placeholder is replaced by one of these.
_VALUE, _INLINE, _BLOCK = "\ue000", "\ue001", "\n"
_BLOCK_TAG = regex.compile(r"</?(?:p|br|hr|div|li|[uod]l|d[dt]|t[dhr]|table|h[1-6]|title)\b", regex.IGNORECASE)
_CLOSERS = r"""["'’”“»«)\]」』]*"""
_END = regex.compile(
    rf"(?<![.!?…؟।])(?P<stop>[.!?…؟।]++){_CLOSERS}(?={_INLINE}*+\s)|[。！？]+{_CLOSERS}|(?=[\t\n\v\f\r\x85\u2028\u2029])"
)
_BODY = regex.compile(rf"[^\s{_INLINE}](?:.*[^\s{_INLINE}])?", regex.DOTALL)
_WORD_BEFORE = regex.compile(r"(?r)[\w.]*")
_NEXT = regex.compile(rf"[\s{_INLINE}]*+(.?)")
_ABBREVIATIONS = "approx appt apt ave blvd dept etc inc incl jr ltd sr vs"


@cache
def _abbreviations(language: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return two sets of abbreviations: those that never end a sentence, and those that do not before a number."""
    from sacremoses.corpus import NonbreakingPrefixes

    entries = list(NonbreakingPrefixes().words(base_language(language)))
    always = {entry for entry in entries if "#" not in entry} | set(_ABBREVIATIONS.split())
    before_number = {entry.split()[0].lower() for entry in entries if "#" in entry}
    return frozenset(always), frozenset(before_number)


def _ends_sentence(outline: str, end: regex.Match[str], language: str) -> bool:
    if end["stop"] is None:
        return True
    before = _WORD_BEFORE.match(outline, 0, end.start())
    after = _NEXT.match(outline, end.end())
    word, following = before[0] if before else "", after[1] if after else ""
    if following.islower() and (end[0] != end["stop"] or end["stop"] in ("...", "…")):
        return False  # "Really?" she asked; well... maybe
    if end["stop"] != ".":
        return True
    always, before_number = _abbreviations(language)
    # In chat, people write "mr." for "Mr.", and start sentences in lower case too.
    variants = {word, word.capitalize(), word.lower()} if len(word) > 1 else {word}
    dotted = regex.fullmatch(r"(?:\p{L}\.)+\p{L}", word)
    return not (variants & always or dotted or (word.lower() in before_number and following.isdigit()))


def _outline(line: str, placeholders: Sequence[Placeholder]) -> str:
    characters = list(line)
    for placeholder in placeholders:
        fill = _VALUE if placeholder.kind == "value" else _BLOCK if _BLOCK_TAG.match(placeholder.text) else _INLINE
        characters[placeholder.start : placeholder.end] = fill * len(placeholder.text)
    return "".join(characters)


def _trimmed_ranges(outline: str, cuts: Sequence[int]) -> list[Stretch]:
    """Return the range between each two cuts, without surrounding space and inline tags, if it contains a letter."""
    bodies = (_BODY.search(outline, start, end) for start, end in pairwise(cuts))
    return [body.span() for body in bodies if body and any(map(str.isalpha, body[0]))]


def split_sentences(line: str, language: str, placeholders: Sequence[Placeholder]) -> list[Stretch]:
    """Return the ranges of `line` that need translating.

    The text outside these ranges is copied unchanged: white space, tags and emoji around a sentence, and anything
    without a letter.
    """
    outline = _outline(line, placeholders)
    ends = [end.end() for end in _END.finditer(outline) if _ends_sentence(outline, end, language)]
    return _trimmed_ranges(outline, [0, *ends, len(line)])


def split_to_fit(
    line: str, sentences: Sequence[Stretch], placeholders: Sequence[Placeholder], fits: Callable[[Stretch], bool]
) -> list[Stretch]:
    """Halve each sentence until its pieces fit: at a clause if possible, else between words, else anywhere."""
    outline = _outline(line, placeholders)
    inside = {place for placeholder in placeholders for place in range(placeholder.start + 1, placeholder.end)}

    def pieces(sentence: Stretch) -> list[Stretch]:
        if fits(sentence):
            return [sentence]
        start, end = sentence
        quarter = (end - start) // 4
        for boundary, margin in ((r"[;:,](?=\s)|[，、；]", quarter), (r"\s", quarter), (r"(?s).", 0)):
            matches = regex.finditer(boundary, outline, pos=start + margin, endpos=end - margin - 1)
            if places := [match.end() for match in matches if match.end() not in inside]:
                middle = min(places, key=lambda place: abs(2 * place - start - end))
                return [piece for half in _trimmed_ranges(outline, [start, middle, end]) for piece in pieces(half)]
        return [sentence]

    return [piece for sentence in sentences for piece in pieces(sentence)]
