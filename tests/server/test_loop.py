import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import httpx
import pytest
import toy
from services import eventually

SOURCE = "You see the red car."


def translate(client):
    return client.post("/v1/translate", json={"text": SOURCE}).raise_for_status().json()["translations"][0]


@contextmanager
def steady_traffic(client):
    """Translate throughout the block. A request that fails, fails the test."""
    stop, versions = threading.Event(), []

    def ask():
        while not stop.wait(0.05):
            versions.append(translate(client)["version"])

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            yield versions
        finally:
            stop.set()
        asking.result()


@pytest.mark.slow
def test_the_whole_loop_over_http_on_two_servers_that_share_postgresql(project, serve, postgres, monkeypatch):
    monkeypatch.setenv("BACKTALK_DATABASE_URL", postgres())
    project = type(project).open(project.path)
    key = project.keys.add("all", rights=["translate", "annotate", "admin"]).key
    first, second, pairs = serve(project, learn_every=153), serve(project), toy.pairs("du", 0, 150)
    first.headers["Authorization"] = second.headers["Authorization"] = f"Bearer {key}"
    assert translate(first)["translation"] == "Sie sehen das rote Auto."
    junk = {"source": "en", "target": "de", "q": "You fetch a very long rope today."}
    suggested = [first.post("/suggest", json=junk | {"s": s}).json()["id"] for s in ("a" * 30, junk["q"])]
    with steady_traffic(second) as served:
        for number, (source, correction) in enumerate(pairs):
            [shown] = first.post("/v1/translate", json={"text": source}).json()["translations"]
            second.post("/v1/feedback", json={"id": number, "translation_id": shown["id"], "correction": correction})
        assert first.get("/v1/learn").json() | {"waiting": 152, "running": None} == first.get("/v1/learn").json()
        first.post("/v1/feedback", json={"source": "You see the car.", "correction": "du sehst das Auto."})
        assert eventually(lambda: first.get("/v1/learn").json()["outcome"]) == "Version 1 is better, and was promoted."
        eventually(lambda: served[-1] == 1)
        eventually(lambda: translate(first)["translation"] == "du sehst das rote Auto.")
        assert second.post("/v1/rollback").json() == {"current": 0, "previous": 1, "paused": True}
        assert translate(second)["version"] == 0
    fates = [first.get(f"/v1/feedback/{number}").json() for number in range(150)]
    assert {(fate["state"], tuple(fate["learned_in"])) for fate in fates} == {("learned", (1,)), ("held out", ())}
    assert [first.get(f"/v1/feedback/{id}").json()["state"] for id in suggested] == ["set aside"] * 2
    assert "Version 1 is better" in second.get("/dashboard/versions/1").text


def test_translation_goes_on_when_the_learner_dies_or_a_version_is_broken(
    shop, serve, notes, formal_model, monkeypatch
):
    client = serve(shop, learn_every=100)
    with steady_traffic(client):
        started = eventually(lambda: re.search(r"as process (\d+)", " ".join(notes.notes)))
        assert client.post("/v1/learn").status_code == 409
        os.kill(int(started[1]), 9)
        assert "ended with status -9" in eventually(lambda: client.get("/v1/learn").json()["outcome"])
        client.service.learner.learn_if_due()
        assert client.get("/v1/learn").json()["running"] is None
        shutil.copytree(formal_model, shop.path / "versions" / "1")
        monkeypatch.setattr("backtalk.server.current_version.open_pipeline", lambda *_, **__: 1 / 0)
        assert client.post("/v1/versions/1/promote").status_code == 503
        health = client.get("/health").json()
        assert (health["status"], health["version"], translate(client)["version"]) == ("degraded", 0, 0)
        client.post("/v1/rollback").raise_for_status()
        assert client.get("/health").json()["status"] == "ok"


@pytest.mark.slow
def test_with_16_writers_and_kill_9_every_acknowledged_record_is_there(either_database, project):
    key, acknowledged, numbers = project.keys.add("team", rights="annotate").key, [], count()
    command = [sys.executable, "-m", "backtalk", "serve", "-C", project.path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, ThreadPoolExecutor(16) as pool:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
            client = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False)

            def write():
                with pytest.raises(httpx.TransportError):  # noqa: PT012
                    for number in numbers:
                        record = {"id": str(number), "source": "car", "translation": "Auto", "rating": 5}
                        assert client.post("/v1/feedback", json=record).status_code == 201
                        acknowledged.append(record["id"])

            writers = [pool.submit(write) for _ in range(16)]
            eventually(lambda: len(acknowledged) > 300 or any(writer.done() for writer in writers))
        finally:
            server.kill()
    assert [writer.result() for writer in writers] == [None] * 16
    assert len(acknowledged) > 300
    assert set(acknowledged) <= {record.id for record in project.records()}
