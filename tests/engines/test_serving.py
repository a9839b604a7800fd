"""A server in front of an outside engine."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import toy
from services import eventually
from stand_in import KEY

from backtalk import InputError
from backtalk.workflows.versions.housekeeping import forget_expired

LINE, FORMAL = "You buy the old car.", "Sie kaufen das alte Auto."
FIXED = {"source": "Hello.", "correction": "Servus."}


def translate(client, text, **fields):
    return client.post("/v1/translate", json={"text": text, **fields})


def test_while_the_service_is_down_exact_matches_are_served_and_the_rest_get_502(outside, service, serve, notes):
    client, service.always = serve(outside("openai", FIXED)), 500
    for failed in (
        translate(client, LINE),
        client.post("/translate", json={"q": LINE, "source": "en", "target": "de"}),
    ):
        assert (failed.status_code, "answered with status 500" in failed.text) == (502, True)
        assert service.url not in failed.text
    assert (service.url in notes, KEY in notes) == (True, False)
    assert client.get("/health").json()["problems"] == [
        "The translation service of version 0 answered with status 500."
    ]
    assert translate(client, "Hello.").json()["translations"][0]["translation"] == "Servus."
    job = client.post("/v1/documents", files={"file": ("a.txt", LINE)}).json()["id"]
    error = eventually(lambda: client.get(f"/v1/documents/{job}").json().get("error"))
    assert error == "The translation service answered with status 500."

    service.always = None
    assert translate(client, LINE).json()["translations"][0]["translation"] == FORMAL
    assert client.get("/health").json()["status"] == "ok"
    metrics = client.get("/metrics").text
    assert 'backtalk_engine_requests_total{engine="openai",model="small"} 10.0' in metrics
    assert 'backtalk_engine_failures_total{engine="openai",model="small"} 9.0' in metrics


@pytest.mark.parametrize(("fault", "is_down"), [(401, True), (456, True), (b"<html>", True), (400, False), ("", False)])
def test_health_and_the_dashboard_show_a_failure_unless_one_sentence_may_be_the_cause(
    outside, service, serve, notes, fault, is_down
):
    client, service.always = serve(outside("libretranslate")), fault
    assert (translate(client, LINE).status_code, "old car" in notes) == (502, False)
    assert (client.get("/health").json()["status"] == "degraded") == is_down
    assert ("The translation service of version 0" in client.get("/dashboard").text) == is_down


def test_the_dashboard_names_the_model_of_the_current_version(outside, service, serve):
    project = outside()
    project.promote(project.engine.add("openai", url=service.url, model="large").version)
    assert "of large" in serve(project).get("/dashboard").text


def test_an_exact_match_does_not_wait_for_requests_that_hang(outside, service, serve):
    client, service.always = serve(outside("libretranslate", FIXED)), "hang"
    with ThreadPoolExecutor(8) as threads:
        waiting = [threads.submit(translate, client, source) for source, _ in toy.pairs("Sie")[:8]]
        eventually(lambda: len(service.bodies) == 4)
        assert translate(client, "Hello.").status_code == 200
        assert not any(each.done() for each in waiting)
        service.released.set()
        assert {each.result().status_code for each in waiting} == {200}


def test_the_named_local_version_stands_in_and_says_so(shop, service, serve):
    shop.promote(shop.engine.add("deepl", url=service.url).version)
    with pytest.raises(InputError, match="`fallback_version`"):
        serve(shop, fallback_version=7)
    client, service.always = serve(shop, fallback_version=0), 503
    [shown] = translate(client, toy.pairs("du")[200][0]).json()["translations"]
    assert (shown["version"], "Version 0 translated this instead" in shown["warnings"][-1]) == (0, True)
    service.always = None
    assert translate(client, toy.pairs("du")[200][0]).json()["translations"][0]["version"] == 1


def test_a_candidate_whose_service_is_down_gives_way_and_gets_no_vote(shop, service, serve):
    shop.trial.start(shop.engine.add("libretranslate", url=service.url).version)
    client, line = serve(shop), toy.pairs("du")[200][0]
    visitor = next(v for v in map(str, range(99)) if client.service.current.assign(v).shown.version == 1)
    service.always = 500
    [shown] = translate(client, line, visitor=visitor).json()["translations"]
    assert (shown["version"], shown["trial"]) == (0, False)
    service.always = None
    [shown] = translate(client, line, visitor=visitor).json()["translations"]
    assert (shown["version"], shown["trial"]) == (1, True)


@pytest.mark.parametrize(("days", "requests"), [(30, 1), (1e-9, 2), (0, 2)])
def test_served_answers_are_kept_no_longer_than_shown_translations(outside, service, serve, days, requests):
    client = serve(outside("libretranslate"), retention_days=days)
    translate(client, LINE)
    if days:
        forget_expired(client.service.workspace)
    translate(client, LINE)
    assert len(service.bodies) == requests
