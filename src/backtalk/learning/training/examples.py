"""Turning a line of feedback into tokenised sentence pairs, split and masked exactly as for translation."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from backtalk.feedback.record import Record, Span
from backtalk.models.policy import Policy
from backtalk.models.tokenizer import Tokens
from backtalk.text.casing import is_in_capitals, lacks_capital
from backtalk.text.defects import find_defect
from backtalk.text.masking import MaskedText, mask_source, mask_target
from backtalk.text.sentences import pair_sentences, split_sentences
from backtalk.text.words import CharRange

SEVERITIES = {"neutral": 0.0, "minor": 0.5, "major": 1.0, "critical": 2.0}
# A model's output is taken to omit something if it is below this share of the usual length, even with the slack.
_SHORT_SHARE, _SLACK_CHARACTERS = 0.75, 5


@dataclass(frozen=True)
class Target:
    """A source and a text to learn from.

    Attributes:
        records: the numbers of the records that it comes from.
        by_model: a model wrote the text, and may have skipped or cut sentences.
        errors: the spans marked in the text, or None if the whole text is meant to be correct.
        compared_with: the other translation of a pair, if a model wrote it.
    """

    records: tuple[int, ...]
    source: str
    text: str
    by_model: bool
    errors: tuple[Span, ...] | None = None
    compared_with: str = ""


@dataclass(frozen=True)
class Example:
    """One sentence pair. `learnable`, `span` and `severity` have an entry for each token of `output`.

    Attributes:
        span: 0 for an unmarked token, or else the number of its error, counting from 1.
        signs: the indices of the tokens that are punctuation.
    """

    records: tuple[int, ...]
    prompt: list[int]
    output: list[int]
    learnable: list[bool]
    span: list[int]
    severity: list[float]
    signs: Sequence[int] = ()

    def __len__(self) -> int:
        return len(self.prompt) + len(self.output)


class Unusable(Exception):
    """A target gives no example. The message is the reason."""


class ExampleBuilder:
    """Turns targets into examples, and counts the characters, tokens and sentences that cannot be learned."""

    def __init__(self, policy: Policy, feedback: Collection[Record]):
        self.policy = policy
        ratios = [len(text) / len(each.source) for each in feedback if (text := each.correction or each.translation)]
        self.ratio = median(ratios or [1.0])
        self.unwritable: Counter[str] = Counter()
        self.unlearnable_tokens = 0
        self.skipped_sentences: Counter[str] = Counter()

    def screened(self, target: Target) -> list[Example]:
        """Return the examples of a text that should be correct, or raise `Unusable` if it has an obvious defect."""
        if defect := find_defect(target.source, target.text, self.policy.target_language):
            raise Unusable(defect)
        return self(target)

    def sentences(
        self, source: str, text: str, by_model: bool, *, as_typed: bool = False
    ) -> list[tuple[MaskedText, MaskedText, CharRange]]:
        """Return the pairs of masked source and target sentences, each with the target's start and end in `text`."""
        policy = self.policy
        in_source, in_text = policy.find_placeholders(source), policy.find_placeholders(text)
        sources = split_sentences(source, policy.source_language, in_source)
        texts = split_sentences(text, policy.target_language, in_text)
        originals, translations = (
            [source[start:end] for start, end in sources],
            [text[start:end] for start, end in texts],
        )
        pairs = []
        for left, right in pair_sentences(originals, translations, self.ratio, omissions=by_model):
            place = texts[right[0]][0], texts[right[-1]][1]
            language = None if as_typed else policy.source_language
            masked = mask_source(source, sources[left[0]][0], sources[left[-1]][1], in_source, language)
            pairs.append((masked, mask_target(text, *place, in_text, masked), place))
        return pairs

    def __call__(self, target: Target) -> list[Example]:
        """Return an example for each pair of sentences that can be used, or raise `Unusable` if none can."""
        examples, reasons = [], []
        # A system that starts a sentence in lower case has read the source as it was typed. Under the source with a
        # capital, its translation would teach the model to write lower case for all sources.
        as_typed = (target.by_model and lacks_capital(target.text)) or lacks_capital(target.compared_with)
        pairs = self.sentences(target.source, target.text, target.by_model, as_typed=as_typed)
        errors = _errors_by_sentence(target.errors or (), [place for *_, place in pairs])
        for (source, text, _), nearby in zip(pairs, errors, strict=True):
            try:
                examples.append(self.example(replace(target, errors=nearby) if target.errors else target, source, text))
            except Unusable as reason:
                reasons.append(str(reason))
        if not examples:
            raise Unusable(reasons[0] if reasons else "has no words to translate")
        self.skipped_sentences.update(reasons)
        return examples

    def example(self, target: Target, source: MaskedText, text: MaskedText) -> Example:
        policy = self.policy
        if len(text.masks) < len(source.masks):
            raise Unusable("lacks a placeholder of the source")
        if not text.text:
            raise Unusable("has no words to translate")
        if source.capitals and is_in_capitals(text.text):
            raise Unusable("is all in capitals, which the model never writes")
        tokens = policy.vocabulary.encode_target(text.text) if policy.fits(source.text) else None
        if tokens is None or len(tokens.ids) >= policy.max_target_tokens:
            raise Unusable("is too long for the model")
        self.unwritable.update(tokens.unwritable)
        self.unlearnable_tokens += tokens.learnable.count(False)
        span, severity = _mark_tokens(target.errors or (), text, tokens)
        shortest = _SHORT_SHARE * self.ratio * len(source.text)
        complete = not target.by_model or len(text.text) + _SLACK_CHARACTERS >= shortest
        learnable = [*tokens.learnable, complete or span[-1] > 0]
        output = [*tokens.ids, policy.end_ids[0]]
        pieces = (text.text[start:end].strip() for start, end in tokens.offsets)
        signs = [at for at, piece in enumerate(pieces) if piece and not any(map(str.isalnum, piece))]
        return Example(target.records, policy.prompt(source.text), output, learnable, span, severity, signs)


