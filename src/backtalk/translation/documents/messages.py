"""What all message files share: collecting their texts as segments, and editing the file's text in place."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from decimal import Decimal

import regex

from backtalk.text.icu_syntax import CHOICE
from backtalk.text.markup_patterns import COUNT_NAME, INTEGER_FORMAT, PRINTF, UNNUMBERED
from backtalk.text.plurals import WHOLE_NUMBERS, plural_rule, with_samples
from backtalk.text.replacing import Edit, replace_ranges
from backtalk.translation.documents.document import DocumentOptions, Segment

Result = Callable[[Sequence[str]], str]
"""Takes the translations of all segments of the file."""

# The references and variables of i18next, vue-i18n, browser extensions, Apple's plurals and Qt.
_REFERENCE = (
    r"\$t\([^()]{1,200}+\)|(?<!\w)@(?:\.\w++)?:\w++(?:\.\w++)*+|\$\w{1,50}+\$|\$[1-9]\b(?![.,]\d)"
    r"|%(?:\d\$)?#@\w++@|(?<!%)%(?:L?n|L\d)\b"
)
_DATE_FIELD = r"%[-_0^]?[A-Za-z]"
_HAS_DATE_FIELD = re.compile(r"%[-_0^]?[YHMBbm](?![A-Za-z])")
_VARIABLE = re.compile(
    r"%(?:\d\$|\(\w++\)|<\w++>)?'?\d*+l{0,2}[dius]|\{\{[^{}]++\}\}|%?\{[^{}]*+\}|%L?[n1-9]|(?<!\S):\w++"
)
_ONE = re.compile(r"(?<!\S)(?:[Oo]ne|1)(?= \w)")
_SENTENCE_BREAK = r"(?<=[\p{L},]) ?\r?\n[ \t]*+(?=\p{Ll})"
_WRAPPED = regex.compile(rf"(?<=[^\n]{{40}}){_SENTENCE_BREAK}|(?= ?\r?\n[ \t]{{2}}){_SENTENCE_BREAK}")
_INDENTED = regex.compile(rf"(?<=\S) ?\n[ \t]++(?=\S)|{_SENTENCE_BREAK}")
# A space between words, outside tags and variables.
_SPACE = regex.compile(r"(?<=[\p{L},.]) (?=\p{L})(?![^<>{}]{0,300}+[>}])")


def newline_of(text: str) -> str:
    return found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"


def count_variable(text: str) -> str | None:
    """Return the variable that shows a plural form's number, if that is clear."""
    variables = _VARIABLE.findall(text)
    before_noun = [
        each for each in variables[:1] if len(variables) == 1 and re.search(rf"{re.escape(each)}(</\w+>)? \w", text)
    ]
    named, integers = ([*filter(pattern.search, variables)] for pattern in (COUNT_NAME, INTEGER_FORMAT))
    for candidates in (named, integers, before_noun):
        if len(candidates) == 1:
            return str(candidates[0])
    return None


class Messages:
    """Collects the `segments` of a message file. A plural form may have two, of which one ends up `unused`."""

    def __init__(self, options: DocumentOptions):
        self.options, self.segments, self.unused = options, list[Segment](), set[int]()

    def add(self, text: str, place: str, *, indented: bool = False) -> Result:
        """Add a text. With `indented`, a line break before indentation is layout, and does not end a sentence."""
        hidden: dict[str, str] = {}
        prefix = "{ref" + "_" * (1 + max(map(len, re.findall(r"\{ref(_*+)", text)), default=-1))

        def hide(found: re.Match[str]) -> str:
            hidden[name := f"{prefix}{len(hidden)}}}"] = found[0]
            return name

        shown = re.sub(_REFERENCE + f"|{_DATE_FIELD}" * bool(_HAS_DATE_FIELD.search(text)), hide, text)
        pattern = _INDENTED if indented else _WRAPPED
        breaks = (
            [] if CHOICE.search(shown) else [(each.start() / len(shown), each[0]) for each in pattern.finditer(shown)]
        )
        shown, at = pattern.sub(" ", shown) if breaks else shown, len(self.segments)
        self.segments.append(Segment(shown, place))

        def result(translations: Sequence[str]) -> str:
            if translations[at] == shown:
                return text
            translation = _with_breaks(translations[at], breaks)
            return re.sub(r"\{ref_*+\d++\}", lambda name: hidden.get(name[0], name[0]), translation)

        return result

    def add_form(self, text: str, place: str, numbers: Sequence[int | Decimal], *, ordinal: bool = False) -> Result:
        """Add the plural form that is used for these numbers. `text` is the source's form for the first of them."""
        plain, rule = self.add(text, place), plural_rule(self.options.source_language, ordinal)
        variable = count_variable(text)
        samples = [number for number in numbers if rule(number) == rule(numbers[0])]
        if not (sampled := variable and with_samples(text, {variable: samples})):
            return plain
        at, with_number = len(self.segments), self.add(sampled.text, place)

        def result(translations: Sequence[str]) -> str:
            restored = sampled.restore(with_number(translations))
            # The number may have changed places with a variable that is filled in by its position.
            if restored and _unnumbered(restored) == _unnumbered(text):
                self.unused.add(at - 1)
                return restored
            self.unused.add(at)
            return plain(translations)

        return result

    def add_plural(self, singular: str, plural: str, place: str, numbers: Sequence[int | Decimal]) -> Result:
        """Add the form for these numbers, made from the source's singular or plural."""
        others, variable = [number for number in numbers if number != 1], count_variable(plural)
        if 1 not in numbers or len(others) > len(WHOLE_NUMBERS) / 2:
            return self.add_form(plural, place, others) if others else self.add(plural, place)
        # "One file" does not suit a form that is also used for 0 or 21.
        if others and variable and variable not in singular:
            if len(_ONE.findall(singular)) == 1:
                singular = _ONE.sub(lambda _: variable, singular)
            elif others != [0]:
                return self.add_form(plural, place, others)
        return self.add_form(singular, place, numbers)


def _unnumbered(text: str) -> list[str]:
    return [each for each in PRINTF.findall(text) if UNNUMBERED.fullmatch(each)] + re.findall(r"\{:?\w?\}", text)


def _with_breaks(translation: str, breaks: Sequence[tuple[float, str]]) -> str:
    """Wrap a translation as its source was wrapped. Each break is given with its relative position."""
    spaces = [space.start() for space in _SPACE.finditer(translation)] if breaks else []
    chosen = {}
    for share, text in breaks if spaces else ():
        wanted = share * len(translation)
        after = bisect_left(spaces, wanted)
        chosen[min(spaces[max(0, after - 1) : after + 1], key=lambda at: abs(at - wanted))] = text
    return replace_ranges(translation, (Edit(at, at + 1, text) for at, text in chosen.items()))
