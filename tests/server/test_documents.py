import io
import threading

import pytest
import services
import xlsxwriter
from services import eventually

from backtalk.server import documents

LONG = "".join(f"This is the line with the number {n}.\n\n" for n in range(200))


@pytest.fixture
def client(projects_for, serve):
    return serve(projects_for("en>de", "en>fr"), max_document_bytes=3_000_000, max_document_length=20_000)


def upload(client, name, content, **fields):
    return client.post("/v1/documents", data={"target": "fr"} | fields, files={"file": (name, content)})


def finished(client, response):
    path = f"/v1/documents/{response.raise_for_status().json()['id']}"
    return eventually(lambda: (status := client.get(path).json())["state"] != "running" and status)


def test_a_page_is_translated_and_downloaded_but_never_shown(client):
    page = '<html lang="en"><p>Come in.</p><script>alert(1)</script></html>'
    status = finished(client, upload(client, "C:\\shop\\../a#b?.html", page))
    assert (status["state"], status["translated"], status["progress"], status["version"]) == ("done", 1, 1, 0)
    response = client.get(status["url"])
    assert response.text == page.replace("Come", "FR: Come").replace('"en"', '"fr"')
    assert response.headers["content-disposition"] == "attachment; filename*=utf-8''a%23b_.fr.html"
    assert response.headers["content-type"] == "application/octet-stream"
    assert client.delete(f"/v1/documents/{status['id']}").status_code == 204
    assert client.get(status["url"]).status_code == 404


def test_columns_are_listed_and_chosen_and_warnings_have_their_place(client, monkeypatch):
    table = 'Price list\nsku;"name, long";note\nA1;It has 21 gears.;Keep me.\n'
    assert client.post("/documents/columns", files={"file": ("a.csv", table)}).json() == ["sku", "name, long", "note"]
    assert "with the field `column`" in upload(client, "a.csv", table).json()["error"]
    monkeypatch.setattr(services.Labelling, "translate", lambda _, texts: ["Il a des vitesses."] * len(texts))
    status = finished(client, upload(client, "a.csv", table, column=["name, long"]))
    assert client.get(status["url"]).text.endswith("A1;Il a des vitesses.;Keep me.\n")
    assert [each.partition(":")[0] for each in status["warnings"]] == ["row 3, column name, long"]

    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as workbook:
        for header in (["sku", "name"], ["sku", "Größe"]):
            workbook.add_worksheet().write_row(0, 0, header)
    names = client.post("/documents/columns", files={"file": ("A.XLSX", content.getvalue())}).json()
    assert names == ["sku", "name", "Größe"]


def test_bad_uploads_are_refused_with_the_cause_and_take_no_place(client):
    for name, content, fields, status, words in documents.MAX_RUNNING * [
        ("a.docx", b"PK\x03\x04 broken", {}, 422, "a.docx"),
        ("a.doc", "x", {}, 422, "Save it as .docx"),
        ("a.txt", "Word.\n" * 5000, {"target": "de"}, 422, "the limit is 20,000"),
        ("a" * 300 + ".txt", "x", {}, 422, "too long"),
        ("a.txt", "x", {"encoding": "no\0"}, 422, "not an encoding"),
        ("a.txt", "x", {"encoding": "klingon"}, 422, "klingon"),
        ("a.txt", "x", {"target": ""}, 422, "en→de, en→fr"),
    ]:
        response = upload(client, name, content, **fields)
        assert response.status_code == status, words
        assert words in response.json()["error"]
    assert "field `file`" in client.post("/v1/documents?target=de", json={}).json()["error"]
    assert client.post("/documents/columns", files={"file": ("a.xlsx", "broken")}).status_code == 422
    # A document may be larger than any other body.
    assert finished(client, upload(client, "a.html", f"<!--{' ' * 2_000_000}--><p>Yes.</p>"))["translated"] == 1
    assert upload(client, "a.html", " " * 3_000_001).status_code == 413


def test_a_short_request_waits_for_one_part_of_a_long_document(client, paced):
    id = upload(client, "a.txt", LONG).json()["id"]
    eventually(lambda: paced.calls)
    short = threading.Thread(target=lambda: client.post("/v1/translate", json={"text": "Hurry up.", "target": "fr"}))
    short.start()
    eventually(lambda: client.services[1].current.queue.batcher.queued_weight)
    paced.release(2)
    short.join()
    assert len(paced.calls[0]) < 20
    assert paced.calls[1] == ["Hurry up."]
    status = eventually(lambda: (status := client.get(f"/v1/documents/{id}").json())["progress"] and status)
    assert status["state"] == "running"
    assert status["progress"] < 0.1
    assert client.get(f"/download_file/{id}.a.txt").status_code == 409


def test_only_so_many_documents_run_and_a_cancelled_one_stops(client, paced):
    ids = [upload(client, "a.txt", LONG).json()["id"] for _ in range(documents.MAX_RUNNING)]
    assert upload(client, "a.txt", LONG).status_code == 429
    for id in ids:
        client.delete(f"/v1/documents/{id}")
    paced.release(1000)
    assert finished(client, upload(client, "a.txt", "Yes."))["state"] == "done"
    assert len(paced.calls) <= documents.MAX_RUNNING + 1


def test_a_failure_is_reported_and_old_results_are_forgotten(client, monkeypatch, notes):
    monkeypatch.setattr(services.Labelling, "translate", lambda *_: 1 / 0)
    status = finished(client, upload(client, "a.txt", "Yes."))
    assert (status["state"], status["error"]) == ("failed", "The translation failed. The server's log has the cause.")
    assert "[en→fr] Error: a document could not be translated" in notes
    monkeypatch.setattr(documents, "KEPT_MINUTES", -1)
    client.service.projects.documents.forget_old()
    assert client.get(f"/v1/documents/{status['id']}").status_code == 404