def _weight(error: Span) -> float:
    return SEVERITIES.get((error.severity or "").lower(), 1.0)


def _errors_by_sentence(errors: Sequence[Span], places: Sequence[CharRange]) -> Iterator[tuple[Span, ...]]:
    """Yield the errors that may touch each sentence. The sentences are in order.

    Of the errors that start before a sentence, only the one that ends last counts for each severity.
    """
    ordered = sorted(errors, key=lambda error: error.start)
    starts = [error.start for error in ordered]
    earlier: dict[float, Span] = {}
    done = 0
    for start, end in places:
        first = bisect_left(starts, start)
        for error in ordered[done:first]:
            if error.end > earlier.setdefault(_weight(error), error).end:
                earlier[_weight(error)] = error
        done = first
        yield (*earlier.values(), *ordered[first : bisect_right(starts, end)])


def _mark_tokens(errors: Sequence[Span], text: MaskedText, tokens: Tokens) -> tuple[list[int], list[float]]:
    """Move the line's errors onto one sentence's tokens. Errors that share a token become one."""
    span, severity = [0] * (len(tokens.ids) + 1), [0.0] * (len(tokens.ids) + 1)
    first, last = text.origins[0], text.origins[-1] + 1
    for error in sorted(errors, key=lambda error: error.start):
        weight = _weight(error)
        omission = error.start == error.end and first <= error.start <= last
        if not weight or not (omission or (error.start < last and error.end > first)):
            continue
        start, end = (bisect_left(text.origins, place) for place in (error.start, error.end))
        covered = tokens.covering(start, end)
        number = span[covered[0]] or max(span) + 1
        for token in covered:
            span[token], severity[token] = number, max(severity[token], weight)
    return span, severity
