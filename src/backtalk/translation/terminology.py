"""Making a glossary's terms appear in translations, so that the model still builds the sentence around them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count, islice, product
from typing import TYPE_CHECKING

from backtalk.text.defects import is_repeating, loses_numbers
from backtalk.text.inflection import forms_by_word, inflected_forms
from backtalk.text.masking import MASK_TOKEN
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.specifics import count_negations
from backtalk.text.terms import Glossary, TermMatch
from backtalk.text.words import distinct_words
from backtalk.translation.checks import Output
from backtalk.translation.engine import Engine, LackingTerms

if TYPE_CHECKING:
    from backtalk.models.policy import Policy

# The limits of a candidate's length, relative to the ordinary translation and the source.
_MIN_LENGTH, _MAX_LENGTH = 0.75, 1.4
_MAX_FORMS = 256
# A model overrates the dictionary form of a rare word. In a plural, this is taken off that form's log-probability.
_SINGULAR_PENALTY = 5.0


class _Sentence:
    """A masked sentence whose ordinary translation lacks a term.

    Attributes:
        masks: a new mask token for each lacking name, and for each target term that the model cannot write.
            With `mask_all`, every lacking term gets one.
        masked: the source with those tokens.
        substituted: the source with those tokens, and with the other lacking terms in the target language.
        candidates: the translations so far that have more terms than the ordinary translation, and are faithful.
    """

    def __init__(
        self,
        glossary: Glossary,
        source: str,
        ordinary: str,
        find_placeholders: PlaceholderFinder,
        mask_all: bool = False,
    ):
        self.glossary, self.source, self.ordinary = glossary, source, ordinary
        self.matches, self.lacking = glossary.find(source), glossary.lacking(source, ordinary)
        lacking = [match for match in self.matches if match.term in self.lacking]
        free = (token for number in count(1) if (token := f"X{number}") not in MASK_TOKEN.findall(source))
        self.masks = {
            match: next(free)
            for match in lacking
            if mask_all or match.term.keep or find_placeholders(match.term.target)
        }
        self.masked = self._replace(self.masks)
        self.substituted = self._replace({match: self._target(match) for match in lacking} | self.masks)
        self.candidates: list[str] = []

    def offer(self, output: str) -> None:
        """Restore the masked terms in an output, and make it a candidate if it qualifies."""
        targets = {token: self._target(match) for match, token in self.masks.items()}
        text = MASK_TOKEN.sub(lambda token: targets.get(token[0], token[0]), output)
        if self.glossary.target_language in ("fr", "it"):
            # A constraint's first token begins with a space, which is wrong after an elision such as "l'".
            text = re.sub(r"(?i)\b((?:[cdjlmnst]|qu|un|\w+ll)['’]) ", r"\1", text)
        if text not in self.candidates and self.count_lacking(text) < len(self.lacking) and self._is_faithful(text):
            self.candidates.append(text)

    def count_lacking(self, text: str) -> int:
        return len(self.glossary.lacking(self.source, text))

    def required_forms(self) -> list[list[str]]:
        """Return for each term the ways to write it, of which a translation of `masked` must contain one."""
        required = {}
        for match in self.matches:
            target = self.masks.get(match, match.term.target)
            forms = [target]
            if match not in self.masks and not match.term.keep:
                if match.inflected or " " in target:
                    phrases = product(*forms_by_word(target.split(), self.glossary.target_language))
                    forms = [" ".join(words) for words in islice(phrases, _MAX_FORMS)]
                forms += [_capitalised(form) for form in forms if match.start == 0]
            required[target] = forms
        return list(required.values())

    def _target(self, match: TermMatch) -> str:
        if match.term.keep:
            return self.source[match.start : match.end]
        return _capitalised(match.term.target) if match.start == 0 and self.source[0].isupper() else match.term.target

    def _replace(self, replacements: dict[TermMatch, str]) -> str:
        text = self.source
        for match in reversed(self.matches):
            if match in replacements:
                text = text[: match.start] + replacements[match] + text[match.end :]
        return text

    def _is_faithful(self, text: str) -> bool:
        """Return whether the text is no worse than the ordinary translation in any respect that can be checked."""
        source, ordinary = self.source, self.ordinary
        targets = " ".join(match.term.target for match in self.matches)
        shortening = sum(max(0, match.end - match.start - len(match.term.target)) for match in self.matches)
        # The ordinary translation is no measure of length if it is a loop. Short sentences vary by a word or so.
        shortest = _MIN_LENGTH * (min(len(ordinary), 1.2 * len(source)) - shortening) - 8
        longest = _MAX_LENGTH * max(len(ordinary), len(source)) + len(targets)
        untranslated = (distinct_words(text) & distinct_words(source)) - distinct_words(f"{ordinary} {targets}")
        negations, before = (count_negations(each, self.glossary.target_language) for each in (text, ordinary))
        in_source = count_negations(source, self.glossary.source_language)
        return (
            shortest <= len(text) <= longest
            and len(untranslated) <= max(1, len(distinct_words(source)) / 4)
            and not is_repeating(source, text)
            and all(text.count(term.target) <= 1 + f"{ordinary} {targets}".count(term.target) for term in self.lacking)
            and not (loses_numbers(source, text) and loses_numbers(ordinary, text))
            and Counter(MASK_TOKEN.findall(text)) in (Counter(MASK_TOKEN.findall(each)) for each in (source, ordinary))
            and (negations >= min(before, max(in_source, 1)) if before or in_source else not negations)
        )


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def place_terms(
    glossary: Glossary,
    engine: Engine,
    sentences: Sequence[str],
    outputs: Sequence[Output],
    translate: Callable[[list[str]], Sequence[Output]],
) -> list[Output]:
    """Return the outputs of the masked sentences, with the glossary's terms in them wherever that is possible.

    An output that has its terms is left alone. Any other sentence is translated again with its names masked and with
    the target terms in its source, since models tend to copy them. A copied term often gets the wrong article, so a
    local model also runs a constrained search on torch, and ranks all candidates. Any other engine gets the terms
    masked, if it did not copy them. A term is left out if every candidate with that term is defective.

    Args:
        outputs: the ordinary translation of each sentence.
        translate: translates more masked sentences in the same way.
    """
    pending = {}
    for index, (source, (text, _)) in enumerate(zip(sentences, outputs, strict=True)):
        if glossary.lacking(source, text):
            segmenter = engine.segmenter
            sentence = _Sentence(glossary, source, text, segmenter.find_placeholders)
            # Models have room for somewhat more than the length at which sentences are split.
            if segmenter.length(sentence.substituted) <= 2 * segmenter.max_length:
                pending[index] = sentence
    if not pending:
        return list(outputs)
    unsolved = []
    retranslated = translate([sentence.substituted for sentence in pending.values()])
    for sentence, (text, complete) in zip(pending.values(), retranslated, strict=True):
        if complete:
            sentence.offer(text)
        if sentence.substituted != sentence.masked or all(map(sentence.count_lacking, sentence.candidates)):
            unsolved.append(sentence)
    if unsolved:
        asked = [LackingTerms(each.source, each.ordinary, tuple(each.candidates)) for each in unsolved]
        searched = dict(zip(unsolved, engine.search_with_terms(asked, glossary), strict=True))
        for sentence, candidates in searched.items():
            sentence.candidates = list(candidates or sentence.candidates)
        if rest := [sentence for sentence, candidates in searched.items() if candidates is None]:
            _translate_masked(rest, engine, translate)
    placed = {index: (sentence.candidates[0], True) for index, sentence in pending.items() if sentence.candidates}
    return [placed.get(index, output) for index, output in enumerate(outputs)]


def _translate_masked(
    sentences: Sequence[_Sentence], engine: Engine, translate: Callable[[list[str]], Sequence[Output]]
) -> None:
    """Where every candidate lacks a term, mask all terms. A masked term is not inflected, so this comes last."""
    lacking = [each for each in sentences if all(map(each.count_lacking, each.candidates))]
    find = engine.segmenter.find_placeholders
    masked = [_Sentence(each.glossary, each.source, each.ordinary, find, mask_all=True) for each in lacking]
    for sentence, other, (text, complete) in zip(lacking, masked, translate([e.masked for e in masked]), strict=True):
        if complete:
            other.offer(text)
        sentence.candidates = sorted([*sentence.candidates, *other.candidates], key=sentence.count_lacking)


def search_with_terms(policy: "Policy", lacking: Sequence[LackingTerms], glossary: Glossary) -> list[tuple[str, ...]]:
    """Search from both versions of each source, with the terms as constraints, and keep only the best candidate.

    The best has the most terms, and then the highest mean log-probability summed over the two versions.
    """
    from backtalk.models.constrained_search import constrained_search, score_texts

    sentences = [_Sentence(glossary, each.source, each.ordinary, policy.find_placeholders) for each in lacking]
    prompts, constraints = [], []
    for sentence, given in zip(sentences, lacking, strict=True):
        sentence.candidates += given.candidates
        # A chat model's tokens for a word differ with and without a space before it.
        encoded = (
            (policy.vocabulary.encode_target(space + form).ids for form in forms for space in ("", " "))
            for forms in sentence.required_forms()
        )
        required = [constraint for forms in encoded if (constraint := frozenset(map(tuple, filter(None, forms))))]
        prompts += [policy.prompt(sentence.masked), policy.prompt(sentence.substituted)]
        constraints += [required, required]
    found = constrained_search(policy, prompts, constraints)
    for index, sentence in enumerate(sentences):
        for ids in found[2 * index] + found[2 * index + 1]:
            sentence.offer(policy.text_of(sentence.masked, ids))
        if not sentence.candidates:
            continue
        fewest = min(map(sentence.count_lacking, sentence.candidates))
        texts = [text for text in sentence.candidates if sentence.count_lacking(text) == fewest]
        scores = [score_texts(policy, prompt, texts, mean=True) for prompt in prompts[2 * index : 2 * index + 2]]
        _, best = max(zip(map(sum, zip(*scores, strict=True)), texts, strict=True))
        sentence.candidates = [_choose_plurals(policy, sentence, best)]
    return [tuple(sentence.candidates) for sentence in sentences]


def _choose_plurals(policy: "Policy", sentence: _Sentence, text: str) -> str:
    """Where the source has a term of one word in the plural, rescore the text with each form of the target term."""
    from backtalk.models.constrained_search import score_texts

    language = sentence.glossary.target_language
    for match in sentence.matches:
        target = match.term.target
        if not match.inflected or match.term not in sentence.lacking or match in sentence.masks or " " in target:
            continue
        forms = inflected_forms(target, language)
        parts = re.split(rf"\b(?:{'|'.join(map(re.escape, forms))})\b", text)
        if len(parts) != 2:
            continue
        singulars = [target]
        if language == "de":
            # -s is more often a genitive than a plural, and nouns in -er, -el and -en often have no plural ending.
            singulars = [target + "s"] if target.endswith(("er", "el", "en")) else [target, target + "s"]
        texts = [form.join(parts) for form in forms]
        scores = score_texts(policy, policy.prompt(sentence.source), texts, mean=False)
        scores = [score - _SINGULAR_PENALTY * (form in singulars) for score, form in zip(scores, forms, strict=True)]
        text = texts[scores.index(max(scores))]
    return text
