import re
import time

import pytest
import toy
from lxml import html
from services import eventually

from backtalk.server.learning_process import LearningProcess
from backtalk.storage.last_run import LastRun

CAR = {"source": "The red car.", "translation": "Das rot Auto."}
BROWSER = {"Accept": "text/html"}


def texts(client, path, xpath):
    page = html.fromstring(client.get(path).raise_for_status().text)
    return [" ".join((each if isinstance(each, str) else each.text_content()).split()) for each in page.xpath(xpath)]


def upload(client, route, files, **fields):
    return client.post(f"/dashboard/uploads/{route}", files=[("files", each) for each in files.items()], data=fields)


def test_every_page_and_action_needs_the_right_admin_and_none_is_in_the_public_schema(project, serve):
    keys = {right: project.keys.add(right, rights=right).key for right in ("annotate", "admin")}
    client = serve(project)
    pages = ["", "/feedback", "/import", "/versions", "/versions/0/verdict", "/trial", "/campaigns"]
    actions = [f"actions/{name}" for name in ("learn", "stop", "retract", "links", "close")]
    actions += ["uploads/feedback", "uploads/choices/0", "uploads/comparison/0", "uploads/references/dev"]
    client.headers["Authorization"] = f"Bearer {keys['annotate']}"
    assert {client.post(f"/dashboard/{action}", json={}).status_code for action in actions} == {403}
    for page in [*pages, "/audit", "/versions/1", "/versions/1/sheet"]:
        form = client.get(f"/dashboard{page}", headers=BROWSER).headers["Location"]
        assert "which the key “annotate” lacks" in client.get(form).text
    client.headers["Authorization"] = f"Bearer {keys['admin']}"
    assert {client.get(f"/dashboard{page}").status_code for page in pages} == {200}
    assert "There is no version 7" in client.get("/dashboard/versions/7", headers=BROWSER).text
    assert "/dashboard" not in " ".join(client.get("/openapi.json").json()["paths"])


def test_signing_in_returns_only_to_a_page_of_this_server(project, serve):
    key, client = project.keys.add("me", rights="admin").key, serve(project)
    for page in ("/dashboard/feedback?q=a%20b", "//shop.example", "https://shop.example/", "/\\shop.example"):
        location = client.post("/sign-in", params={"next": page}, data={"key": key}).headers["Location"]
        assert location == (page if page.startswith("/dashboard") else "/dashboard")


def test_records_show_what_was_said(new_project, formal_model, serve):
    client = serve(
        new_project(
            formal_model,
            CAR | {"errors": [{"start": 4, "end": 7}, {"start": 13, "end": 13}]},
            CAR | {"other": "Der rote Wagen.", "preferred": "other"},
            CAR | {"rating": 0, "scale": [0, 1]},
            CAR | {"rating": 1},
            CAR | {"correction": "Das rote Auto."},
        )
    )
    page = "/dashboard/feedback"
    assert texts(client, page, "//mark") == ["rot", "missing"]
    assert texts(client, page, "//dd[span='preferred']/bdi") == ["Der rote Wagen."]
    assert texts(client, page, "//span[span[contains(@class, 'thumb')]]") == ["Thumb down"]
    assert texts(client, page, "//*[@class='rated']/@aria-label") == ["1 of 5 stars"]
    assert texts(client, page, "//del | //ins") == ["rot", "rote"]


def test_the_search_ignores_case_and_pages_both_ways(either_database, new_project, formal_model, serve):
    rows = [
        {
            "source": f"Line {n}",
            "translation": '"Öl" 5%' if n % 2 else "Gas",
            "rating": 3,
            "system": f"version {n % 12}",
        }
        for n in range(120)
    ]
    client = serve(new_project(formal_model, *rows))

    def found(query):
        path = f"/dashboard/feedback{query}"
        links = dict(
            zip(texts(client, path, "//section//nav/a"), texts(client, path, "//section//nav/a/@href"), strict=True)
        )
        return [int(text.split()[1]) for text in texts(client, path, "//dd[1]")], links

    first, links = found('?q=5%25+"öL"&kind=&version=')
    second, links = found(links["Older"])
    third, last_links = found(links["Older"])
    assert (first + second + third, list(last_links)) == (list(range(119, 0, -2)), ["Newer"])
    assert found(links["Newer"])[0] == first
    assert found("?version=1")[0] == list(range(109, 0, -12))
    assert (
        found("?q=translation")[0]
        == found("?kind=marking")[0]
        == found("?group=visitors")[0]
        == found("?q=%00")[0]
        == []
    )


