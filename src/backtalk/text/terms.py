"""Finding a glossary's terms in a source, and checking that a translation has them."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import regex

from backtalk.text.inflection import base_forms, forms_by_word, has_rules, inflected_forms, is_infinitive
from backtalk.text.languages import base_language
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.term_case import is_case_sensitive

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--[{_UNSPACED}\p{{Katakana}}ー]]"
# In a script without spaces each character is a token, but a run of katakana is a word. Hyphens count as spaces.
_TOKEN = regex.compile(rf"(?V1){_LETTER}+|[\p{{Katakana}}ー]+|[^\s\-‐‑]\p{{M}}*")
_SPACED_WORD = regex.compile(rf"(?V1){_LETTER}+")
_COMPOUNDING = frozenset({"de", "nl", "af", "sv", "da", "no", "nb", "nn", "is", "fi", "et", "hu"})
# A shorter term is too often a part of another word by chance, as "Art" is of "Karte".
_MIN_COMPOUND_PART = 4
_find_placeholders = PlaceholderFinder()


@dataclass(frozen=True)
class Term:
    """A term and its translation. With `keep` it is a name, whose target is its source and must appear verbatim."""

    source: str
    target: str
    keep: bool = False


@dataclass(frozen=True)
class TermMatch:
    """The range of characters at which a term stands in a source. `inflected` means that it is in another form."""

    start: int
    end: int
    term: Term
    inflected: bool = False


@dataclass(slots=True)
class _TrieNode:
    children: dict[str, "_TrieNode"] = field(default_factory=dict)
    terms: list[Term] = field(default_factory=list)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("’", "'")


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_fold(text))


def _blank_placeholders(text: str) -> str:
    """Overwrite each placeholder with as many null characters, which no term contains."""
    characters = list(text)
    for placeholder in _find_placeholders(text):
        characters[placeholder.start : placeholder.end] = "\0" * len(placeholder.text)
    return "".join(characters)


class Glossary:
    """The terms of one language pair. If two terms have the same source, the later term applies."""

    def __init__(self, terms: Iterable[Term], source_language: str, target_language: str):
        self.terms = tuple(terms)
        self.source_language, self.target_language = base_language(source_language), base_language(target_language)
        self._trie = _TrieNode()
        for term in self.terms:
            node = self._trie
            for token in _tokens(term.source):
                node = node.children.get(token) or node.children.setdefault(token, _TrieNode())
            node.terms.insert(0, term)

    def find(self, text: str) -> list[TermMatch]:
        """Return the terms in a source, in order. Where terms overlap, the longest is chosen.

        Case is ignored, except in kept names and in short acronyms: "WHO" does not match "who".
        """
        if not self.terms:
            return []

        def preference(match: TermMatch) -> tuple[int, bool, bool]:
            return match.start - match.end, match.inflected, not text.startswith(match.term.source, match.start)

        chosen, taken = [], bytearray(len(text))
        for match in sorted(self._all_matches(text), key=preference):
            if not any(taken[match.start : match.end]):
                taken[match.start : match.end] = b"\1" * (match.end - match.start)
                chosen.append(match)
        return sorted(chosen, key=lambda match: match.start)

    def lacking(self, source: str, translation: str) -> list[Term]:
        """Return the source's terms that the translation has in no form, each once."""
        terms = dict.fromkeys(match.term for match in self.find(source))
        if not terms:
            return []
        prose = _blank_placeholders(translation)
        spaced_tokens = f" {' '.join(_tokens(prose))} "
        return [
            term
            for term in terms
            if not (self._has_name(prose, term.target) if term.keep else self._has_term(spaced_tokens, term.target))
        ]

    def _all_matches(self, text: str) -> Iterator[TermMatch]:
        tokens = list(_TOKEN.finditer(_blank_placeholders(text)))
        words = [_fold(token[0]) for token in tokens]
        bases = {word: sorted(base_forms(word, self.source_language, verb=True)) for word in set(words)}
        # Each partial match has its start, its node, and the pairs of a word and the other form that it matched.
        partial: list[tuple[int, _TrieNode, tuple[tuple[str, str], ...]]] = []
        for token, word in zip(tokens, words, strict=True):
            partial = [
                (start, node.children[base], changes if base == word else (*changes, (word, base)))
                for start, node, changes in (*partial, (token.start(), self._trie, ()))
                for base in bases[word]
                if base in node.children
            ]
            for start, node, changes in partial:
                as_verb = any(base not in base_forms(form, self.source_language, verb=False) for form, base in changes)
                for term in node.terms:
                    exact_case = is_case_sensitive(term.source, term.keep)
                    if exact_case and not text.startswith(term.source, start):
                        continue
                    # "accounting" is a form of "account" only if the glossary translates that word as a verb.
                    if not as_verb or (not term.keep and is_infinitive(term.target, self.target_language)):
                        yield TermMatch(start, token.end(), term, bool(changes))

    def _has_name(self, text: str, name: str) -> bool:
        """The name may be followed by an ending, as in "Backtalks", but must not be a part of another word."""
        forms = [form for form in inflected_forms(name, self.target_language) if form.startswith(name)]
        before = f"(?<!{_LETTER})" if _SPACED_WORD.match(name) else ""
        after = f"(?!{_LETTER})" if _SPACED_WORD.match(name[-1:]) and self.target_language != "ko" else ""
        return bool(regex.search(f"(?V1){before}(?:{'|'.join(map(regex.escape, forms))}){after}", text))

    def _has_term(self, spaced_tokens: str, target: str) -> bool:
        language, words = self.target_language, _tokens(target)
        in_compounds = language in _COMPOUNDING and len(target) >= _MIN_COMPOUND_PART
        edge = "" if in_compounds or language == "ja" else " "
        if f"{edge}{' '.join(words)}{edge}" in spaced_tokens:
            return True
        if has_rules(language):
            patterns = [f"(?:{'|'.join(map(regex.escape, forms))})" for forms in forms_by_word(words, language)]
        else:
            # Any ending may follow a word, or replace the last letter of a long word.
            patterns = [regex.escape(word[:-1] if len(word) > 4 else word) + r"\w*" for word in words]
        return bool(regex.search(edge + " ".join(patterns) + edge, spaced_tokens))
