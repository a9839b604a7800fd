"""A synchronous grammar as cdec writes it, and the chart parser that builds a sentence's forest from it."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import groupby, pairwise

from backtalk.errors import InputError
from backtalk.formats.files.textfile import TextFile
from backtalk.learning.loglinear.forest import MAX_EDGES, MAX_TAILS, Edge, Forest, Target, too_large
from backtalk.learning.loglinear.readers.weights import parse_features
from backtalk.learning.loglinear.space import FeatureIndex, Row
from backtalk.settings import RerankSettings

# Every edge that uses a rule gets the rule's features, so the length of a rule must be limited.
MAX_RULE_LENGTH = 10_000
_CATEGORY = re.compile(r"\[([^\[\],]+)(?:,(\d{1,3}))?\]")


@dataclass(frozen=True, slots=True)
class Rule:
    """A grammar rule. Categories in `source` keep their brackets, which distinguishes them from words."""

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
                f"{place}: each gap must occur once on each side, and a rule may have at most {MAX_TAILS - 1}: "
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


MAX_WORDS = 200
# These are cdec's feature names and its penalty per word, so that cdec's weights can serve as starting weights.
GLUE, PASS_THROUGH, WORD_PENALTY, _WORD = "Glue", "PassThrough", "WordPenalty", -1 / math.log(10)
_NO_FEATURES: Row = ((), ())


@dataclass(eq=False, slots=True)
class _Prefix:
    """A node in the trie of source sides. `rules` has the rules whose source side ends here, by category."""

    words: dict[str, "_Prefix"] = field(default_factory=dict)
    gaps: dict[str, "_Prefix"] = field(default_factory=dict)
    rules: dict[str, list[tuple[Rule, dict[str, float]]]] = field(default_factory=dict)


_Match = tuple[_Prefix, tuple[int, ...]]
"""A prefix that covers a span, with the nodes in its gaps."""


class Grammar:
    """A synchronous grammar. `signs` has -1 for each rule score that looks like a cost, and 1 for the others."""

    def __init__(self, file: TextFile, features: FeatureIndex, settings: RerankSettings):
        self.root, self.features, self.settings = _Prefix(), features, settings
        self._edges: dict[tuple[_Prefix, str], list[Edge]] = {}
        sums: dict[str, float] = {}
        expected = 0
        for at, line in enumerate(file.lines(), 1):
            if line.strip():
                place = f"{file.name}, line {at}"
                rule, prefix = Rule.parse(line, place), self.root
                values, counts = parse_features(rule.rest, place, "PhraseModel")
                unnamed = counts.get("PhraseModel", 0)
                if sums and unnamed != expected and counts:
                    raise InputError(f"{place}: has {unnamed} scores, unlike the rules above. A feature is missing.")
                for token in rule.source:
                    following = prefix.gaps if is_category(token) else prefix.words
                    prefix = following.get(token) or following.setdefault(token, _Prefix())
                prefix.rules.setdefault(rule.category, []).append((rule, values))
                for name, value in values.items():
                    expected += name.startswith("PhraseModel_") and name not in sums
                    sums[name] = sums.get(name, 0.0) + value
        self.signs = {name: -1.0 if total > 0 else 1.0 for name, total in sums.items()}
        above = {category: list(prefix.rules) for category, prefix in self.root.gaps.items()}
        try:
            self.unary_order = [each for each in TopologicalSorter(above).static_order() if each in above][::-1]
        except CycleError as error:
            cycle = " to ".join(error.args[1][:10])
            raise InputError(f"{file.name}: rules without words lead from {cycle}, which makes a cycle.") from None

    def read_sentences(self, file: TextFile) -> Iterator[Forest]:
        """Yield a forest for each line. Text after `|||`, where cdec expects a reference, is ignored."""
        lines = list(file.lines())
        while not lines[-1].strip():
            lines.pop()
        for at, line in enumerate(lines, 1):
            words, place = line.partition("|||")[0].split(), f"{file.name}, line {at}"
            if len(words) > MAX_WORDS:
                raise InputError(f"{place}: has {len(words):,} words; the limit is {MAX_WORDS}. Split it.")
            yield _Chart(self, words, place).forest()

    def edges(self, prefix: _Prefix, category: str) -> list[Edge]:
        """Return an edge for each rule with this source side and category. Features are numbered on first use."""
        if (prefix, category) not in self._edges:
            self._edges[prefix, category] = [self.edge(*each) for each in prefix.rules[category]]
        return self._edges[prefix, category]

    def edge(self, rule: Rule, values: dict[str, float]) -> Edge:
        values = values | {WORD_PENALTY: _WORD * (len(rule.target) - rule.gaps)}
        return Edge((), rule.target, self.features.row(values | (rule.indicators() if self.settings.sparse else {})))


class _Chart:
    """A CKY parser over dotted rules. Only the glue rule builds spans of more than `max_span` words."""

    def __init__(self, grammar: Grammar, words: list[str], place: str):
        self._grammar, self._words, self._place, self._edges = grammar, words, place, 0
        self._nodes: list[list[Edge]] = []
        self._choices: dict[tuple[_Prefix, str], int] = {}
        self._cells: dict[tuple[int, int], dict[str, int]] = {}
        self._matches: dict[tuple[int, int], list[_Match]] = {
            (at, at): [(grammar.root, ())] for at in range(len(words))
        }

    def forest(self) -> Forest:
        count, widest = len(self._words), self._grammar.settings.max_span
        for width in range(1, min(widest, count) + 1):
            for start in range(count - width + 1):
                self._fill(start, start + width)
        glue, glued = self._grammar.features.row({GLUE: 1.0}), dict[int, int]()
        for end in range(1, count + 1):
            edges = [
                Edge((glued[start], node), (0, 1), glue) if start else Edge((node,), (0,), _NO_FEATURES)
                for start in range(max(0, end - widest), end)
                for node in self._cells[start, end].values()
                if not start or start in glued
            ]
            if edges:
                glued[end] = self._add(edges)
        if not count:
            return Forest([[Edge((), (), _NO_FEATURES)]], 0, self._place)
        if count not in glued:
            stuck = max(glued, default=0)
            raise InputError(
                f"{self._place}: the grammar cannot cover the sentence from word {stuck + 1}, {self._words[stuck]!r}. "
                "Add a rule for it, or set pass_through=true."
            )
        return Forest(self._nodes, glued[count], self._place)

    def _fill(self, start: int, end: int) -> None:
        grammar, word = self._grammar, self._words[end - 1]
        matches = [(p.words[word], tails) for p, tails in self._matches[start, end - 1] if word in p.words]
        for middle in range(start + 1, end):
            for category, node in self._cells[middle, end].items():
                before = self._matches[start, middle]
                matches += [(p.gaps[category], (*tails, node)) for p, tails in before if category in p.gaps]
                if self._edges + len(matches) > MAX_EDGES:
                    raise too_large(self._place)
        cell = self._cells[start, end] = {}
        for match in matches:
            self._complete(cell, *match)
        if not cell and end == start + 1 and grammar.settings.pass_through:
            cell["[X]"] = self._add([grammar.edge(Rule("[X]", (word,), (word,), ""), {PASS_THROUGH: 1.0})])
        for category in grammar.unary_order:
            if category in cell:
                matches.append((grammar.root.gaps[category], (cell[category],)))
                self._complete(cell, *matches[-1])
        self._matches[start, end] = matches
        self._edges += len(matches)
        if self._edges > MAX_EDGES:
            raise too_large(self._place)

    def _complete(self, cell: dict[str, int], prefix: _Prefix, tails: tuple[int, ...]) -> None:
        for category in prefix.rules:
            if (prefix, category) not in self._choices:
                self._choices[prefix, category] = self._add(self._grammar.edges(prefix, category))
            if category not in cell:
                cell[category] = self._add([])
            self._nodes[cell[category]].append(Edge((self._choices[prefix, category], *tails), None, _NO_FEATURES))

    def _add(self, edges: list[Edge]) -> int:
        self._nodes.append(edges)
        return len(self._nodes) - 1
