"""The rules of a synchronous grammar, as cdec writes them: `[X] ||| das [X,1] ||| the [1] ||| features`."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise

from backtalk.errors import InputError
from backtalk.loglinear.forest import MAX_TAILS, Target

# Any number of edges may use one rule, and each gets its features.
MAX_RULE_LENGTH = 10_000
_CATEGORY = re.compile(r"\[([^\[\],]+)(?:,(\d{1,3}))?\]")


@dataclass(frozen=True, slots=True)
class Rule:
    """In `source` a category keeps its brackets, and so is told from a word."""

    category: str
    source: tuple[str, ...]
    target: Target
    rest: str

    @classmethod
    def parse(cls, text: str, place: str) -> "Rule":
        fields = [field.strip() for field in text.split("|||")]
        if len(fields) < 3 or not fields[1] or not _CATEGORY.fullmatch(fields[0]):
            raise InputError(f"{place}: a rule is `[X] ||| source ||| target ||| features`, not {text[:60]!r}.")
        if sum(map(len, fields[:3])) > MAX_RULE_LENGTH:
            raise InputError(f"{place}: the rule's two sides are over the limit of {MAX_RULE_LENGTH:,} characters.")
        source, places = fields[1].split(), dict[str, int]()
        for at, token in enumerate(source):
            if gap := _CATEGORY.fullmatch(token):
                source[at] = f"[{gap[1]}]"
                places[gap[2] or str(len(places) + 1)] = len(places)
        target = tuple(
            places.get(gap[2] or gap[1], -1) if (gap := _CATEGORY.fullmatch(token)) else token
            for token in fields[2].split()
        )
        gaps = sum(map(is_category, source))
        if sorted(each for each in target if isinstance(each, int)) != list(range(gaps)) or gaps >= MAX_TAILS:
            raise InputError(
                f"{place}: each gap of a rule must stand once on either side, and there may be {MAX_TAILS - 1}: "
                f"{text[:80]!r}."
            )
        return cls(fields[0], tuple(source), target, fields[3] if len(fields) > 3 else "")

    @property
    def gaps(self) -> int:
        return sum(isinstance(each, int) for each in self.target)

    def indicators(self) -> dict[str, float]:
        """Return the sparse features of §3.4.1: the rule itself, the bigrams of either side, and its shape."""
        source, target = self.source, [f"[{each + 1}]" if isinstance(each, int) else each for each in self.target]
        shapes = (
            "_".join(key for key, _ in groupby(token if is_category(token) else "w" for token in side))
            for side in (source, target)
        )
        names = [f"rule:{self.category}|{'_'.join(source)}|{'_'.join(target)}", f"shape:{'|'.join(shapes)}"]
        for side, tokens in (("source", source), ("target", target)):
            names += [f"{side}:{first}_{second}" for first, second in pairwise(["<r>", *tokens, "</r>"])]
        return dict(Counter(names))


def is_category(token: str) -> bool:
    return token[0] == "[" and _CATEGORY.fullmatch(token) is not None
