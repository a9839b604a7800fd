import gzip
import json
import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from backtalk import InputError, Progress
from backtalk.learning.loglinear.corpus import Corpus
from backtalk.learning.loglinear.forest import Edge, Forest
from backtalk.settings import RerankSettings


@st.composite
def hypergraphs(draw):
    """Each edge is a feature of its own, so that an output's features count its edges."""
    nodes, scores = [], []
    for node in range(draw(st.integers(1, 4))):
        nodes.append([])
        for _ in range(draw(st.integers(1, 3 if node < 2 else 2))):
            tails = tuple(draw(st.lists(st.integers(0, node - 1), max_size=2 if node < 3 else 1))) if node else ()
            target = (f"e{len(scores)}", *reversed(range(len(tails))))
            nodes[-1].append(Edge(tails, target, ([len(scores)], [1.0])))
            scores.append(draw(st.floats(-2, 2)))
    return nodes, np.array(scores)


def enumerated(nodes, size):
    """Return each derivation's text, and how often it uses each edge."""
    found = []
    for edges in nodes:
        found.append([])
        for edge in edges:
            for parts in product(*(found[tail] for tail in edge.tails)):
                text = " ".join([edge.target[0], *(text for text, _ in reversed(parts))])
                found[-1].append((text, np.eye(size)[edge.row[0][0]] + sum(counts for _, counts in parts)))
    return [text for text, _ in found[-1]], np.array([counts for _, counts in found[-1]])


@settings(max_examples=60)
@given(hypergraphs(), st.sampled_from([1, 400]))
def test_total_expectations_and_best_match_enumeration(hypergraph, scale):
    nodes, weights = hypergraph[0], hypergraph[1] * scale
    forest, (texts, counts) = Forest(nodes, len(nodes) - 1, ""), enumerated(nodes, len(weights))
    totals, values = counts @ weights, np.sin(np.arange(len(weights)))
    probabilities, gibbs = np.exp(totals - logsumexp(totals)), forest.gibbs(forest.scores(weights))
    assert gibbs.log_total == pytest.approx(logsumexp(totals))
    assert forest.gradient(gibbs.marginals) == pytest.approx((probabilities @ counts)[forest.columns], abs=1e-9)
    covariance = (probabilities * (counts @ values - probabilities @ counts @ values)) @ counts
    assert forest.gradient(gibbs.covariance(forest.scores(values))) == pytest.approx(
        covariance[forest.columns], abs=1e-9
    )
    assert totals[texts.index(forest.translate(weights))] == pytest.approx(totals.max())


@settings(max_examples=15)
@given(hypergraphs())
def test_sample_frequencies_match_enumeration(hypergraph):
    nodes, weights = hypergraph
    forest, (texts, counts) = Forest(nodes, len(nodes) - 1, ""), enumerated(nodes, len(weights))
    gibbs, rng = forest.gibbs(forest.scores(weights)), np.random.default_rng(0)
    drawn = Counter(forest.text(gibbs.sample(rng)) for _ in range(2000))
    assert drawn.keys() <= set(texts)
    for text, share in zip(texts, np.exp(counts @ weights - logsumexp(counts @ weights)), strict=True):
        assert abs(drawn[text] - 2000 * share) <= 4.5 * math.sqrt(2000 * share * abs(1 - share)) + 1


def test_a_forest_deeper_than_the_stack_needs_no_recursion():
    nodes = [[Edge((), ("a",), ([0], [1.0]))]] + [[Edge((at,), (0,), ([0], [1.0]))] for at in range(3000)]
    forest = Forest(nodes, 3000, "")
    assert (forest.gibbs(forest.scores(np.ones(1))).log_total, forest.translate(np.ones(1))) == (3001, "a")


def read(path, grammar=None, **settings):
    corpus = Corpus(RerankSettings(**settings), grammar, {}, Progress())
    return corpus.read(path), corpus.features


def derivations(forest):
    return math.exp(forest.gibbs(np.zeros(len(forest.heads))).log_total)


