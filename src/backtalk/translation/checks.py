"""Checking each translated sentence, and translating it in other ways if the check fails."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import regex

from backtalk.text.casing import capitalised
from backtalk.text.defects import is_copy, is_empty, is_repeating, loses_numbers
from backtalk.text.languages import UNSPACED, base_language
from backtalk.text.masking import MASK_TOKEN
from backtalk.text.missing_letters import MISSING
from backtalk.text.segments import SplitLine
from backtalk.text.tag_projection import MAX_ALIGNED_TAGS
from backtalk.translation.engine import Engine

Output = tuple[str, bool]
"""A sentence's translation, and whether the model ended that translation itself."""

# Each defect, with its weight when two translations are compared, and the warning about it.
DEFECTS = {
    "unusable": (9, "The model gave no usable translation, so a sentence is left untranslated."),
    "lost placeholder": (3, "The model lost or repeated a placeholder, so its position is a guess."),
    "lost number": (3, "A number is missing from the translation."),
    "too short": (3, "The translation is much shorter than its source, so a part may be missing."),
    "too long": (3, "The translation is much longer than its source, so a part may be made up."),
    "reordered": (2, "Unnumbered placeholders such as %s must keep their order, so two of them may be swapped."),
    "repeated name": (2, "A name occurs more often in the translation than in its source, and another is missing."),
    "missing letter": (2, "The translation lacks a character that the model cannot write."),
    "copied": (2, "A sentence came back untranslated."),
    "answered": (2, "The source is a question and the translation is not, so the model may have answered it."),
}
_RETRY_BEAM = 4
_CLAUSE_END = regex.compile(r"(?<=[,;:] | [-–—] |[，；])")
_MIN_CLAUSE_LENGTH, _MAX_DEPTH = 20, 3
# A sentence is translated again by halves if its translation has less than this share of its length. The halves are
# preferred if together they are this many times as long.
_SUSPICIOUS_LENGTH, _FULLER_LENGTH = 0.8, 1.25
_DENSE_CHARACTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\p{Ll}{2,}+")
_EMPTY = regex.compile(r"<(\w++)(?:\s[^<>]*+)?>\s*+</\1>")
_QUESTION_MARK, _WITHOUT_QUESTION_MARKS = regex.compile(r"[?？؟՞]"), ("el", "ja", "km", "lo", "my", "th")
_FINAL_STOP = regex.compile(r"[.!?:;…。]\W*$")


def comparable_length(text: str) -> float:
    """Return a length that is comparable between scripts. A Chinese character says as much as several letters."""
    return len(text) + 1.5 * len(_DENSE_CHARACTER.findall(text))


def _repeats_name(source: str, translation: str) -> bool:
    """Whether one of the source's capitalised words was copied in place of another."""
    names, written = Counter(_NAME.findall(source)), Counter(_NAME.findall(f"a {translation}"))
    return any(written[name] > source.lower().count(name.lower()) for name in names) and bool(
        names.keys() - written.keys()
    )


