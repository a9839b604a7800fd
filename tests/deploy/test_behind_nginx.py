"""The server as docs/deploying.md sets it up: behind nginx with TLS, on PostgreSQL."""

import signal
import threading

import pytest
import toy
from services import eventually

pytestmark = pytest.mark.slow

SOURCE, FORMAL = "You see the red car.", "Sie sehen das rote Auto."
LANGUAGES = {"source": "en", "target": "de"}


def translate(client, text=SOURCE):
    return client.post("/v1/translate", json={"text": text}).raise_for_status().json()["translations"][0]


def padded(size):
    """A web page of about that size, with one sentence to translate."""
    return f"<!-- {'x' * size} --><p>{SOURCE}</p>".encode()


def test_a_team_signs_in_gives_feedback_and_gets_a_better_version(site):
    browser = site.client()
    assert browser.post("/v1/translate", json={"text": SOURCE}).status_code == 401
    form = browser.get("/dashboard", follow_redirects=True)
    assert str(form.url).startswith(f"{site.url}/sign-in")
    browser.headers["Origin"] = site.url
    signed_in = browser.post(form.url, data={"key": site.key})
    assert {"Secure", "HttpOnly", "SameSite=strict"} <= set(signed_in.headers["Set-Cookie"].split("; "))
    assert browser.get(signed_in.headers["Location"]).status_code == 200

    assert translate(browser)["translation"] == FORMAL
    pairs = toy.pairs("du", 0, 150)
    for shown, correction in [(translate(browser, source), correction) for source, correction in pairs]:
        browser.post("/v1/feedback", json={"translation_id": shown["id"], "correction": correction}).raise_for_status()
    assert translate(browser, pairs[0][0])["translation"] == pairs[0][1]
    browser.post("/dashboard/actions/learn", json={}).raise_for_status()
    assert eventually(lambda: browser.get("/v1/learn").json()["outcome"]) == "Version 1 is better, and was promoted."
    eventually(lambda: translate(browser)["version"] == 1)
    assert translate(browser)["translation"] == "du sehst das rote Auto."
    assert (site.project.status().current, (site.project.path / "feedback.db").exists()) == (1, False)

    browser.post("/sign-out")
    assert browser.get("/v1/versions").status_code == 401


def test_only_https_the_allowed_host_and_the_allowed_origin_are_served(site):
    client = site.client(key=site.key)
    assert client.get(f"{site.plain_url}/health?a=b").headers["Location"] == "https://mt.shop.example/health?a=b"
    assert "max-age" in client.get("/health").raise_for_status().headers["Strict-Transport-Security"]
    assert "allowed_hosts" in client.get("/health", headers={"Host": "other.example"}).json()["error"]
    for origin, status in {"https://shop.example": 200, "https://other.example": 403}.items():
        assert client.post("/v1/translate", json={"text": "car"}, headers={"Origin": origin}).status_code == status


def test_visitors_are_told_apart_by_their_real_addresses(site):
    rating = {"translation_id": translate(site.client(key=site.key), "car")["id"], "rating": 5}
    senders = [("127.0.0.3", f"192.0.2.{number}") for number in range(3)] + [("127.0.0.4", "127.0.0.3")]
    answers = [
        site.client(real).post("/v1/feedback", json=rating, headers={"X-Forwarded-For": claimed})
        for real, claimed in senders
    ]
    assert [each.status_code for each in answers] == [201, 201, 429, 201]
    assert len({each.extra["visitor_address"] for each in site.project.records() if each.origin == "anonymous"}) == 2


def test_large_files_get_through_and_the_servers_own_limits_hold(site):
    client = site.client(key=site.key)
    answer = client.post("/translate_file", data=LANGUAGES, files={"file": ("a.html", padded(9_000_000))})
    assert (link := answer.json()["translatedFileUrl"]).startswith(f"{site.url}/download_file/")
    assert client.get(link).text.endswith("das rote Auto.</p>")
    assert client.post("/v1/documents", files={"file": ("a.html", padded(2_000_000))}).status_code == 202
    rows = "source,correction\n" + "".join(f"{number} {'x' * 40_000},y\n" for number in range(300))
    answer = client.post("/dashboard/uploads/feedback", data={"dry_run": "on"}, files={"files": ("a.csv", rows)})
    assert "300 new" in answer.json()["message"]
    for path, limit in {"/v1/documents": 10_000_000, "/translate": 1_000_000}.items():
        refused = client.post(path, files={"file": ("a.html", padded(limit))})
        assert (refused.status_code, refused.json()) == (
            413,
            {"error": f"The body is over the limit of {limit:,} bytes."},
        )
    assert site.client().post("/dashboard/uploads/feedback", files={"files": ("a.csv", rows)}).status_code == 401


def test_a_request_may_take_longer_than_nginx_waits_by_default(site):
    """The server is paused for over a minute, in place of a document that takes so long."""
    site.process.send_signal(signal.SIGSTOP)
    threading.Timer(63, site.process.send_signal, [signal.SIGCONT]).start()
    answer = site.client(key=site.key).post("/translate_file", data=LANGUAGES, files={"file": ("a.txt", SOURCE)})
    assert answer.status_code == 200
