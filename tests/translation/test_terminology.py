"""Terms are placed in translations, unless that would damage the sentence."""

import pytest
import toy

from backtalk.models.constrained_search import constrained_search
from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.models.revisions import find_revision
from backtalk.text.terms import Glossary, Term
from backtalk.translation.engine import Engine, EngineContext, EngineSettings
from backtalk.translation.local_engine import LocalEngine
from backtalk.translation.terminology import place_terms

CART, NAME = Term("cart", "Warenkorb"), Term("Blue Sky", "Blue Sky", keep=True)


class Scripted(Engine):
    """Looks each sentence up, and fails on a sentence that the test did not expect."""

    def __init__(self, script):
        super().__init__(EngineSettings("", "", None, None, "en", "de", "auto", "auto"), None)
        self.script = script

    def translate(self, sentences):
        return [self.script[sentence] for sentence in sentences]


def local_engine(model, folder, serving, loads):
    def load():
        loads.append(model)
        return load_policy(model, LoadOptions("en", "de", precision="float32"), find_revision(model))

    settings = EngineSettings(model, "", None, None, "en", "de", "float32", serving)
    return LocalEngine(settings, EngineContext("version 0", folder, print, load))


def placed(engine, terms, *sentences):
    def translate(sentences):
        return engine.search(sentences, 1, lambda share: None)

    outputs = place_terms(Glossary(terms, "en", "de"), engine, sentences, translate(sentences), translate)
    return [text for text, _ in outputs]


def test_only_sentences_that_lack_a_term_are_translated_again():
    script = {"Two carts.": "Zwei Warenkörbe.", "In the cart.": "Im Wagen.", "In the Warenkorb.": "Im Warenkorb."}
    assert placed(Scripted(script), [CART], "Two carts.", "In the cart.") == ["Zwei Warenkörbe.", "Im Warenkorb."]


def test_a_name_is_masked_with_a_token_that_the_sentence_does_not_use():
    script = {"Ask Blue Sky for X1.": "Frag Blauer Himmel nach X1.", "Ask X2 for X1.": "Frag X2 nach X1."}
    assert placed(Scripted(script), [NAME], "Ask Blue Sky for X1.") == ["Frag Blue Sky nach X1."]


@pytest.mark.parametrize(
    ("old", "new", "accepted"),
    [
        ("", "", True),
        ("nicht ", "", False),
        ("250 ", "", False),
        (" X1", "", False),
        (" X1", " X1 X1", False),
        (", weil der Laden heute schon geschlossen ist", "", False),
        ("Warenkorb", "Warenkorb Warenkorb Warenkorb", False),
        ("Warenkorb", "Korb", False),
        ("weil der Laden heute schon geschlossen ist", "because the shop is already closed today", False),
    ],
)
def test_a_defective_candidate_is_refused(old, new, accepted):
    source = "Do not put 250 X1 in the cart, because the shop is already closed today."
    ordinary = "Leg nicht 250 X1 in den Wagen, weil der Laden heute schon geschlossen ist."
    candidate = ordinary.replace("Wagen", "Warenkorb").replace(old, new)
    masked = {source.replace("cart", "X2"): candidate.replace("Warenkorb", "X2")}
    engine = Scripted({source: ordinary, source.replace("cart", "Warenkorb"): candidate} | masked)
    assert placed(engine, [CART], source) == [candidate if accepted else ordinary]


def test_an_unfinished_candidate_is_refused():
    arguments = Glossary([CART], "en", "de"), Scripted({}), ["The cart."], [("Der Wagen.", True)]
    assert place_terms(*arguments, lambda sentences: [("Der Warenkorb", False)]) == [("Der Wagen.", True)]


def test_every_output_of_the_search_meets_every_constraint(formal_model):
    policy = load_policy(str(formal_model), LoadOptions("en", "de"))
    phrases = [["Zelt", "Boot"], ["kleine"]]
    required = [frozenset(tuple(policy.vocabulary.encode_target(form).ids) for form in forms) for forms in phrases]
    prompts = [policy.prompt(source) for source, _ in toy.pairs("Sie", 0, 4)]
    for outputs in constrained_search(policy, prompts, [required] * len(prompts)):
        assert outputs
        for ids in outputs:
            assert ids[-1] in policy.end_ids
            assert all(any(form in policy.vocabulary.decode(ids) for form in forms) for forms in phrases)


@pytest.mark.parametrize("serving", ["auto", "torch"])
def test_a_local_model_places_a_term_and_loads_its_weights_once_when_needed(formal_model, tmp_path, serving):
    loads, terms = [], [Term("car", "Boot"), Term("house", "Haus")]
    engine = local_engine(str(formal_model), tmp_path, serving, loads)
    assert placed(engine, terms, "You buy the old house.") == ["Sie kaufen das alte Haus."]
    assert len(loads) == 1
    for _ in range(2):
        assert placed(engine, terms, "You buy the old car.") == ["Sie kaufen das alte Boot."]
    assert len(loads) == (1 if serving == "torch" else 2)


@pytest.mark.pretrained
def test_t5_small_fits_the_sentence_to_the_term(tmp_path):
    engine = local_engine("google-t5/t5-small", tmp_path, "torch", [])
    sentences = "There are two items in the cart.", "We closed 3 tickets."
    cart, tickets = placed(engine, [CART, Term("ticket", "Vorgang")], *sentences)
    assert "im Warenkorb" in cart
    assert "3 Vorgänge " in tickets
