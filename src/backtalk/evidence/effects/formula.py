"""Parsing lme4 formulas, such as `y ~ a * b + (1 + a | g) + (1 | h/i)`. There are no function calls, and no eval."""

import re
from dataclasses import dataclass

from backtalk.errors import InputError

MAX_LENGTH = 1000
_MAX_TERMS = 64
_TOKEN = re.compile(r"`[^`]+`|[\w.]+|\|\||\S")
_EXAMPLE = "such as `rating ~ system + (1 | rater) + (1 | source)`"

Term = tuple[str, ...]
"""The names of the columns that interact in a term. The intercept is the empty tuple."""


@dataclass(frozen=True)
class RandomTerm:
    """Terms whose effects vary between the levels of `group`, and may be correlated with each other."""

    terms: tuple[Term, ...]
    group: Term


@dataclass(frozen=True)
class Formula:
    text: str
    response: str
    fixed: tuple[Term, ...]
    random: tuple[RandomTerm, ...]

    @property
    def columns(self) -> list[str]:
        terms = [*self.fixed, *(term for each in self.random for term in (*each.terms, each.group))]
        return list(dict.fromkeys([self.response, *(name for term in terms for name in term)]))

    @property
    def labels(self) -> set[str]:
        """The columns that only identify groups. They are read as text, so that 1.10 differs from 1.1."""
        effects = [*self.fixed, *(term for each in self.random for term in each.terms)]
        return set(self.columns).difference([self.response], *effects)


def parse_formula(text: str) -> Formula:
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    parser = _Parser(text)
    response = parser.name()
    parser.expect("~")
    random: list[RandomTerm] = []
    fixed = parser.sum(random)
    parser.expect("")
    if not random:
        raise InputError(f"The formula has no random effect. Write a formula {_EXAMPLE}.")
    if not fixed:
        raise InputError("The formula has no fixed effect. Keep the intercept, or name a column.")
    return Formula(" ".join(text.split()), response, fixed, tuple(dict.fromkeys(random)))


class _Parser:
    def __init__(self, text: str):
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def take(self, token: str) -> bool:
        return self._tokens[-1] == token and self._tokens.pop() == token

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self._syntax_error(f"`{token}`" if token else "`+`")

    def name(self) -> str:
        if not re.fullmatch(r"`.+`|[\w.]+", self._tokens[-1]):
            raise self._syntax_error("a column's name")
        return self._tokens.pop().strip("`")

    def sum(self, random: list[RandomTerm] | None) -> tuple[Term, ...]:
        """Return the fixed terms, the simplest first. Append random terms to `random`; None forbids them."""
        terms: list[Term] = [()]
        while True:
            if self.take("-"):
                self.expect("1")
                terms = [term for term in terms if term]
            elif self.take("0"):
                terms = [term for term in terms if term]
            elif random is not None and self.take("("):
                random += self._random()
            elif not self.take("1"):
                terms += self._product()
            if not self.take("+") and self._tokens[-1] != "-":
                return tuple(sorted({frozenset(term): term for term in terms}.values(), key=len))

    def _product(self) -> list[Term]:
        terms = [self._interaction()]
        while self.take("*"):
            new = self._interaction()
            terms += [new, *(tuple(dict.fromkeys(term + new)) for term in terms)]
            if len(terms) > _MAX_TERMS:
                raise InputError(f"The formula has over {_MAX_TERMS} terms. Leave some interactions out.")
        return terms

    def _interaction(self) -> Term:
        names = [self.name()]
        while self.take(":"):
            names.append(self.name())
        return tuple(dict.fromkeys(names))

    def _random(self) -> list[RandomTerm]:
        terms = self.sum(None)
        if not terms:
            raise self._syntax_error("an effect")
        independent = self.take("||")
        if not independent:
            self.expect("|")
        groups = [self._interaction()]
        while self.take("/"):
            groups.append(groups[-1] + self._interaction())
        self.expect(")")
        blocks = [(term,) for term in terms] if independent else [terms]
        return [RandomTerm(block, group) for group in groups for block in blocks]

    def _syntax_error(self, wanted: str) -> InputError:
        found = f"`{self._tokens[-1]}`" if self._tokens[-1] else "its end"
        return InputError(
            f"The formula has {found} where it needs {wanted}. Write a formula {_EXAMPLE}. "
            "Put a name with spaces in backticks. A formula can call no functions."
        )
