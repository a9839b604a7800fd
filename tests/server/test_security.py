from concurrent.futures import ThreadPoolExecutor

import pytest
from services import eventually

from backtalk import InputError

VOTE = {"source": "car", "translation": "Auto", "rating": 5, "rater": "anna", "origin": "trusted"}
SHOP, STRANGER = "https://shop.example", "https://stranger.example"


def bearing(key):
    return {"Authorization": f"Bearer {key.key}"}


def test_off_loopback_or_behind_a_proxy_it_refuses_to_start_without_keys(project, serve):
    with pytest.raises(InputError, match="has no keys"):
        project.serve(host="0.0.0.0", port=0)
    with pytest.raises(InputError, match="has no keys"):
        serve(project, allowed_hosts=["mt.shop.example"])
    key = project.keys.add("only", rights="translate")
    client = serve(project)
    assert client.get("/health", headers={"Host": "MT.shop.example:443"}).status_code == 200
    project.keys.remove("only")
    eventually(lambda: client.post("/v1/translate", json={"text": "a"}, headers=bearing(key)).status_code == 401)
    assert client.post("/v1/translate", json={"text": "a"}).status_code == 401


def test_each_right_allows_only_its_routes_and_keys_are_stored_hashed(project, serve):
    keys = {right: project.keys.add(right, rights=right) for right in ("translate", "annotate", "admin")}
    client = serve(project)

    def statuses(headers):
        return (
            client.post("/v1/translate", json={"text": "a"}, headers=headers).status_code,
            client.post("/v1/feedback", json=VOTE, headers=headers).status_code,
            client.post("/v1/versions/0/promote", headers=headers).status_code,
            client.get("/metrics", headers=headers).status_code,
            client.get("/dashboard/versions/1", headers=headers).status_code,
        )

    assert statuses({}) == statuses({"Authorization": "Bearer wrong"}) == (401,) * 5
    assert statuses(bearing(keys["translate"])) == (200, 201, 403, 403, 403)
    assert statuses(bearing(keys["annotate"])) == (403, 201, 403, 403, 403)
    assert statuses(bearing(keys["admin"])) == (403, 403, 200, 200, 404)
    assert [(r.origin, r.rater) for r in project.records()] == [("anonymous", "anonymous:anna"), ("trusted", "anna")]
    stored = b"".join(path.read_bytes() for path in project.path.glob("feedback.db*"))
    assert not any(key.key.encode() in stored for key in keys.values())
    assert [key.key for key in project.keys.list()] == [None] * 3


def test_a_script_may_send_bursts_of_a_hundred_and_anonymous_feedback_is_then_slowed(project, serve):
    client = serve(project, anonymous_per_minute=0.01)
    with ThreadPoolExecutor(50) as pool:
        translated = set(pool.map(lambda _: client.post("/v1/translate", json={"text": "car"}).status_code, range(100)))
        posted = list(pool.map(lambda _: client.post("/v1/feedback", json=VOTE), range(205)))
    assert (translated, sorted(each.status_code for each in posted)) == ({200}, [201] * 200 + [429] * 5)
    assert all(int(each.headers["Retry-After"]) > 0 for each in posted if each.status_code == 429)
    key = project.keys.add("team", rights="annotate")
    eventually(lambda: client.post("/v1/feedback", json=VOTE, headers=bearing(key)).status_code == 201)


def test_other_hosts_and_origins_are_kept_out(project, serve):
    client = serve(project, cors_origins=[SHOP])
    assert client.get("/health", headers={"Host": "stranger.example"}).status_code == 400
    for headers in (
        {"Origin": STRANGER},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
    ):
        for path in ("/v1/versions/0/promote", "/suggest", "/sign-in"):
            assert client.post(path, headers=headers).status_code == 403
    assert client.post("/v1/versions/0/promote", headers={"Origin": client.url}).status_code == 200
    allowed = client.post("/v1/feedback", json=VOTE, headers={"Origin": SHOP})
    assert (allowed.status_code, allowed.headers["Access-Control-Allow-Origin"]) == (201, SHOP)
    assert client.post("/v1/versions/0/promote", headers={"Origin": SHOP}).status_code == 401
    assert client.get("/dashboard", headers={"Origin": SHOP}).status_code == 303
    assert "Access-Control-Allow-Origin" not in client.get("/health", headers={"Origin": STRANGER}).headers
    for path in ("/", "/dashboard", "/annotate", "/docs", "/nowhere"):
        assert "script-src 'self';" in client.get(path).headers["Content-Security-Policy"]


def test_the_cookie_of_signing_in_works_from_the_servers_own_pages_only(project, serve):
    key = project.keys.add("me", rights="admin")
    client = serve(project, cors_origins=[SHOP])
    assert (client.get("/dashboard").status_code, client.post("/sign-in", data={"key": "x"}).status_code) == (303, 401)
    cookie = client.post("/sign-in", data={"key": key.key}).headers["Set-Cookie"].lower()
    assert ("httponly" in cookie, "samesite=strict" in cookie, client.get("/dashboard").status_code) == (
        True,
        True,
        200,
    )
    assert client.post("/v1/versions/0/promote", headers={"Origin": SHOP}).status_code == 401
    client.post("/sign-out")
    assert client.get("/dashboard").status_code == 303
