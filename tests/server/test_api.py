import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import toy
from services import eventually

from backtalk.errors import BusyError
from backtalk.server.batching import Batcher
from backtalk.workflows.versions.housekeeping import forget_expired

SOURCE, FORMAL = "You see the red car.", "Sie sehen das rote Auto."
VOTE = {"source": "car", "translation": "Auto", "rating": 5}


def translate(client, text=SOURCE, **options):
    response = client.post("/v1/translate", json={"text": text}, **options)
    assert response.status_code == 200, response.text
    return response.json()["translations"]


def test_feedback_by_id_is_joined_to_what_was_shown(either_database, project, serve):
    client = serve(project)
    shown, empty = translate(client, [SOURCE, ""])
    assert (shown["translation"], shown["version"], empty["translation"]) == (FORMAL, 0, "")
    for fields in ({"rating": 4}, {"errors": []}, {"query": "auto"}, {"reference": "du sehst das rote Auto."}):
        assert client.post("/v1/feedback", json={"translation_id": shown["id"], **fields}).status_code == 201
    records = list(project.records())
    assert [record.kinds for record in records] == [("rating",), ("marking",), ("query",), ("correction",)]
    assert {(r.source, r.translation, r.system, r.origin) for r in records} == {
        (SOURCE, FORMAL, "version 0", "anonymous")
    }
    assert len(project.status().imports) == 1
    assert client.get(f"/v1/feedback/{records[0].id}").json()["state"] == "waiting"
    assert 'backtalk_feedback_total{origin="anonymous"} 4.0' in client.get("/metrics").text
    assert client.get("/dashboard").text.count("<rect") == 4


def test_a_retry_adds_nothing_and_equal_votes_without_ids_are_two(either_database, project, serve, monkeypatch):
    client = serve(project)
    with ThreadPoolExecutor(8) as pool:
        posts = pool.map(lambda _: client.post("/v1/feedback", json=VOTE | {"id": "a/1"}).status_code, range(8))
    assert sorted(posts) == [200] * 7 + [201]
    monkeypatch.setattr("backtalk.workflows.feedback.collecting.now", lambda: "2099-01-01T00:00:00+00:00")
    assert client.post("/v1/feedback", json=VOTE | {"id": "a/1"}).json() == {"id": "a/1", "duplicate": True}
    assert client.post("/v1/feedback", json=VOTE | {"id": "a/1", "rating": 1}).status_code == 409
    assert [client.post("/v1/feedback", json=VOTE).status_code for _ in range(2)] == [201, 201]
    project.retract(id="a/1")
    assert client.post("/v1/feedback", json=VOTE | {"id": "a/1"}).status_code == 200
    assert (project.status().records, client.get("/v1/feedback/a/1").json()["state"]) == (2, "retracted")


def test_mistakes_get_one_message_and_store_nothing(project, serve):
    client = serve(project)
    known = translate(client)[0]["id"]
    for body, status, words in [
        (VOTE | {"rating": 9}, 422, "off the scale"),
        (VOTE | {"stars": 9}, 422, "`stars` is not a known name"),
        ({"source": "car"}, 422, "holds no feedback"),
        ({"rating": 3}, 422, "`source` is missing"),
        ({"translation_id": "gone", "rating": 3}, 404, "retention"),
        ({"translation_id": known, "translation": "Auto", "rating": 3}, 422, "is not that of the translation"),
        ({"translation_id": known, "errors": [{"start": 0, "end": 99}]}, 422, "code points"),
    ]:
        response = client.post("/v1/feedback", json=body)
        assert (response.status_code, words in response.json()["error"]) == (status, True), response.text
    json = {"Content-Type": "application/json"}
    for raw in (b'{"source": "\\ud800", "correction": "a"}', b'{"source": "a", "rating": NaN}', b"[" * 99_999, b"\xff"):
        assert client.post("/v1/feedback", content=raw, headers=json).status_code in (400, 422)
    assert "Content-Type" in client.post("/v1/translate", data={"text": "a"}).json()["error"]
    assert project.status().records == 0


def test_each_limit_gets_a_quick_refusal(project, serve):
    client = serve(project, max_body_bytes=2000, max_text_length=50, max_texts=3, max_request_length=100)
    for text, words in (
        ("a" * 51, "in a text"),
        (["a"] * 4, "texts in"),
        (["a" * 40] * 3, "in the request"),
        ("a" * 3000, "body"),
    ):
        response = client.post("/v1/translate", json={"text": text})
        assert (response.status_code, words in response.json()["error"]) == (413, True)
    for path in ("/v1/feedback", "/translate"):
        chunks = iter([b"a" * 1500] * 2)
        assert client.post(path, content=chunks, headers={"Content-Type": "application/json"}).status_code == 413


def test_sampled_translations_carry_their_log_prob_into_the_feedback(project, serve):
    client = serve(project, sample_share=1.0)
    shown, _ = translate(client, [SOURCE, "42"])
    client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": 5, "log_prob": -99})
    assert -99 < next(project.records()).log_prob == shown["log_prob"] < 0


@pytest.mark.parametrize(("days", "status"), [(0, 404), (1e-9, 404), (1, 201)])
def test_shown_text_is_kept_for_its_retention_only(project, serve, days, status):
    client = serve(project, retention_days=days)
    shown = translate(client)[0]
    forget_expired(client.service.workspace)
    assert client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": 5}).status_code == status


def test_translation_goes_on_while_the_database_is_locked(project, serve):
    client = serve(project)
    with project._workspace.database.writing():
        shown = translate(client)[0]
    assert client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": 5}).status_code == 201


def test_concurrent_requests_share_a_batch_and_each_gets_its_own_answer(project, serve, monkeypatch):
    client, pairs, sizes = serve(project), toy.pairs("Sie", 0, 16), []
    current = client.service.current
    policy = current.assign(None).shown.engine
    real = policy.search

    def held(lines, *options):
        eventually(lambda: sum(sizes) + len(lines) + len(current.queue.batcher._queue) == 16)
        sizes.append(len(lines))
        return real(lines, *options)

    monkeypatch.setattr(policy, "search", held)
    with ThreadPoolExecutor(16) as pool:
        texts = list(pool.map(lambda pair: translate(client, pair[0])[0]["translation"], pairs))
    assert (texts, len(sizes) <= 2) == (project.translate([source for source, _ in pairs]), True)


def test_a_full_queue_refuses_and_a_failed_batch_does_not_end_the_worker():
    started, release = threading.Event(), threading.Event()

    def work(jobs):
        started.set()
        release.wait()
        return [1 / job for job in jobs]

    batcher = Batcher("sums", work, capacity=2, batch_weight=9)
    failing = batcher.submit(0)
    started.wait()
    waiting = [batcher.submit(1), batcher.submit(2)]
    with pytest.raises(BusyError):
        batcher.submit(3)
    release.set()
    batcher.close()
    assert (type(failing.exception()), [each.result() for each in waiting]) == (ZeroDivisionError, [1, 0.5])
