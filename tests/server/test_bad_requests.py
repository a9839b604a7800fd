"""A bad request costs little, and harms no other request."""

import json
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from services import eventually

from backtalk.feedback import record
from backtalk.server.batching import Batcher

VOTE = {"source": "car", "translation": "Auto", "rating": 5}
JSON = {"Content-Type": "application/json"}


def post(client, path, body, **headers):
    """httpx would refuse to encode half of a surrogate pair."""
    return client.post(path, content=json.dumps(body, separators=(",", ":")), headers=JSON | headers)


def test_a_value_out_of_bounds_is_refused_for_its_record_alone(either_database, project, serve):
    client = serve(project)
    bad = [{"clicks": 10**400}, {"keystrokes": 10**30}, {"seconds": 1e300}, {"scale": [-1e308, 1e308]}]
    bad += [{"time": "2026-01-01\ud80010:00"}, {"time": "2026-01-01\x0010:00"}, {"extra": {"\ud800": 1}}]
    bodies = [VOTE | (bad[at // 8] if at % 8 == 0 else {}) for at in range(8 * len(bad))]
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(lambda body: post(client, "/v1/feedback", body).status_code, bodies))
    assert statuses == [422, *[201] * 7] * len(bad)


def test_a_job_that_fails_in_an_unforeseen_way_fails_alone():
    started, release = threading.Event(), threading.Event()
    batcher = Batcher("sums", lambda jobs: started.set() or (release.wait() and [1 / job for job in jobs]), 9, 9)
    batcher.submit(1)
    started.wait()
    futures = [batcher.submit(job) for job in (2, 0, 4)]
    release.set()
    batcher.close()
    assert [each.exception() is None and each.result() for each in futures] == [0.5, False, 0.25]


def test_key_rate_and_size_are_checked_before_validation_and_errors_are_short(project, serve, monkeypatch):
    key = {"Authorization": f"Bearer {project.keys.add('shop', rights='translate').key}"}
    client, validated = serve(project, anonymous_burst=3, anonymous_per_minute=0.001), []
    monkeypatch.setattr(record, "_NOT_TEXT", type("Spy", (), {"search": staticmethod(validated.append)}))
    spans, numbers = VOTE | {"errors": [{}] * 300_000}, {"source": "en", "target": "de", "q": [1] * 300_000}
    names = VOTE | {f"{at:x}": 0 for at in range(90_000)}
    answers = [
        post(client, "/v1/feedback", spans),
        post(client, "/v1/translate", {"text": [1] * 300_000}),
        post(client, "/translate", numbers),
        post(client, "/v1/feedback", spans | {"translation_id": "x"}),
        post(client, "/v1/feedback", names, **key),
        post(client, "/v1/translate", {"text": [1] * 300_000}, **key),
        post(client, "/translate", numbers, **key),
        post(client, "/suggest", numbers | {"s": "a"}, **key),
        post(client, "/v1/feedback", spans, **key),
        client.put("/v1/annotation/tasks/0", json={"revision": 1, "correction": "a", "errors": [{}] * 200_000}),
        client.put("/v1/annotation/survey", json={"hardest": "a"}),
    ]
    assert [each.status_code for each in answers] == [401, 401, 403, 413, 413, 413, 413, 413, 429, 401, 401]
    assert validated == []
    answers = [post(client, "/translate", numbers | {"q": [1] * 9000}, **key)]
    answers += [post(client, "/v1/translate", {"text": "a", "x" * 900_000: 1}, **key)]
    assert [(each.status_code, len(each.content) < 2000) for each in answers] == [(400, True), (422, True)]


def test_health_answers_while_every_other_thread_waits(project, serve, monkeypatch):
    client, release, waiting = serve(project), threading.Event(), []
    monkeypatch.setattr(
        "backtalk.workflows.versions.switching.list_versions", lambda _: waiting.append(1) or (release.wait() and [])
    )
    with ThreadPoolExecutor(45) as pool:
        try:
            stuck = [pool.submit(client.get, "/v1/versions") for _ in range(45)]
            eventually(lambda: len(waiting) >= 40)
            assert client.get("/health").json()["status"] == "ok"
        finally:
            release.set()
    assert {each.result().status_code for each in stuck} == {200}


def odd_value(rng, depth=0):
    texts = ["", " ", "\0", "\ud800", "a" * 3000, "{" * 500, "<v>", "2026-01-01", "0001-01-01T00:00+23:59", "up", "tie"]
    numbers = [0, -1, 1, 5, 0.5, 1e15, 1e308, 5e-324, 2**31, 2**63, 10**400, float("nan"), float("inf")]
    if depth < 3 and rng.random() < 0.25:
        inner = [odd_value(rng, depth + 1) for _ in range(rng.randrange(3))]
        return inner if rng.random() < 0.5 else dict(zip(("start", "end"), inner, strict=False))
    return rng.choice([*texts, *numbers, None, True, "anonymous", "approved", "html", "auto"])


@pytest.mark.slow
def test_seeded_fuzzing_of_the_routes_gives_only_our_own_errors(either_database, project, serve, jsonl, tmp_path):
    project.campaigns.create("c", jsonl("items.jsonl", [VOTE]), mode="choice", annotators=["a"], survey=True)
    link = project.campaigns.links("c")[0].url.partition("#")[2]
    key = project.keys.add("all", rights=["translate", "annotate", "admin"]).key
    client, rng = serve(project, anonymous_burst=10**6, max_text_length=200), random.Random(0)
    call = {
        "source": "en",
        "target": "de",
        "q": "car",
        "s": "Auto",
        "format": "text",
        "alternatives": 0,
        "api_key": key,
    }
    answer = {"revision": 1, "correction": "Wagen", "errors": None, "seconds": 1, "clicks": 1}
    routes = [
        *[("POST", "/v1/feedback", VOTE | dict.fromkeys(record.Record.model_fields.keys() - VOTE.keys() - {"origin"}))]
        * 6,
        ("POST", "/v1/translate", {"text": "car", "format": "text"}),
        *(("POST", path, call) for path in ("/translate", "/suggest", "/sign-in")),
        ("PUT", "/v1/annotation/tasks/0", answer),
        ("PUT", "/v1/annotation/survey", {"ease": "3", "hardest": "all"}),
    ]
    paths = ["/v1/feedback/{}", "/v1/feedback/{}/approve", "/v1/review?top={}", "/v1/versions/{}/promote"]
    paths += ["/v1/rollback?current={}", "/dashboard/versions/{}", "/v1/annotation/tasks/{}", "/static/{}"]
    for _ in range(500):
        method, path, valid = rng.choice(routes)
        body = json.dumps(
            valid | {name: odd_value(rng) for name in rng.sample(sorted(valid), rng.randint(1, 2))}
        ).encode()
        kind = "application/json"
        if rng.random() < 0.15:
            body = body[: rng.randrange(len(body))] + rng.randbytes(3)
            kind = rng.choice(
                [kind, "application/x-www-form-urlencoded", "multipart/form-data; boundary=a", "text/plain"]
            )
        if rng.random() < 0.2:
            method = rng.choice(["GET", "POST", "PUT", "DELETE"])
            path = rng.choice(paths).format(
                rng.choice(["%00", "%ff", "-1", "9" * 30, "9" * 5000, "a" * 3000, "%2e%2e"])
            )
        headers = {"Content-Type": kind, "Authorization": f"Bearer {link if 'annotation' in path else key}"}
        response = client.request(method, path, content=body, headers=headers)
        assert response.status_code < 500, (method, path, body[:300])
        assert response.status_code < 400 or path == "/sign-in" or len(response.json()["error"]) < 2000
    assert project.audit().records > 10
    project.export(tmp_path / "all.jsonl")
    assert project.import_files(tmp_path / "all.jsonl").imported == 0
    assert client.get("/dashboard", headers={"Authorization": f"Bearer {key}"}).status_code == 200


def test_a_project_that_has_had_keys_stays_closed(project, serve, notes):
    key = {"Authorization": f"Bearer {project.keys.add('me', rights='admin').key}"}
    client = serve(project)
    project.keys.remove("me")
    eventually(lambda: client.get("/v1/versions", headers=key).status_code == 401)
    assert [each.get("/v1/versions").status_code for each in (client, serve(project))] == [401, 401]
    assert "backtalk key add" in notes


@pytest.mark.parametrize(
    "header", ["X-Forwarded-For: 127.0.0.1", "Forwarded: for=192.0.2.1", "X-Real-IP: 192.0.2.1", "Via: 1.1 proxy"]
)
def test_a_forwarded_request_is_never_local(project, serve, header):
    client, forwarded = serve(project), dict([header.split(": ")])
    assert client.post("/v1/versions/0/promote", headers=forwarded).status_code == 401
    assert client.post("/v1/translate", json={"text": "car"}, headers=forwarded).status_code == 401
    assert client.post("/v1/versions/0/promote").status_code == 200


def test_a_proxy_that_adds_no_header_gives_nobody_the_right_admin(project, serve):
    client = serve(project)
    browser = {"Origin": "https://mt.shop.example", "Sec-Fetch-Site": "same-origin"}
    assert client.post("/v1/versions/0/promote", headers=browser).status_code == 401
    with socket.create_connection(("127.0.0.1", urlsplit(client.url).port)) as connection:
        connection.sendall(b"POST /v1/versions/0/promote HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert connection.recv(12).endswith(b"401")


def test_the_addresses_of_one_ipv6_network_share_an_allowance(project, serve):
    client = serve(project, anonymous_burst=2, anonymous_per_minute=0.001)
    body = {"translation_id": client.post("/v1/translate", json={"text": "car"}).json()["translations"][0]["id"]}
    senders = ["2001:db8:0:1::1", "2001:db8:0:1::2", "2001:db8:0:1:ffff::3", "2001:db8:0:2::1"]
    senders += ["192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.2"]
    answers = [post(client, "/v1/feedback", body | {"rating": 1}, **{"X-Forwarded-For": each}) for each in senders]
    assert [each.status_code for each in answers] == [201, 201, 429, 201] * 2


def test_browsers_store_nothing_but_scripts_and_styles(project, serve):
    client = serve(project)
    client.get("/v1/audit")
    for path in ("/", "/dashboard", "/dashboard/audit", "/v1/versions"):
        assert client.get(path).headers["Cache-Control"] == "no-store"
    assert client.get("/static/widget.js").headers["Cache-Control"] == "no-cache"
