"""Finding the terms that reviewers keep correcting, from the phrases that occur together. No model is needed.

A source phrase and a target phrase are paired by their Dice coefficient, 2 * |S & T| / (|S| + |T|), where S and T are
the lines that have the phrase in their source and in their correction. The best pairs claim their words first, so that
a word of a line counts for one term only (competitive linking).
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Indel

from backtalk.text.function_words import function_words
from backtalk.text.inflection import base_forms
from backtalk.text.languages import UNSPACED, base_language
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.words import find_words

_MIN_COUNT, _MIN_DICE = 2, 0.5
# A translation that is less similar to its correction was rewritten, and says nothing about single terms.
_MIN_SIMILARITY = 0.4
_MIN_REPLACED_DICE = 0.25
_MAX_WORDS, _MAX_CHARACTERS = 3, 6
# In a language without a list of function words, a word that is in this share of so many lines is taken to be one.
_COMMON_SHARE, _COMMON_MIN_LINES = 0.1, 20
_INSIDE_PHRASE = re.compile(r"[ \u00a0'’-]?")
_find_placeholders = PlaceholderFinder()

Phrase = tuple[str, ...]
"""The words of a phrase, each in its case-folded dictionary form."""


@dataclass(frozen=True)
class CorrectedTerm:
    """In `count` lines with `source`, the reviewers wrote `target`, most often in place of `replaced`."""

    source: str
    target: str
    replaced: str | None
    count: int


class _Occurrence(NamedTuple):
    text: str
    positions: range


class _Phrases:
    """The phrases of each of some texts in one language. No phrase begins or ends with a function word."""

    def __init__(self, texts: Sequence[str], language: str):
        language = base_language(language)
        self._longest = _MAX_CHARACTERS if language in UNSPACED else _MAX_WORDS
        frequency = Counter(word for text in texts for word in {each[0].casefold() for each in find_words(text)})
        common = max(_COMMON_MIN_LINES, _COMMON_SHARE * len(texts))
        self.function_words = function_words(language) or {word for word, n in frequency.items() if n >= common}
        content_words = frequency.keys() - self.function_words
        self._dictionary_form = {
            word: min(base_forms(word, language, verb=False) & content_words, key=lambda form: (len(form), form))
            for word in content_words
        }
        self.by_line = [dict(self._find(text)) for text in texts]

    def _find(self, text: str) -> Iterator[tuple[Phrase, _Occurrence]]:
        placeholders = _find_placeholders(text)
        words = [word for word in find_words(text) if not any(p.start <= word.start() < p.end for p in placeholders)]
        forms = [self._dictionary_form.get(word[0].casefold(), word[0].casefold()) for word in words]
        is_edge = [form not in self.function_words and not form[0].isdigit() for form in forms]
        for first in (position for position, word in enumerate(words) if is_edge[position]):
            for last in range(first, min(first + self._longest, len(words))):
                if last > first and not _INSIDE_PHRASE.fullmatch(text, words[last - 1].end(), words[last].start()):
                    break
                if is_edge[last] and (len(phrase := text[words[first].start() : words[last].end()]) > 1):
                    yield tuple(forms[first : last + 1]), _Occurrence(phrase, range(first, last + 1))

    def spelling(self, phrase: Phrase, lines: Sequence[int]) -> str:
        """Return the phrase's most frequent spelling, preferring its dictionary form and the inside of a sentence."""
        found = [self.by_line[line][phrase] for line in lines]
        counts = Counter(each.text for each in found)
        inside = {each.text for each in found if each.positions.start}
        return min(counts, key=lambda text: (len(text), text not in inside, -counts[text], text.swapcase()))


