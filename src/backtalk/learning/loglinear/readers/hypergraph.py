"""Reading cdec's JSON hypergraphs. The keys `edges` and `node` repeat for each node; the last node is the goal."""

import json
import re
from collections.abc import Iterator
from typing import Any

from backtalk.errors import InputError
from backtalk.formats.files.textfile import TextFile
from backtalk.learning.loglinear.forest import MAX_EDGES, Edge, Forest, too_large
from backtalk.learning.loglinear.readers.grammar import Rule
from backtalk.learning.loglinear.readers.weights import number
from backtalk.learning.loglinear.space import FeatureIndex

_DECODER = json.JSONDecoder(object_pairs_hook=tuple)
_BLANK = re.compile(r"\s*")


def recognises(file: TextFile) -> bool:
    return re.match(r'\s*\{\s*"(rules|features|edges|node)"', file.head) is not None and '"in_edges"' in file.whole()


def read_forests(file: TextFile, features: FeatureIndex, sparse: bool) -> Iterator[Forest]:
    """Yield a forest for each of the consecutive JSON objects in the file."""
    text, count, end = file.whole().strip(), 0, 0
    while end < len(text):
        count += 1
        place = f"{file.name}, forest {count}"
        try:
            members, end = _DECODER.raw_decode(text, end)
            nodes = _nodes(members, features, sparse, place)
        except json.JSONDecodeError as error:
            raise InputError(f"{place}: is not valid JSON ({error}).") from None
        except (TypeError, ValueError, AttributeError, RecursionError):
            raise InputError(f"{place}: is not laid out as cdec's `rules`, `features`, `edges` and `node`.") from None
        end = blank.end() if (blank := _BLANK.match(text, end)) else end
        yield Forest(nodes, len(nodes) - 1, place)


def _nodes(members: Any, features: FeatureIndex, sparse: bool, place: str) -> list[list[Edge]]:
    listed: dict[str, list[Any]] = {"rules": [], "features": [], "edges": [], "node": []}
    for key, value in members:
        listed.setdefault(key, []).extend(value if isinstance(value, list) else [value])
    if len(listed["edges"]) > MAX_EDGES:
        raise too_large(place)
    if not listed["node"]:
        raise InputError(f"{place}: has no node.")
    rules = {id: Rule.parse(text, f"{place}, rule {id}") for id, text in _pairs(listed["rules"])}
    names, nodes = dict(enumerate(map(str, listed["features"]))), {at: at for at in range(len(listed["node"]))}
    edges = {}
    for at, given in enumerate(map(dict, listed["edges"])):
        here = f"{place}, edge {at}"
        tails = tuple(_look_up(nodes, tail, "node", here) for tail in given.get("tail", ()))
        values = {_look_up(names, id, "feature", here): value for id, value in _pairs(given.get("feats", ()))}
        values = {name: number(value, f"the feature `{name}`", here) for name, value in values.items()}
        rule = _look_up(rules, given["rule"], "rule", here) if "rule" in given else None
        if rule and rule.gaps != len(tails):
            raise InputError(f"{here}: has {len(tails)} tails, but its rule has {rule.gaps} gaps.")
        row = features.row(values | (rule.indicators() if rule and sparse else {}))
        edges[at] = Edge(tails, rule.target if rule else tuple(range(len(tails))), row)
    return [
        [_look_up(edges, edge, "edge", f"{place}, node {at}") for edge in dict(node).get("in_edges", ())]
        for at, node in enumerate(listed["node"])
    ]


def _pairs(flat: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)


def _look_up(known: dict[Any, Any], key: object, noun: str, place: str) -> Any:
    if key not in known:
        raise InputError(f"{place}: names the {noun} {repr(key)[:40]}, which is missing.")
    return known[key]
