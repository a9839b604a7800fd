"""A synchronous grammar, and the chart parser that builds a sentence's forest from it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from backtalk.errors import InputError
from backtalk.formats.textfile import TextFile
from backtalk.loglinear.forest import MAX_EDGES, Edge, Forest, too_large
from backtalk.loglinear.reading.rules import Rule, is_category
from backtalk.loglinear.reading.values import parse_features
from backtalk.loglinear.space import Features, Row
from backtalk.settings import RerankSettings

MAX_WORDS = 200
# These are cdec's names and its value for a word, so that its weights can be started from.
GLUE, PASS_THROUGH, WORD_PENALTY, _WORD = "Glue", "PassThrough", "WordPenalty", -1 / math.log(10)
_NOTHING: Row = ((), ())


@dataclass(eq=False, slots=True)
class _Prefix:
    """A beginning of source sides, with the rules whose whole source it is, by category."""

    words: dict[str, "_Prefix"] = field(default_factory=dict)
    gaps: dict[str, "_Prefix"] = field(default_factory=dict)
    rules: dict[str, list[tuple[Rule, dict[str, float]]]] = field(default_factory=dict)


_Match = tuple[_Prefix, tuple[int, ...]]
"""A prefix that covers a span, with the nodes in its gaps."""


class Grammar:
    """`signs` has, for each of the rules' scores, -1 if it looks like a cost and else 1."""

    def __init__(self, file: TextFile, features: Features, settings: RerankSettings):
        self.root, self.features, self.settings = _Prefix(), features, settings
        self._edges: dict[tuple[_Prefix, str], list[Edge]] = {}
        sums: dict[str, float] = {}
        usual = 0
        for at, line in enumerate(file.lines(), 1):
            if line.strip():
                place = f"{file.name}, line {at}"
                rule, prefix = Rule.parse(line, place), self.root
                values, counts = parse_features(rule.rest, place, "PhraseModel")
                unnamed = counts.get("PhraseModel", 0)
                if sums and unnamed != usual and counts:
                    raise InputError(f"{place}: has {unnamed} scores, unlike the rules above. A feature is missing.")
                for token in rule.source:
                    following = prefix.gaps if is_category(token) else prefix.words
                    prefix = following.get(token) or following.setdefault(token, _Prefix())
                prefix.rules.setdefault(rule.category, []).append((rule, values))
                for name, value in values.items():
                    usual += name.startswith("PhraseModel_") and name not in sums
                    sums[name] = sums.get(name, 0.0) + value
        self.signs = {name: -1.0 if total > 0 else 1.0 for name, total in sums.items()}
        above = {category: list(prefix.rules) for category, prefix in self.root.gaps.items()}
        try:
            self.unary_order = [each for each in TopologicalSorter(above).static_order() if each in above][::-1]
        except CycleError as error:
            cycle = " to ".join(error.args[1][:10])
            raise InputError(f"{file.name}: rules without words lead from {cycle}, which makes a cycle.") from None

    def read_sentences(self, file: TextFile) -> Iterator[Forest]:
        """Yield a forest for each line. What follows `|||` is cdec's place for a reference, and is not read."""
        lines = list(file.lines())
        while not lines[-1].strip():
            lines.pop()
        for at, line in enumerate(lines, 1):
            words, place = line.partition("|||")[0].split(), f"{file.name}, line {at}"
            if len(words) > MAX_WORDS:
                raise InputError(f"{place}: has {len(words):,} words; the limit is {MAX_WORDS}. Split it.")
            yield _Chart(self, words, place).forest()

    def edges(self, prefix: _Prefix, category: str) -> list[Edge]:
        """Return the choice among a source side's rules. Their features are numbered when they are first used."""
        if (prefix, category) not in self._edges:
            self._edges[prefix, category] = [self.edge(*each) for each in prefix.rules[category]]
        return self._edges[prefix, category]

    def edge(self, rule: Rule, values: dict[str, float]) -> Edge:
        values = values | {WORD_PENALTY: _WORD * (len(rule.target) - rule.gaps)}
        return Edge((), rule.target, self.features.row(values | (rule.indicators() if self.settings.sparse else {})))


class _Chart:
    """CKY over dotted rules, by spans of growing width. Only glue joins more than `max_span` words."""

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
                Edge((glued[start], node), (0, 1), glue) if start else Edge((node,), (0,), _NOTHING)
                for start in range(max(0, end - widest), end)
                for node in self._cells[start, end].values()
                if not start or start in glued
            ]
            if edges:
                glued[end] = self._add(edges)
        if not count:
            return Forest([[Edge((), (), _NOTHING)]], 0, self._place)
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
            self._nodes[cell[category]].append(Edge((self._choices[prefix, category], *tails), None, _NOTHING))

    def _add(self, edges: list[Edge]) -> int:
        self._nodes.append(edges)
        return len(self._nodes) - 1