def test_ratings_of_any_scale_are_summed_by_version_and_follow_new_and_retracted_records(
    either_database, new_project, formal_model, serve, jsonl
):
    old, new = CAR | {"system": "version 0"}, CAR | {"system": "version 1", "scale": [0, 1]}
    rows = [old | {"rating": 2}, old | {"rating": 50, "scale": [0, 100]}, old | {"rating": 5, "time": "2001-01-01"}]
    project = new_project(formal_model, *rows)
    client = serve(project)
    before = ["Version 0 current 2.50 2"]
    assert texts(client, "/dashboard", "//tbody/tr") == before
    project.import_files(jsonl("thumbs.jsonl", [new | {"rating": thumb} for thumb in (1, 1, 1, 0)]))
    assert texts(client, "/dashboard", "//tbody/tr") == ["Version 1 4.00 75% 4", "Version 0 current 2.50 – 2"]
    client.post("/dashboard/actions/retract", json={"import_number": 2}).raise_for_status()
    assert texts(client, "/dashboard?days=1800", "//tbody/tr") == before


def test_uploads_take_aligned_files_and_large_ones_and_errors_name_no_folder(project, serve):
    client = serve(project, max_body_bytes=1000)
    aligned = {"../../a.en": "The car.\n" * 200, "C:\\files\\a.de": "Das Auto.\n" * 200}
    assert upload(client, "feedback", aligned, format="parallel").json()["message"].startswith("Import 1: 200 new")
    assert project.status().imports[0].name == "a.en, a.de"
    bad = {"b.csv": "source,translation,rating\nThe car.,Das Auto.,70\n"}
    error = upload(client, "feedback", bad).json()["error"]
    assert re.search(r"^ *b\.csv, row 2.*“Scale”", error, re.MULTILINE)
    assert "--" not in error
    mistakes = [{"scale": "ten"}, {"columns": "stars"}, {"encoding": "none"}, {"format": "none"}]
    assert {upload(client, "feedback", bad, **fields).status_code for fields in mistakes} == {422}
    assert {upload(client, "feedback", files).status_code for files in ({}, {"..": "a"}, {"a.xlsx": ""})} == {422}
    assert project.status().records == 200


def test_references_add_up_unless_a_file_has_the_same_name(project, serve):
    client = serve(project)
    for name, start, end, total in (("a.tsv", 0, 5, 5), ("b.tsv", 5, 8, 8), ("a.tsv", 0, 2, 5)):
        table = "".join(f"{source}\t{reference}\n" for source, reference in toy.pairs("du", start, end))
        assert f"now {total} " in upload(client, "references/dev", {name: table}).json()["message"]
    assert "now 1 " in upload(client, "references/keep", {"t.en": "The car.\n", "t.de": "Das Auto.\n"}).text
    assert upload(client, "references/keep", {"t.csv": "a,b,c\n"}).json()["error"].startswith("t.csv is not a test set")


def test_the_cause_of_a_failed_run_survives_a_restart(project, serve):
    client = serve(project)
    client.post("/v1/learn").raise_for_status()
    outcome = eventually(lambda: client.get("/v1/learn").json()["outcome"])
    assert outcome.startswith("`learn` failed. There is no feedback to learn from.")
    assert "There is no feedback to learn from." in texts(serve(project), "/dashboard", "//*[@id='run']//p")[0]


def test_a_run_whose_process_is_gone_counts_as_interrupted(project):
    LastRun(kind="judge", version=2, started=time.time() - 60).save(project.path)
    state = LearningProcess(project._workspace, None).state()
    assert (state.running, state.outcome) == (None, "`judge 2` was interrupted.")


@pytest.mark.slow
def test_an_automatic_run_shows_its_progress_on_another_server_and_can_be_stopped_and_resumed(shop, serve):
    settings = shop.path / "backtalk.toml"
    settings.write_text(settings.read_text().replace("epochs = 3", "epochs = 12"))
    first, second = serve(shop, learn_every=100), serve(shop)
    eventually(lambda: (run := LastRun.load(shop.path)) and (run.step or "").startswith("Training"))
    assert "Started automatically" in texts(second, "/dashboard", "//*[@id='run']")[0]
    assert second.post("/v1/learn").status_code == 409
    first.post("/dashboard/actions/stop").raise_for_status()
    assert texts(second, "/dashboard", "//*[@id='run']//button") == ["Resume", "Start again"]
    second.post("/dashboard/actions/learn", json={"resume": True}).raise_for_status()
    eventually(lambda: not second.get("/v1/learn").json()["running"])
    assert "Resuming the unfinished run" in (shop.path / "learn.log").read_text()
    assert first.get("/v1/learn").json()["outcome"].startswith("Version 1 is")