def find_corrected_terms(
    lines: Sequence[tuple[str, str, str]], source_language: str, target_language: str
) -> list[CorrectedTerm]:
    """Return the terms in lines of (source, translation, correction), the most often corrected first."""
    lines = [line for line in lines if _is_edit(*line[1:])]
    count = len(lines)
    sources = _Phrases([source for source, _, _ in lines], source_language)
    # The corrections are the lines from 0, and the translations the lines from `count`.
    targets = _Phrases([line[2] for line in lines] + [line[1] for line in lines], target_language)
    corrections, translations = targets.by_line[:count], targets.by_line[count:]
    added = [_new_phrases(targets, line, count + line) for line in range(count)]
    in_sources, in_corrections, in_translations = map(_lines_by_phrase, (sources.by_line, corrections, translations))

    pairs = []
    for source, source_lines in in_sources.items():
        if len(source_lines) < _MIN_COUNT:
            continue
        for target, times in Counter(phrase for line in source_lines for phrase in added[line]).items():
            if times >= _MIN_COUNT and (dice := _dice(source_lines, in_corrections[target])) >= _MIN_DICE:
                corrected = sorted(line for line in source_lines & in_corrections[target] if target in added[line])
                # Few lines agree by chance more easily than many, so the coefficient is discounted.
                pairs.append((dice * times / (times + 1), source, target, corrected))
    pairs.sort(key=lambda pair: (-pair[0], -len(pair[1]), -len(pair[2]), pair[1:3]))

    terms: dict[Phrase, CorrectedTerm] = {}
    claimed: defaultdict[int, set[tuple[str, int]]] = defaultdict(set)
    for _, source, target, corrected in pairs:
        words = {
            line: {("source", position) for position in sources.by_line[line][source].positions}
            | {("target", position) for position in corrections[line][target].positions}
            for line in corrected
        }
        free = [line for line in corrected if claimed[line].isdisjoint(words[line])]
        if source in terms or len(free) < max(_MIN_COUNT, len(corrected) / 2):
            continue
        for line in free:
            claimed[line] |= words[line]
        replaced = _replaced_phrase(targets, corrected, in_translations)
        # If the reviewers replace nothing in particular, more evidence is needed that the model lacks the term.
        if replaced is None and len(corrected) <= max(_MIN_COUNT, len(in_sources[source]) / 2):
            continue
        spellings = sources.spelling(source, sorted(in_sources[source])), targets.spelling(target, corrected)
        terms[source] = CorrectedTerm(*spellings, replaced, len(corrected))
    return sorted(terms.values(), key=lambda term: -term.count)


def _is_edit(translation: str, correction: str) -> bool:
    """Whether a correction keeps enough of the translation. In a very short text, a term may be all that there is."""
    is_short = max(len(find_words(translation)), len(find_words(correction))) <= 2 * _MAX_WORDS
    return is_short or Indel.normalized_similarity(translation.casefold(), correction.casefold()) >= _MIN_SIMILARITY


def _replaced_phrase(targets: _Phrases, corrected: list[int], in_translations: dict[Phrase, set[int]]) -> str | None:
    """Return the phrase that the reviewers removed from these lines repeatedly, and that is typical of them."""
    count = len(targets.by_line) // 2
    removed = _lines_by_phrase([_new_phrases(targets, count + line, line) for line in corrected])
    lines = {phrase: {corrected[index] for index in found} for phrase, found in removed.items()}
    scores = {
        phrase: 2 * len(found) / (len(corrected) + len(in_translations[phrase]))
        for phrase, found in lines.items()
        if len(found) >= _MIN_COUNT
    }
    best = max(scores, key=lambda phrase: (scores[phrase], len(phrase)), default=None)
    if best is None or scores[best] < _MIN_REPLACED_DICE:
        return None
    return targets.spelling(best, [count + line for line in sorted(lines[best])])


def _new_phrases(phrases: _Phrases, line: int, other_line: int) -> dict[Phrase, _Occurrence]:
    """Return the phrases of a line that have a content word which the other line lacks in every form."""
    known = {word for phrase in phrases.by_line[other_line] for word in phrase}
    return {
        phrase: occurrence
        for phrase, occurrence in phrases.by_line[line].items()
        if any(word not in known and word not in phrases.function_words for word in phrase)
    }


def _lines_by_phrase(by_line: Sequence[dict[Phrase, _Occurrence]]) -> dict[Phrase, set[int]]:
    found = defaultdict(set)
    for line, phrases in enumerate(by_line):
        for phrase in phrases:
            found[phrase].add(line)
    return found


def _dice(first: set[int], second: set[int]) -> float:
    return 2 * len(first & second) / (len(first) + len(second))