def cdec(*nodes):
    """Each node is a list of edges: tails, a rule's number, and the value of `f`."""
    rules = [1, "[X] ||| a ||| A", 2, "[X] ||| a ||| B", 3, "[X] ||| [X] b [X] ||| [2] C [1]", 4, "[X] ||| [X] ||| [1]"]
    members, count = [f'"rules":{json.dumps(rules)},"features":["f"]'], 0
    for edges in nodes:
        listed = [{"tail": tails, "feats": [0, value], "rule": rule} for tails, rule, value in edges]
        members += [f'"edges":{json.dumps(listed)},"node":{{"in_edges":{list(range(count, count + len(edges)))}}}']
        count += len(edges)
    return f"{{{','.join(members)}}}"


def test_repeated_keys_lose_no_edge_in_a_file_or_a_folder(save, tmp_path):
    text = cdec([([], 1, 1), ([], 2, 0)], [([], 2, 0)], [([0, 1], 3, 0)])
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "0.json.gz").write_bytes(gzip.compress(text.encode()))
    for path, count in ((save("two.json", text, "", text), 2), (tmp_path / "folder", 1)):
        forests, features = read(path)
        assert [forest.translate(features.vector({"f": 1})) for forest in forests] == ["B C A"] * count
        assert derivations(forests[0]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (cdec([([], 1, 0), ([1], 4, 0)], [([0], 4, 0)]), "forest 1: the forest has a cycle, from node"),
        (cdec([([], 1, "high")]), "edge 0: the feature `f` must be a number"),
        (cdec([([7], 4, 0)]), "edge 0: names the node 7, which is missing"),
        (cdec([([], 3, 0)]), "has 0 tails, but its rule has 2 gaps"),
        (cdec([([], 1, 0)])[:-1], "is not valid JSON"),
        (cdec([([], 1, 0)], *([([at, at], 3, 0)] for at in range(2000))), "a derivation of over 100,000 edges"),
    ],
    ids=range(6),
)
def test_a_broken_forest_is_refused_with_its_place(save, text, message):
    with pytest.raises(InputError, match=message):
        read(save("bad.json", text))


RULES = [
    "[X] ||| das ||| the ||| 1",
    "[X] ||| das ||| that ||| 2",
    "[N] ||| haus ||| house ||| 1",
    "[X] ||| [N,1] ||| [1] ||| 0",
    "[X] ||| [X,1] von [X,2] ||| [X,2] 's [X,1] ||| 0.5",
]


def test_a_grammar_reorders_glues_and_passes_unknown_words_through(save):
    grammar, sentences = save("rules", *RULES), save("in", "haus von anna", "", "das das", "")
    (first, empty, second), features = read(sentences, grammar)
    weights = features.vector({"PhraseModel_0": -1, "PassThrough": -1})
    assert [each.translate(weights) for each in (first, empty, second)] == ["anna 's house", "", "the the"]
    assert derivations(second) == pytest.approx(4)
    assert {"rule:[X]|das|the", "shape:[X]_w_[X]|[2]_w_[1]", "source:von_[X]", "target:<r>_that"} <= set(
        features.numbers
    )


@pytest.mark.parametrize(
    ("rule", "sentence", "message"),
    [
        (RULES[0], "das alte haus", "in, line 1: the grammar cannot cover the sentence from word 2, 'alte'"),
        (RULES[0], "das " * 201, "the limit is 200"),
        ("[N] ||| [X,1] ||| [1] ||| 0", "das", "makes a cycle"),
        ("[X] ||| a [X,1] ||| b ||| 0", "das", "rules, line 6: each gap"),
        ("[X] ||| a ||| b ||| 0 1", "das", "rules, line 6: has 2 scores"),
    ],
    ids=range(5),
)
def test_what_a_grammar_cannot_do_is_said(save, rule, sentence, message):
    with pytest.raises(InputError, match=message):
        read(save("in", sentence), save("rules", *RULES, rule), pass_through=False)


def test_we_count_as_many_derivations_as_cdec(public_data):
    folder = public_data / "forests" / "australia"
    [forest], _ = read(folder / "input.txt", folder / "australia.scfg.gz", pass_through=False, sparse=False)
    assert f"{derivations(forest):.5e}" == "3.79555e+28"
