"""The entries that the readers of glossaries return."""

import re
from collections import Counter
from dataclasses import dataclass, field

from backtalk.errors import InputError
from backtalk.results.glossary import TermInfo

MAX_TERMS = 50_000
DEPRECATED = re.compile(r"(?i)deprecated|superseded|obsolete|forbidden|not.?recommended|rejected")
"""Matches the statuses of terms that must not be used."""


@dataclass
class Entries:
    """The terms of a file as it has them, each with its place. `left_out` counts the other entries by their reason."""

    terms: list[tuple[str, TermInfo]] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, place: str, term: TermInfo) -> None:
        if len(self.terms) >= MAX_TERMS:
            raise InputError(f"{place}: a glossary holds at most {MAX_TERMS:,} terms. Import only those that you need.")
        self.terms.append((place, term))