@dataclass(frozen=True)
class Checker:
    """`ordered_tokens` has, for each masked sentence, the tokens whose order must not change.

    An engine that `may_answer` takes instructions, and so may take a question for one.
    """

    source_language: str
    target_language: str
    ordered_tokens: Mapping[str, Sequence[str]] = field(default_factory=dict)
    may_answer: bool = False

    def defects(self, sentence: str, output: Output) -> set[str]:
        """Return the names of the `DEFECTS` of a masked sentence's translation."""
        (text, complete), ordered = output, self.ordered_tokens.get(sentence, ())
        wanted, tokens = MASK_TOKEN.findall(sentence), MASK_TOKEN.findall(text)
        source, words = MASK_TOKEN.sub("", sentence), MASK_TOKEN.sub("", text)
        if (
            not complete
            or is_empty(source, words)
            or is_repeating(sentence, text)
            or comparable_length(text) > 4 * comparable_length(sentence) + 25
        ):
            return {"unusable"}
        in_order = [token for token in dict.fromkeys(tokens) if token in ordered]
        found = {
            "lost placeholder": Counter(wanted) != Counter(tokens),
            "lost number": loses_numbers(source, words),
            "too short": comparable_length(text) + 6 < 0.6 * comparable_length(sentence),
            "too long": comparable_length(text) > 2 * comparable_length(sentence) + 20,
            "reordered": in_order != [token for token in ordered if token in in_order],
            "repeated name": _repeats_name(source, words),
            "missing letter": MISSING in text,
            "copied": is_copy(source, words),
            "answered": self.may_answer
            and base_language(self.target_language) not in _WITHOUT_QUESTION_MARKS
            and bool(_QUESTION_MARK.match(sentence[-1:]) and not _QUESTION_MARK.search(text)),
        }
        return {name for name, applies in found.items() if applies}

    def retry(
        self,
        sentences: Sequence[str],
        outputs: Sequence[Output],
        engine: Engine,
        beam: int,
        depth: int = 0,
    ) -> list[Output]:
        """Return the outputs, each defective one replaced if another way of translating gives fewer defects.

        The ways are: in two halves, as a complete sentence with a capital and a full stop, and with a wider beam or
        whatever else the engine can do.
        """

        def search(some: list[str], size: int) -> Sequence[Output]:
            return engine.search(some, beam, lambda share: None) if size == beam else engine.search_again(some, size)

        best = dict(zip(sentences, outputs, strict=True))
        weights = {sentence: self.weight(sentence, output) for sentence, output in best.items()}

        def offer(sentence: str, output: Output, *, if_fuller: bool = False) -> None:
            weight, fuller = self.weight(sentence, output), len(output[0]) > _FULLER_LENGTH * len(best[sentence][0])
            if weight < weights[sentence] or (if_fuller and fuller and weight == weights[sentence]):
                best[sentence], weights[sentence] = output, weight

        doubtful = [
            s
            for s, (text, _) in best.items()
            if weights[s] or comparable_length(text) < _SUSPICIOUS_LENGTH * comparable_length(s)
        ]
        halved = {s: pair for s in doubtful if (pair := _halves(s, 2 if weights[s] else _MIN_CLAUSE_LENGTH))}
        if halved and depth < _MAX_DEPTH:
            halves = list(dict.fromkeys(half.strip(" ,，") for pair in halved.values() for half in pair))
            translated = dict(
                zip(halves, self.retry(halves, search(halves, beam), engine, beam, depth + 1), strict=True)
            )
            for sentence, (first, second) in halved.items():
                offer(
                    sentence,
                    self._joined(first, translated[first.strip(" ,，")], translated[second.strip(" ,，")]),
                    if_fuller=True,
                )
        completed = {
            s: capitalised(s, self.source_language) + "." * (not _FINAL_STOP.search(s)) for s in best if weights[s]
        }
        for size in (beam, _RETRY_BEAM):
            ways = [(s, text) for s, whole in completed.items() if weights[s] for text in dict.fromkeys((s, whole))]
            if ways := [(s, text) for s, text in ways if (text, size) != (s, beam)]:
                for (sentence, asked), (text, complete) in zip(
                    ways, search([text for _, text in ways], size), strict=True
                ):
                    offer(sentence, (text.removesuffix(".") if len(asked) > len(sentence) else text, complete))
        return [best[sentence] for sentence in sentences]

    def weight(self, sentence: str, output: Output) -> int:
        """Return how bad the output's defects are together."""
        return sum(DEFECTS[name][0] for name in self.defects(sentence, output))

    def _joined(self, first_half: str, first: Output, second: Output) -> Output:
        unspaced = base_language(self.target_language) in UNSPACED
        comma = ("，" if unspaced else ",") * first_half.rstrip().endswith((",", "，"))
        return f"{first[0].rstrip('.,。')}{comma}{' ' * (not unspaced)}{second[0]}", first[1] and second[1]


def describe_defects(line: SplitLine, translation: str, defects: Mapping[str, set[str]]) -> tuple[str, ...]:
    """Return the warnings about a line. `defects` has those of each sentence, which is named if there are several."""
    of_line = {
        "A sentence was too long for the model, and was split.": line.split,
        f"A sentence has over {MAX_ALIGNED_TAGS} tags, so their positions are a guess.": any(
            len(each.tags) > MAX_ALIGNED_TAGS for each in line.pieces.values()
        ),
        "An element that had text is empty.": len(_EMPTY.findall(translation)) > len(_EMPTY.findall(line.line)),
    }
    warnings = [warning for warning, applies in of_line.items() if applies]
    for each in line.pieces.values():
        place = f" The sentence starts with “{each.original[:40]}”." * (len(line.pieces) > 1)
        warnings += [warning + place for name, (_, warning) in DEFECTS.items() if name in defects[each.text]]
    return tuple(warnings)


def _halves(sentence: str, min_length: int) -> tuple[str, str] | None:
    """Divide a sentence at the end of the clause that is nearest to its middle."""
    ends = [end.start() for end in _CLAUSE_END.finditer(sentence, min_length, max(0, len(sentence) - min_length))]
    if not ends:
        return None
    middle = min(ends, key=lambda end: abs(2 * end - len(sentence)))
    return sentence[:middle], sentence[middle:]
