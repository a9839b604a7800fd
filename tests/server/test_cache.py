"""The cache of recent translations. Changes come through a `Project` of their own, as from another process."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import services
import toy
from services import eventually

from backtalk.server import recent_outputs
from backtalk.translation.local_engine import LocalEngine

SOURCE, USUAL = "Your bike is ready.", "Ihr Rad ist fertig."


def show(client, text=SOURCE):
    return client.post("/v1/translate", json={"text": text}).raise_for_status().json()["translations"][0]


def spy(monkeypatch, engine, name):
    """Return a list that gets the first argument of each call, if that is not empty."""
    calls, real = [], getattr(engine, name)

    def method(self, sentences, *arguments):
        calls.extend([list(sentences)] if sentences else [])
        return real(self, sentences, *arguments)

    monkeypatch.setattr(engine, name, method)
    return calls


@pytest.fixture
def shop(new_project, tmp_path, monkeypatch):
    return services.synonyms_project(new_project, tmp_path, monkeypatch)


@pytest.fixture
def calls(monkeypatch):
    return spy(monkeypatch, services.Synonyms, "translate")


def cached_text(client):
    return str(client.service.current.recent.cache._outputs)


def test_a_sentence_reaches_the_model_once_and_each_showing_has_its_own_id(shop, serve, calls):
    client = serve(shop)
    first, second, longer = show(client), show(client), show(client, f"{SOURCE} Your bike is here.")
    assert (first["translation"], longer["translation"]) == (USUAL, f"{USUAL} Ihr Rad ist here.")
    assert (first | {"id": second["id"]}, first["id"] != second["id"]) == (second, True)
    assert [show(client, f"Your bike {name} is ready.")["translation"] for name in ("{a}", "{b}")] == [
        f"Ihr Rad {name} ist fertig." for name in ("{a}", "{b}")
    ]
    assert calls == [[SOURCE], ["Your bike is here."], ["Your bike X1 is ready."]]


def test_every_change_holds_for_the_next_request(either_database, shop, serve, jsonl):
    client = serve(shop)

    def shown():
        [first] = {show(client)["translation"] for _ in range(2)}
        return first

    assert shown() == USUAL
    shop.import_files(jsonl("a.jsonl", [{"id": "a", "source": SOURCE, "correction": "Das Rad steht bereit."}]))
    assert shown() == "Das Rad steht bereit."
    shop.retract(id="a")
    assert shown() == USUAL
    shop.retract(id="a", undo=True)
    assert shown() == "Das Rad steht bereit."
    shop.erase(id="a")
    assert shown() == USUAL
    for target in ("Velo", "Drahtesel"):
        shop.glossary.add("bike", target)
        assert shown() == f"Ihr {target} ist fertig."
    shop.glossary.remove("bike")
    assert shown() == USUAL
    shop.import_files(jsonl("b.jsonl", [{"id": "b", "source": SOURCE, "translation": USUAL, "rating": 1}]))
    assert shown() != USUAL
    shop.retract(id="b")
    assert shown() == USUAL


def test_near_matches_and_terms_are_cached_until_they_change(project, serve, jsonl, monkeypatch):
    [(source, formal)], client = toy.pairs("Sie", 0, 1), serve(project)
    steered, constrained = (spy(monkeypatch, LocalEngine, f"search_with_{each}") for each in ("examples", "terms"))

    def check(calls, searches):
        calls.clear()
        [served] = {show(client, source)["translation"] for _ in range(2)}
        assert (len(calls), [served]) == (searches, project.translate([source]))
        return served

    for thing in ("Zelt", "Boot"):
        project.glossary.add(source.split()[-1][:-1], thing)
        assert thing in check(constrained, 1)
    project.glossary.remove(source.split()[-1][:-1])
    for number, (first, last) in enumerate([(1, 30), (30, 60)], 1):
        project.import_files(jsonl(f"{number}.jsonl", toy.corrections("du", first, last)))
        check(steered, 1)
    project.retract(import_number=2)
    check(steered, 1)
    project.retract(import_number=1)
    assert check(steered, 0) == formal


def test_each_version_has_its_own_outputs_and_a_replaced_one_leaves_the_memory(learned_shop, serve):
    learned_shop.retract(import_number=1)
    client, source = serve(learned_shop), toy.pairs("du")[-1][0]
    current, shown = client.service.current, {}
    gc.disable()
    try:
        for version in (0, 1, 0):
            show(client, source)
            engine = current.assign(None).shown.engine
            engine.cycle = engine
            replaced = weakref.ref(engine.model)
            del engine
            client.post(f"/v1/versions/{version}/promote").raise_for_status()
            eventually(lambda replaced=replaced: replaced() is None, 30)
            shown[version] = show(client, source)["translation"]
    finally:
        gc.enable()
    assert shown == {version: learned_shop.translate([source], version=version)[0] for version in (0, 1)}
    assert shown[0] != shown[1]


def test_erased_text_leaves_the_cache_without_any_further_request(shop, serve):
    client = serve(shop)
    show(client, "Your bike is ready, Annabel.")
    assert "Annabel" in cached_text(client)
    shop.erase(containing="Annabel")
    eventually(lambda: "Annabel" not in cached_text(client), 30)


def test_a_request_from_before_an_erasure_adds_nothing_to_the_cache(shop, serve, monkeypatch):
    client, started, release, real = serve(shop), threading.Event(), threading.Event(), services.Synonyms.translate
    monkeypatch.setattr(
        services.Synonyms, "translate", lambda *given: started.set() or (release.wait() and real(*given))
    )
    with ThreadPoolExecutor(1) as pool:
        pool.submit(show, client, "Your bike is ready, Annabel.")
        started.wait()
        shop.erase(containing="Annabel")
        client.service.current.recent.forget_if_due()
        release.set()
    assert "Annabel" not in cached_text(client)


def test_nothing_stays_for_longer_than_the_retention(shop, serve):
    client = serve(shop, retention_days=0)
    show(client)
    client.service.current.recent.forget_if_due()
    assert USUAL not in cached_text(client)


def test_a_full_cache_drops_what_was_unused_for_longest(shop, serve, calls, monkeypatch):
    monkeypatch.setattr(recent_outputs, "_MOST_OUTPUTS", 2)
    client = serve(shop)
    for number in (1, 2, 1, 3, 1, 2):
        show(client, f"Your bike {number}")
    assert calls == [[f"Your bike {number}"] for number in (1, 2, 3, 2)]
