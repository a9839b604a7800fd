import gc
import re
import threading

import pytest
import services
from services import eventually

import backtalk
from backtalk import InputError
from backtalk.models.converted import served
from backtalk.text.languages import closest_codes

TEXT = "Your bike is ready."


def bearer(key):
    return {"Authorization": f"Bearer {key.key}"}


def translate(client, target, headers=None):
    return client.post("/v1/translate", json={"text": TEXT, "target": target}, headers=headers).json()["translations"][
        0
    ]


def with_settings(project, text):
    with (project.path / "backtalk.toml").open("a") as file:
        file.write(f"[serve]\n{text}\n")
    return project


@pytest.fixture
def pair(projects_for):
    return projects_for("en>de", "en>fr")


def test_the_target_chooses_the_project(pair, serve):
    client = serve(pair)
    assert [translate(client, code)["translation"][:2] for code in ("de", "fr", "FR", "fr-CA", "deu")] == [
        *("DE", "FR", "FR", "FR", "DE")
    ]
    assert (
        client.post("/v1/translate?target=fr", json={"text": TEXT}).json()["translations"][0]["translation"][:2] == "FR"
    )
    for target in ({}, {"target": "it"}, {"target": ""}, {"target": 3}, {"target": "\0<" * 500}):
        response = client.post("/v1/translate", json={"text": TEXT} | target)
        assert response.status_code == 422
        assert "en→de, en→fr" in response.json()["error"]


def test_one_project_needs_no_target_and_refuses_another_language(projects_for, serve):
    client = serve(projects_for("en>de")[0])
    assert translate(client, None)["translation"] == translate(client, "de")["translation"]
    assert client.post("/v1/translate", json={"text": TEXT, "target": "fr"}).json() == {
        "error": "This server does not translate into 'fr'. It translates en→de."
    }
    assert client.post("/v1/rollback?target=fr").status_code == 422
    assert "target=" not in client.get("/dashboard").text
    assert "backtalk_version 0.0" in client.get("/metrics").text


def test_the_source_decides_between_projects_with_one_target(projects_for, serve):
    german, french = projects = projects_for("de>en", "fr>en")
    client = serve(projects)
    assert "`source`" in client.post("/v1/translate", json={"text": TEXT, "target": "en"}).json()["error"]
    assert client.post("/v1/glossary?source=fr", json={"source": "vélo", "target": "bike"}).status_code == 201
    assert (len(german.glossary.list()), len(french.glossary.list())) == (0, 1)
    assert client.get("/dashboard?target=en").headers["location"] == "/dashboard?source=de&target=en"


@pytest.mark.parametrize(
    ("wanted", "offered", "closest"),
    [
        ("de", ["de-CH", "de"], ["de"]),
        ("de_ch", ["de-CH", "de"], ["de-CH"]),
        ("de-AT", ["de-CH", "de"], ["de"]),
        ("de", ["de-CH", "de-AT"], ["de-CH", "de-AT"]),
        ("pb", ["pt", "pt-BR"], ["pt-BR"]),
        ("zt", ["zh", "zh-TW"], ["zh-TW"]),
        ("zh", ["zh-Hant"], ["zh-Hant"]),
        ("zh", ["zh-Hant", "zh-Hans"], ["zh-Hans"]),
        ("sr", ["sr-Latn"], ["sr-Latn"]),
        ("sr-Cyrl", ["sr-Latn"], []),
        ("iw", ["he"], ["he"]),
        ("de", ["deu_Latn"], ["deu_Latn"]),
    ],
)
def test_the_closest_code(wanted, offered, closest):
    assert closest_codes(wanted, offered) == closest


def test_feedback_finds_its_project_without_a_key_and_after_a_restart(pair, serve, notes):
    german, french = pair
    key = bearer(german.keys.add("shop", rights=["translate", "admin"]))
    with services.server(pair, notes, None, {}) as client:
        shown = translate(client, "fr", key)
    client = serve(pair)
    body = {"translation_id": shown["id"], "correction": "Votre vélo est prêt."}
    id = client.post("/v1/feedback", json=body).json()["id"]
    assert [(each.translation, each.origin) for each in french.records()] == [(shown["translation"], "anonymous")]
    assert client.post("/v1/feedback", json=body | {"translation_id": "unknown"}).status_code == 404

    assert client.get(f"/v1/feedback/{id}").status_code == 401
    assert client.post(f"/v1/feedback/{id}/approve", headers=key).status_code == 200
    assert client.get(f"/v1/feedback/{id}", headers=key).json()["moderation"] == "approved"
    assert translate(client, "fr", key)["translation"] == "Votre vélo est prêt."
    assert translate(client, "de", key)["match"] is None
    assert client.delete(f"/v1/feedback/{id}", headers=key).status_code == 200
    assert client.delete(f"/v1/feedback/{id}", headers=key).status_code == 404
    assert [*german.records(), *french.records()] == []


