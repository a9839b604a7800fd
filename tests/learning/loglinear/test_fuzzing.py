"""Damaged and hostile candidates, grammars, weights and formulas give a result or one of our errors."""

import pytest
import samples

from backtalk import BacktalkError, InputError, Progress
from backtalk.evidence.effects.formula import parse_formula
from backtalk.learning.loglinear.corpus import Corpus
from backtalk.learning.loglinear.readers.weights import Weights
from backtalk.settings import RerankSettings

TEXTS = {
    "n-best": "0 ||| a b ||| lm: -1 2 tm= 3 w_a=1 ||| 4\n0 ||| a ||| lm: 1 2 tm= 0 ||| 3\n"
    "1 ||| c ||| lm: 1 1 tm= 1 ||| 2",
    "bare": '{"source": "a", "candidates": [{"text": "b", "score": 1, "features": {"f": 2}}, '
    '{"text": "c", "score": 0}]}\n'
    '{"source": "d", "candidates": {"e": "f"}}\n{"source": "g", "translation": "h", "system": "i"}',
    "forest": '{"rules": [1, "[X] ||| a ||| b", 2, "[X] ||| [X,1] c ||| [1] d"], "features": ["f"], '
    '"edges": [{"tail": [], "feats": [0, 1.5], "rule": 1}], "node": {"in_edges": [0]}, '
    '"edges": [{"tail": [0], "feats": [], "rule": 2}], "node": {"in_edges": [1]}}',
    "grammar": "[X] ||| a ||| b ||| 1 2\n[X] ||| [X,1] c [X,2] ||| [2] d [1] ||| 3 4 f=1\n"
    "[S] ||| [X,1] ||| [1] ||| 0 0",
    "weights": "# start\nlm 0.5\ntm= 1 2\nw=3",
    "saved weights": '{"format": 1, "settings": {"sparse": true, "max_span": 5}, '
    '"dense": ["a"], "weights": {"a": 1.5}}',
    "formula": "y ~ a * b + `c d`:e - 1 + (0 + a | g) + (1 + b || h/i)",
}


@pytest.fixture
def is_read(save):
    def read(kind, text):
        path, settings = save("file", text), RerankSettings(sparse=True)
        try:
            if kind == "formula":
                return bool(parse_formula(text).columns)
            if "weights" in kind:
                return bool(Weights.read(path).weights)
            if kind == "grammar":
                return bool(Corpus(settings, path, {}, Progress()).read(save("sentences", "a c a z")))
            return bool(Corpus(settings, None, {}, Progress()).read(path))
        except BacktalkError:
            return False

    return read


@pytest.mark.parametrize("kind", TEXTS)
def test_damaged_input_raises_only_our_errors(is_read, kind):
    assert is_read(kind, TEXTS[kind])
    assert {is_read(kind, text) for text in samples.damaged(TEXTS[kind], 200)} == {True, False}


def test_a_grammar_with_a_new_feature_in_each_rule_is_read(is_read):
    """Time that grows with the square of the rules would be minutes here."""
    assert is_read("grammar", "\n".join(f"[X] ||| w{at} ||| b ||| f{at}=1" for at in range(50_000)))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("0 ||| a ||| " + "f" * 1001 + ": 1 2", "1,000"),
        (TEXTS["forest"].replace("||| b", "|||" + " b" * 6000), "10,000"),
    ],
    ids=["label", "rule"],
)
def test_what_is_copied_for_each_use_has_a_limit(save, text, limit):
    with pytest.raises(InputError, match=f"over the limit of {limit} characters"):
        Corpus(RerankSettings(), None, {}, Progress()).read(save("file", text))
