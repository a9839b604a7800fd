"""Corrections of similar sentences steer a translation, but never bring their numbers, names or negations along."""

import math

import pytest
import tiny
import toy

from backtalk.evidence.verdict.rule import decide_with_memory
from backtalk.models.neighbours import NeighbourDecoder
from backtalk.results import Contrast
from backtalk.settings import JudgeSettings
from backtalk.storage.database.corrections import load_trust, save_trust
from backtalk.text.specifics import Specifics
from backtalk.translation.engine import Engine
from backtalk.translation.pipeline import ENGINES
from backtalk.workflows.judge.held_out_outputs import choose_trust
from backtalk.workflows.versions.knowledge import KnowledgeLoader
from backtalk.workflows.versions.switching import add_engine_version

FORMAL, INFORMAL = toy.pairs("Sie"), toy.pairs("du")
NEW = [source for source, _ in FORMAL[200:230]]


def informal_share(texts):
    return sum(text.startswith("du ") for text in texts) / len(texts)


@pytest.mark.parametrize("beam", [1, 3])
def test_new_sentences_take_the_form_of_address_of_the_corrections(new_project, wavering_model, beam):
    project = new_project(wavering_model, *toy.corrections("du", 0, 150))
    lines = project.translate_lines(NEW, beam=beam)
    assert informal_share(project.translate(NEW, beam=beam, memory=False)) < 0.3
    assert informal_share([line.translation for line in lines]) > 0.9
    assert {line.match.kind for line in lines} == {"near"}
    assert all(0 < line.match.score < 100 for line in lines)
    assert [line.translation for line in lines[:3]] == [project.translate([each], beam=beam)[0] for each in NEW[:3]]


def test_a_sentence_that_resembles_nothing_is_left_to_the_model(shop):
    [line] = shop.translate_lines(["Good morning, all"])
    assert (line.match, [line.translation]) == (None, shop.translate([line.source], memory=False))


def test_a_version_can_have_near_matches_turned_off(new_project, wavering_model):
    project = new_project(wavering_model, *toy.corrections("du", 0, 150))
    with project._workspace.database.writing() as connection:
        save_trust(connection, 0, -math.inf)
        assert (load_trust(connection, 0), load_trust(connection, 1)) == (-math.inf, 0)
    assert project.translate(NEW) == project.translate(NEW, memory=False)
    assert project.translate([INFORMAL[0][0]]) == [INFORMAL[0][1]]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_family_follows_a_fully_trusted_example(load_tiny, family, monkeypatch):
    """The models are untrained, so this works only if reading an example gives the same states as writing it."""
    monkeypatch.setattr("backtalk.models.neighbours._LOG_PROB", 0)
    policy, (source, text) = load_tiny(family), INFORMAL[0]
    decoder = NeighbourDecoder(policy, INFORMAL[:32])
    assert decoder.translate([source], [[(source, text, 1.0)]], 1, 30.0) == [(text, True)]
    assert decoder.translate([source], [[(source, text, 1.0)]], 1, -30.0) == policy.decode_sentences([source], 1, id)


@pytest.mark.parametrize(
    ("source", "translation", "new", "forbidden", "doubtful"),
    [
        ("Call Anna at 5.", "Ruf Anna um 5 an.", "call ben at 6", ["Anna", "5"], False),
        ("Call Anna at 5.", "Ruf Anna um 5 an.", "call anna at 6", ["5"], False),
        ("Anna is here.", "Anna ist da.", "ben is here", ["Anna"], False),
        ("It is late.", "Es ist 23 Uhr.", "it is very late", ["23"], False),
        ("We ship to Munich.", "wir liefern nach München.", "we ship to rome", ["München"], True),
        ("Wait two days.", "warte zwei tage.", "wait some days", ["zwei"], True),
        ("It isn't ready.", "Es ist nicht fertig.", "it is ready", ["nicht"], True),
    ],
)
def test_what_a_new_sentence_must_not_take_from_an_example(source, translation, new, forbidden, doubtful):
    ranges, flag = Specifics.of(source, translation, "en", "de").forbidden(set(new.split()), False)
    assert ([translation[slice(*place)] for place in ranges], flag) == (forbidden, doubtful)


def test_even_a_fully_trusted_example_lends_no_number_name_or_negation(load_tiny):
    decoder = NeighbourDecoder(load_tiny("t5"), INFORMAL[:32])
    numbered = ("You see 7 bike.", "du sehst 7 Rad.", 1.0)
    assert "7" in decoder.translate([numbered[0]], [[numbered]], 1, 30.0)[0][0]
    assert "7" not in decoder.translate(["You see the bike."], [[numbered]], 1, 30.0)[0][0]
    negated = ("You see no bike.", "du sehst kein Rad.", 1.0)
    assert "kein" not in decoder.translate(["You see the bike."], [[negated]], 1, 30.0)[0][0]
    implied = ("The bike is not there.", "Das Rad fehlt.", 1.0)
    assert decoder.translate(["The bike is there."], [[implied]], 1, 30.0) == [None]