def test_feedback_on_a_translation_that_is_not_logged_yet(pair, serve, monkeypatch):
    monkeypatch.setattr("backtalk.server.service._LOGGING_SECONDS", 0.01)
    client, answers = serve(pair), []
    with pair[1]._workspace.database.writing():
        body = {"translation_id": translate(client, "fr")["id"], "rating": 2}
        sender = threading.Thread(target=lambda: answers.append(client.post("/v1/feedback", json=body)))
        sender.start()
        eventually(lambda: client.services[1]._writer.queued_weight or answers)
    sender.join()
    assert (answers[0].status_code, len(list(pair[1].records()))) == (201, 1)


def test_records_with_their_texts_need_a_target_and_so_does_an_id_that_two_projects_have(pair, serve):
    client, record = serve(pair), {"id": "r1", "source": TEXT, "translation": "x", "rating": 3}
    assert client.post("/v1/feedback", json=record).status_code == 422
    assert [client.post("/v1/feedback", json=record | {"target": to}).status_code for to in ("de", "fr")] == [201, 201]
    assert client.delete("/v1/feedback/r1").status_code == 422
    assert client.delete("/v1/feedback/r1?target=fr").status_code == 200
    assert [len(list(each.records())) for each in pair] == [1, 0]


def test_a_key_holds_in_all_projects_unless_it_is_a_reviewers(pair, serve):
    german, french = pair
    client = serve(pair)
    backend = bearer(french.keys.add("backend", rights=["translate", "annotate"]))
    reviewer = bearer(french.keys.add("camille", rights="annotate"))
    shown = translate(client, "de", backend)
    assert client.get("/v1/versions?target=de", headers=backend).status_code == 403
    assert [client.get(f"/v1/review?target={to}", headers=reviewer).status_code for to in ("de", "fr")] == [403, 200]
    suggestion = {"q": TEXT, "s": "Fertig.", "source": "en", "target": "de"}
    assert "only in the project that made it" in client.post("/suggest", json=suggestion, headers=reviewer).text
    for key in (backend, reviewer):
        client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": 1}, headers=key)
    assert [(each.origin, bool(each.extra)) for each in german.records()] == [("trusted", False), ("anonymous", True)]
    assert client.get("/", headers=reviewer, follow_redirects=True).url.raw_path == b"/dashboard/review?target=fr"
    french.keys.remove("backend")
    eventually(lambda: client.get("/v1/glossary?target=de", headers=backend).status_code == 401)


@pytest.mark.parametrize("closed", [0, 1])
def test_no_project_is_open_once_one_has_had_a_key(pair, serve, closed):
    pair[closed].keys.add("old", rights="admin")
    pair[closed].keys.remove("old")
    client = serve(pair)
    for to in ("de", "fr"):
        assert client.post("/v1/translate", json={"text": TEXT, "target": to}).status_code == 401
        assert client.get(f"/v1/versions?target={to}").status_code == 401
        assert client.post("/translate", json={"q": TEXT, "source": "en", "target": to}).status_code == 403
        assert client.post("/v1/documents", data={"target": to}, files={"file": ("a.txt", TEXT)}).status_code == 401
    assert client.get("/metrics").status_code == 401


def test_health_and_metrics_cover_each_project(pair, serve, monkeypatch):
    client = serve(pair)
    translate(client, "fr")
    assert client.get("/health").json() == {"status": "ok"}
    metrics = client.get("/metrics").text
    assert 'backtalk_translations_total{source="en",target="fr",version="0"} 1.0' in metrics
    assert 'backtalk_version{source="en",target="de"} 0.0' in metrics

    def fail():
        raise backtalk.BacktalkError("The database is gone.")

    shown = translate(client, "fr")
    monkeypatch.setattr(client.service.workspace.database, "reading", fail)
    assert client.get("/health").json() == {"status": "degraded", "problems": ["en→de: The database cannot be read."]}
    assert client.get("/health?target=de").status_code == 503
    assert client.get("/health?target=fr").json() == {"status": "ok", "version": 0}
    assert client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": 5}).status_code == 201


