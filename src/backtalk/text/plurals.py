"""Each language's plural categories, and translating a plural form with a sample number in place of its variable."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from backtalk.text.languages import base_language

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# In order of preference. Models tend to spell out the numbers up to twelve.
WHOLE_NUMBERS = (1, *range(13, 100), *range(2, 13), *range(100, 200), 0)
_NUMBER = re.compile(r"\d++(?:[.,]\d++)*+")


@lru_cache(100)
def plural_rule(language: str, ordinal: bool = False) -> Callable[[int | Decimal], str]:
    """Return the function from a number to its CLDR category. A language that CLDR lacks gets the rule of English."""
    try:
        locale = Locale.parse("pt_PT" if re.fullmatch("(?i)pt[-_]pt", language) else base_language(language))
    except (UnknownLocaleError, ValueError):
        locale = Locale("en")
    return locale.ordinal_form if ordinal else locale.plural_form


@lru_cache(100)
def plural_samples(language: str, ordinal: bool = False) -> dict[str, tuple[int | Decimal, ...]]:
    """Return the language's categories in their usual order, each with some of its numbers, the best sample first."""
    rule, found = plural_rule(language, ordinal), dict[str, list[int | Decimal]]()
    for whole in WHOLE_NUMBERS:
        found.setdefault(rule(whole), []).append(whole)
    for rare in (1_000_000, Decimal("2.5"), Decimal("3.5"), Decimal("0.1"), 800):
        found.setdefault(rule(rare), [rare])
    found.setdefault("other", [Decimal("2.5")])
    return {category: tuple(found[category]) for category in CATEGORIES if category in found}


def has_many_forms(language: str) -> bool:
    """Whether the language has more forms for everyday numbers than a singular and a plural."""
    return sum(samples[0] in WHOLE_NUMBERS for samples in plural_samples(language).values()) > 2


class SampledText(NamedTuple):
    """A text with sample numbers. `variables` has the variable that each number stands for."""

    text: str
    variables: dict[str, str]

    def restore(self, translation: str) -> str | None:
        """Put the variables back. Return None if the translation lost or repeated a sample, or spelled it out."""
        if self._samples_in(translation) != self._samples_in(self.text):
            return None
        return _NUMBER.sub(lambda number: self.variables.get(number[0].replace(",", "."), number[0]), translation)

    def _samples_in(self, text: str) -> list[str]:
        numbers = (number.replace(",", ".") for number in _NUMBER.findall(text))
        return sorted(number for number in numbers if number in self.variables)


def with_samples(text: str, samples: Mapping[str, Sequence[int | Decimal]]) -> SampledText | None:
    """Replace each variable with the first of its samples that the text does not hold yet.

    A number tells the model which form to write. Next to a variable, it also tends to write compounds: `X1-Produkte`.
    Return None if no variable could be replaced.
    """
    taken, variables = {number.replace(",", ".") for number in _NUMBER.findall(text)}, dict[str, str]()
    sampled = text
    for variable, numbers in samples.items():
        free = next((str(each) for each in numbers if each < 1000 and str(each) not in taken), None)
        if free and variable in sampled:
            sampled, variables[free] = sampled.replace(variable, free), variable
            taken.add(free)
    result = SampledText(sampled, variables)
    # A sample that touches another number could not be found again.
    return result if variables and result.restore(sampled) == text else None