@pytest.mark.pretrained
def test_a_real_model_takes_the_wording_but_not_the_facts(new_project):
    rows = {
        "Anna will not send your 3 parcels today.": "Anna schickt deine 3 Päckchen heute nicht.",
        "We have sent your parcel to Anna Weber.": "Wir haben dein Päckchen an Anna Weber geschickt.",
        "We have sent your parcel to Munich in March.": "Wir haben dein Päckchen im März nach München geschickt.",
        "Your parcel weighs 12 kg.": "Dein Päckchen wiegt 12 kg.",
    }
    project = new_project("google-t5/t5-small", *({"source": s, "correction": t} for s, t in rows.items()))
    lines = [
        "We have sent your parcel to Tom Klein.",
        "We have sent your parcel.",
        "Anna will send your parcels today.",
    ]
    to_tom, sent, will_send = project.translate(lines)
    assert to_tom == "Wir haben dein Päckchen an Tom Klein geschickt."
    assert "dein Päckchen" in sent
    assert not any(word in sent for word in ("Anna", "Weber", "12", "März", "München"))
    assert not any(word in will_send for word in ("nicht", "3"))


def test_the_memory_of_a_verdict_lacks_the_judged_lines_and_their_near_copies(new_project):
    remembered = {
        "Your order 17 has been shipped today.": "Bestellung 17 ist heute raus.",
        "Thank you. Please restart the router now!": "Danke. Starte den Router neu!",
        "Please restart the phone.": "Starte das Handy neu.",
    }
    project = new_project("no/model", *({"source": s, "correction": t} for s, t in remembered.items()))
    judged = ["Your order 4711 has been shipped today.", "please restart the router now"]
    whole, hidden = (KnowledgeLoader(project._workspace, None, each)().memory for each in ((), judged))
    assert all(whole.exact(judged[:1])[0].values())
    assert not any(hidden.exact(judged[:1])[0].values())
    assert [len(found) for found in whole.similar(judged)] == [1, 2]
    assert [[each.source for each in found] for found in hidden.similar(judged)] == [[], ["Please restart the phone."]]


@pytest.mark.parametrize(
    ("served", "difference", "p", "alone", "expected"),
    [
        ("better", 3.0, 0.01, "inconclusive", "better"),
        ("worse", -3.0, 0.01, "better", "worse"),
        ("inconclusive", -0.1, 0.1, "better", "better"),
        ("inconclusive", -1.7, 0.5, "better", "better"),
        ("inconclusive", -1.7, 0.1, "better", "inconclusive"),
        ("inconclusive", 0.1, 0.9, "inconclusive", "inconclusive"),
    ],
)
def test_the_served_translations_decide_and_the_models_alone_break_a_tie(served, difference, p, alone, expected):
    chrf = Contrast(50.0, (45.0, 55.0), difference, (difference - 3, difference + 3), p)
    assert decide_with_memory((served, ["."]), chrf, (alone, ["."]), JudgeSettings())[0] == expected


def test_a_verdict_is_on_the_memory_but_never_on_a_judged_lines_own_correction(first_run):
    result = first_run.result
    assert result.alone["chrF"].against.value != result.scores["chrF"].against.value < 95


def test_a_judged_version_gets_the_trust_that_the_select_part_favours(new_project, wavering_model, jsonl):
    project = new_project(wavering_model, *toy.corrections("du", 0, 50))
    project.learn(dev=jsonl("dev.jsonl", toy.corrections("Sie", 150, 250)), settings={"epochs": 1})
    with project._workspace.database.reading() as connection:
        assert load_trust(connection, 0) == -math.inf


@pytest.mark.parametrize(
    ("scores", "expected"),
    [((62, None, 60), 0.0), ((60.5, 60.7, 60), 0.0), ((60.5, 61, 60), -1.5), ((59, 59.5, 60), -math.inf)],
)
def test_less_trust_is_tried_only_if_the_default_gains_little(scores, expected):
    known = {trust: score for trust, score in zip((0.0, -1.5, -math.inf), scores, strict=True) if score}
    assert choose_trust(known.__getitem__) == expected


def test_a_continued_version_keeps_its_parents_trust(new_project, wavering_model, jsonl):
    project = new_project(wavering_model, *toy.corrections("du", 0, 50))
    project.promote(project.learn(dev=jsonl("dev.jsonl", toy.corrections("Sie", 150, 250))).version)
    with project._workspace.database.writing() as connection:
        save_trust(connection, 1, -0.5)
    project.import_files(jsonl("new.jsonl", toy.corrections("du", 50, 58)))
    project.learn()
    with project._workspace.database.reading() as connection:
        assert (load_trust(connection, 1), load_trust(connection, 2)) == (-0.5, -0.5)


def test_a_term_holds_at_once_and_a_version_that_loses_terms_is_worse(shop, serve, monkeypatch):
    monkeypatch.setitem(
        ENGINES, "echo", type("Echo", (Engine,), {"translate": lambda self, lines: ["Sie."] * len(lines)})
    )
    client, request = serve(shop), {"text": "You see {name} bike."}
    client.post("/v1/translate", json=request)
    shop.glossary.add("bike", "Boot")
    assert "Boot" in client.post("/v1/translate", json=request).json()["translations"][0]["translation"]
    for source, target in toy.THINGS.items():
        shop.glossary.add(source, target)
    version = add_engine_version(shop._workspace, "echo", "none")
    result = shop.judge(version)
    assert (result.verdict, any("lost terms" in reason.lower() for reason in result.reasons)) == ("worse", True)
    shop.promote(version)
    assert shop.translate_lines(["The bike"])[0].warnings == ["The term “bike” is not translated as “Rad”."]