def test_every_link_of_every_page_stays_in_its_project(pair, serve, jsonl):
    pair[1].import_files(jsonl("a.jsonl", [{"source": f' href="/" {n}', "correction": "x"} for n in range(30)]))
    client, seen, pending = serve(pair), set(), ["/?target=fr"]
    while pending:
        seen.add(path := pending.pop())
        page = re.sub(r'(?s)<details id="languages".*?</details>', "", client.get(path).raise_for_status().text)
        for link in re.findall(r'<a [^>]*?href="([^"#]+)', page):
            link = (path.partition("?")[0] if link.startswith("?") else "") + link.replace("&amp;", "&")
            assert link == "/docs" or link.count("target=fr") == 1, (path, link)
            pending += [link] * (link != "/docs" and link not in seen)
    assert len(seen) > 10
    assert "href=&#34;/&#34; 29" in client.get("/dashboard/feedback?target=fr").text
    assert client.get("/dashboard/feedback?q=a").headers["location"] == "/dashboard/feedback?q=a&target=de"
    assert client.get("/dashboard?target=it").status_code == 404


def test_versions_trials_and_learning_are_each_projects_own(
    learned_shop, new_project, formal_model, serve, monkeypatch
):
    french = services.with_languages(new_project(formal_model), "en", "fr")
    client = serve([french, learned_shop])
    assert [len(client.get(f"/v1/versions?target={to}").json()) for to in ("fr", "de")] == [1, 2]
    assert client.post("/v1/rollback").status_code == 422
    assert client.post("/v1/rollback?target=de").status_code == 200
    assert client.post("/v1/trial?target=de", json={"version": 1}).status_code == 201
    asked = {"text": "You see the red car.", "visitor": "a"}
    answers = [client.post("/v1/translate", json=asked | {"target": to}).json() for to in ("fr", "de")]
    assert [each["translations"][0]["trial"] for each in answers] == [False, True]

    started = []
    for service in client.services:
        monkeypatch.setattr(service.learner, "start", lambda kind, service=service: started.append(service))
    client.post("/v1/learn?target=de")
    assert started == [client.services[1]]


def test_automatic_learning_waits_for_another_projects_run(pair, serve, monkeypatch):
    first, second = serve(pair).services
    due = []
    monkeypatch.setattr(second.learner, "learn_if_due", lambda: due.append(first.learner.can_stop))
    with monkeypatch.context() as patch:
        patch.setattr(type(first.learner), "can_stop", property(lambda learner: learner is first.learner))
        second._learn_and_try()
    second._learn_and_try()
    assert set(due) == {False}


def test_projects_on_one_model_share_its_weights_and_keep_their_prompts(learned_shop, new_project, formal_model, serve):
    french = services.with_languages(new_project(formal_model), "en", "fr")
    client = serve([learned_shop, french])

    def models():
        return [each.current.assign(None).shown.engine.model for each in client.services]

    assert models()[0]._model is not models()[1]._model
    gc.collect()
    loaded = len(served._loaded)
    client.post("/v1/rollback?target=de")
    assert models()[0]._model is models()[1]._model
    assert models()[0].prompt("car") != models()[1].prompt("car")
    assert translate(client, "fr")["translation"] == french.translate([TEXT])[0]
    gc.collect()
    assert len(served._loaded) == loaded - 1


def test_projects_that_cannot_be_served_together_are_refused(projects_for, run, monkeypatch):
    german, twin, french = projects_for("en>de", "eng>deu_Latn", "en>fr")

    def refusal(*projects):
        return run(["serve", "--port", "0", *(f"-C{each.path}" for each in projects)], status=2).err

    assert "named twice" in refusal(german, german)
    assert "both translate en→de" in refusal(german, french, twin)
    with_settings(german, 'cors_origins = ["https://a.example"]\nanonymous_burst = 5\nretention_days = 1')
    with_settings(french, 'cors_origins = ["https://b.example"]\nanonymous_burst = 6\nretention_days = 2')
    message = refusal(german, french)
    assert [name in message for name in ("cors_origins", "anonymous_burst", "retention_days")] == [True, True, False]
    with pytest.raises(InputError, match="Give a list of projects"):
        backtalk.serve(german)


def test_projects_cannot_share_a_database(pair):
    for project in pair:
        project._workspace.database_url = "postgresql:///shop"
    with pytest.raises(InputError, match="use the same database"):
        backtalk.serve(pair, port=0)


def test_a_setting_of_the_whole_server_may_be_stated_in_any_one_project(pair, serve):
    with_settings(pair[1], 'cors_origins = ["https://shop.example"]\nmax_text_length = 5')
    client, origin = serve(pair), {"Origin": "https://shop.example"}
    responses = [client.post("/v1/translate", json={"text": TEXT, "target": to}, headers=origin) for to in ("de", "fr")]
    assert [each.status_code for each in responses] == [200, 413]
