"""The glossary's routes."""


def test_terms_are_added_imported_and_removed(project, serve):
    client = serve(project)
    assert client.post("/v1/glossary", json={"source": "A/B test", "keep": True}).status_code == 201
    assert client.post("/v1/glossary/import", content="en,de\ncart,Warenkorb\n").json()["added"] == 1
    assert client.delete("/v1/glossary/A%2FB%20test").json()["keep"]
    assert client.delete("/v1/glossary/bell").status_code == 404
    assert client.get("/v1/glossary").json() == [{"source": "cart", "target": "Warenkorb", "keep": False}]
    assert client.get("/v1/glossary/suggestions").json() == []
    for body in (b'{"source": "a"}', b'{"source": "a", "target": "\\ud800"}', b'{"source": "\\ud800"}'):
        assert (
            client.post("/v1/glossary", content=body, headers={"Content-Type": "application/json"}).status_code == 422
        )
    for content in (b"", b"PK\x03\x04", b"\0\1", b"<tbx>", b",,\n", b"en,de\ncart,\n"):
        refusal = client.post("/v1/glossary/import?name=mine.csv", content=content)
        assert (refusal.status_code, refusal.json()["error"][:8]) == (422, "mine.csv")


def test_the_key_and_the_size_are_checked_before_the_fields(project, serve):
    keys = {right: project.keys.add(right, rights=right).key for right in ("translate", "annotate")}
    visitor, reviewer = ({"Authorization": f"Bearer {key}"} for key in keys.values())
    client = serve(project)
    for method, path in (("POST", ""), ("POST", "/import"), ("DELETE", "/cart"), ("GET", "/suggestions?top=0")):
        statuses = [client.request(method, f"/v1/glossary{path}", json={}, headers=key) for key in ({}, visitor)]
        assert [each.status_code for each in statuses] == [401, 403]
    assert [client.get("/v1/glossary", headers=key).status_code for key in ({}, visitor)] == [401, 200]
    assert client.get("/dashboard/glossary", headers=visitor).status_code == 303
    assert client.post("/v1/glossary", json={"source": [0] * 20_000}, headers=reviewer).status_code == 413
    assert client.post("/v1/glossary", json={"source": "a", "target": "b"}, headers=reviewer).status_code == 201
