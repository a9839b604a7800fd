"""Translation forests: hypergraphs with a row per edge. All passes go level by level, without recursion."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backtalk.errors import InputError
from backtalk.evidence.metrics.metric import Floats
from backtalk.learning.loglinear.space import Gibbs, Ints, Output, OutputSpace, Row

MAX_EDGES, MAX_TAILS, MAX_DERIVATION = 2_000_000, 8, 100_000

Target = tuple[str | int, ...]
"""A rule's target side: words, and the positions of the tails whose texts are inserted between the words."""


class Edge(NamedTuple):
    """A hyperedge. If `target` is None, the first tail chooses a rule, whose target applies to the other tails.

    Rules that share a source side thus need only one node, however many spans they apply to.
    """

    tails: tuple[int, ...]
    target: Target | None
    row: Row


@dataclass(frozen=True)
class _Level:
    """Nodes whose tails are all in lower levels. `starts` and `heads` count from the level's first edge and node."""

    nodes: slice
    edges: slice
    starts: Ints
    heads: Ints
    tails: Ints


class Forest(OutputSpace):
    """`nodes` lists each node's incoming edges. Nodes that do not lead to `goal` are dropped, the rest renumbered."""

    def __init__(self, nodes: Sequence[Sequence[Edge]], goal: int, place: str):
        layers = _layers(nodes, goal, place)
        number = {old: new for new, old in enumerate(node for layer in layers for node in layer)}
        edges = [edge for node in number for edge in nodes[node]]
        super().__init__([edge.row for edge in edges])
        width = max(len(edge.tails) for edge in edges)
        if len(edges) > MAX_EDGES or width > MAX_TAILS:
            raise too_large(place)
        # Missing tails are padded with a dummy node after the goal, whose score and value are always 0.
        self.goal, blank = len(number) - 1, [len(number)] * width
        padded = [([number[tail] for tail in edge.tails] + blank)[:width] for edge in edges]
        self.tails = np.array(padded, dtype=np.int64).reshape(len(edges), width)
        self.starts = np.cumsum([0, *(len(nodes[node]) for node in number)])
        self.heads = np.repeat(np.arange(len(number)), np.diff(self.starts))
        self.levels = [self._level(*ends) for ends in pairwise(np.cumsum([0, *map(len, layers)]).tolist())]
        self._targets = [edge.target for edge in edges]
        with np.errstate(over="ignore"):
            if self._viterbi(np.ones(len(edges)))[1][self.goal] > MAX_DERIVATION:
                raise InputError(f"{place}: has a derivation of over {MAX_DERIVATION:,} edges, which is the limit.")

    def gibbs(self, scores: Floats) -> Gibbs:
        return _InsideOutside(self, scores)

    def best(self, scores: Floats) -> Output:
        through, _ = self._viterbi(scores)
        return self.derive(lambda first, end: first + int(through[first:end].argmax()))

    def text(self, output: Output) -> str:
        written: list[Target] = []
        for edge in reversed(output):
            parts = [written.pop() for _ in self._tails_of(edge)]
            target = self._targets[edge]
            if target is None:
                target, *parts = parts
            if parts:
                target = tuple(word for each in target for word in (parts[each] if isinstance(each, int) else [each]))
            written.append(target)
        return " ".join(map(str, written[0]))

    def derive(self, choose: Callable[[int, int], int]) -> Output:
        """Build a derivation top-down. `choose(first, end)` picks one of a node's edges from that range."""
        output, waiting = [], [self.goal]
        while waiting:
            node = waiting.pop()
            first, end = self.starts[node : node + 2].tolist()
            output.append(first if end - first == 1 else choose(first, end))
            waiting += reversed(self._tails_of(output[-1]))
        return output

    def _tails_of(self, edge: int) -> list[int]:
        return [tail for tail in self.tails[edge].tolist() if tail <= self.goal]

    def _viterbi(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the score of the best derivation below each edge, and below each node."""
        through, best = np.empty(len(scores)), np.zeros(self.goal + 2)
        for level in self.levels:
            through[level.edges] = edge_scores = scores[level.edges] + best[level.tails].sum(axis=0)
            best[level.nodes] = np.maximum.reduceat(edge_scores, level.starts)
        return through, best

    def _level(self, first: int, end: int) -> _Level:
        edges = slice(self.starts[first], self.starts[end])
        tails = self.tails[edges].T
        used = tails[(tails <= self.goal).any(axis=1)].copy()
        return _Level(slice(first, end), edges, self.starts[first:end] - edges.start, self.heads[edges] - first, used)


def too_large(place: str) -> InputError:
    return InputError(f"{place}: the forest is over the limit of {MAX_EDGES:,} edges or {MAX_TAILS} tails per edge.")


def _layers(nodes: Sequence[Sequence[Edge]], goal: int, place: str) -> list[list[int]]:
    below: dict[int, set[int]] = {}
    waiting = [goal]
    while waiting:
        if (node := waiting.pop()) not in below:
            if not nodes[node]:
                raise InputError(f"{place}: node {node} has no edge into it.")
            below[node] = {tail for edge in nodes[node] for tail in edge.tails}
            waiting += below[node]
    order = TopologicalSorter(below)
    try:
        order.prepare()
    except CycleError as error:
        cycle = " to ".join(map(str, error.args[1][:10]))
        raise InputError(f"{place}: the forest has a cycle, from node {cycle}. Its derivations never end.") from None

    def ready() -> Iterator[list[int]]:
        while layer := sorted(order.get_ready()):
            order.done(*layer)
            yield layer

    return list(ready())


class _InsideOutside(Gibbs):
    """The inside pass runs in log space, and stores each edge's probability given its head for the other passes."""

    def __init__(self, forest: Forest, scores: Floats):
        self._forest, self._conditional = forest, np.empty(len(scores))
        inside = np.zeros(forest.goal + 2)
        for level in forest.levels:
            through = scores[level.edges] + inside[level.tails].sum(axis=0)
            top = np.maximum.reduceat(through, level.starts)
            masses = np.exp(through - top[level.heads])
            totals = np.add.reduceat(masses, level.starts)
            inside[level.nodes], self._conditional[level.edges] = top + np.log(totals), masses / totals[level.heads]
        self.log_total = float(inside[forest.goal])

    @cached_property
    def marginals(self) -> Floats:  # type: ignore[override]
        forest, marginals = self._forest, np.empty(len(self._conditional))
        visits = np.zeros(forest.goal + 2)
        visits[forest.goal] = 1
        for level in reversed(forest.levels):
            marginals[level.edges] = edge_marginals = visits[level.nodes][level.heads] * self._conditional[level.edges]
            for tails in level.tails:
                np.add.at(visits, tails, edge_marginals)
        return marginals

    def sample(self, rng: np.random.Generator) -> Output:
        def choose(first: int, end: int) -> int:
            sums = self._conditional[first:end].cumsum()
            return first + int(sums.searchsorted((1 - rng.random()) * sums[-1]))

        return self._forest.derive(choose)

    def covariance(self, values: Floats) -> Floats:
        """Inside-outside in the expectation semiring (Li and Eisner, 2009), with each pair (p, r) kept as r / p."""
        forest, marginals = self._forest, self.marginals
        below, inside, outside = np.empty(len(values)), np.zeros(forest.goal + 2), np.zeros(forest.goal + 2)
        for level in forest.levels:
            below[level.edges] = edge_values = values[level.edges] + inside[level.tails].sum(axis=0)
            inside[level.nodes] = np.add.reduceat(edge_values * self._conditional[level.edges], level.starts)
        joint = marginals * below
        for level in reversed(forest.levels):
            joint[level.edges] += outside[level.nodes][level.heads] * self._conditional[level.edges]
            for tails in level.tails:
                np.add.at(outside, tails, joint[level.edges] - marginals[level.edges] * inside[tails])
        return joint - marginals * float(inside[forest.goal])
