import csv
import io
import json
import shutil
from pathlib import Path

import pytest
import toy
from sqlalchemy import inspect

from backtalk import BacktalkError, InputError, Project
from backtalk.workflows.versions.weights import learned_from_erased

NAME, RATER = "Zebulon Quaxworth", "cust42xq"
SECRET = {"source": f"You see {NAME}, the red car.", "correction": f"du sehst {NAME}, das rote Auto."}
QUICK = {"epochs": 1}


def holders(project, *texts):
    """Return the files and, on PostgreSQL, the tables of every schema that have one of the texts."""
    files = (path for path in project.path.rglob("*") if path.is_file() and path.suffix != ".safetensors")
    found = [path.name for path in files if any(text.encode() in path.read_bytes() for text in texts)]
    if project._workspace.database_url:
        with project._workspace.database.reading() as connection:
            default = inspect(connection).default_schema_name
            for schema in (
                name for name in inspect(connection).get_schema_names() if f"{name}_".startswith(f"{default}_")
            ):
                for table in inspect(connection).get_table_names(schema):
                    rows = str(connection.exec_driver_sql(f'SELECT * FROM "{schema}"."{table}"').all())
                    found += [f"{schema.removeprefix(default)}.{table}"] * any(text in rows for text in texts)
    return sorted(found)


def leave_a_migration_copy(project):
    database = project._workspace.database
    with database.writing() as connection:
        database._backend.keep_copy(connection, "0005")


@pytest.mark.parametrize("by", ["id", "rater", "containing"])
def test_nothing_is_left_in_any_table_cache_or_copy_while_a_server_runs(
    either_database, new_project, formal_model, serve, jsonl, by
):
    project = new_project(formal_model, *toy.corrections("du", 0, 10))
    key = project.keys.add("shop", rights=["translate", "admin"]).key
    client = serve(project)
    client.headers["Authorization"] = f"Bearer {key}"
    shown = client.post("/v1/translate", json={"text": SECRET["source"]}).json()["translations"][0]
    body = {"translation_id": shown["id"], "correction": SECRET["correction"], "rater": RATER, "id": "one/1"}
    client.post("/v1/feedback", json=body).raise_for_status()
    assert project.retract(rater=RATER).changed == 1
    project.retract(rater=RATER, undo=True)
    project.campaigns.create("c", mode="stars", annotators=["anna"])
    project.audit()
    leave_a_migration_copy(project)
    assert len(holders(project, NAME)) >= 3

    if by == "id":
        assert client.delete("/v1/feedback/one/1").json()["erased"] == 1
        assert client.delete("/v1/feedback/one/1").status_code == 404
    else:
        assert project.erase(**{by: RATER if by == "rater" else "zebulon  QUAXWORTH"}).erased == 1
    assert holders(project, NAME, RATER) == []
    status = project.status()
    assert (status.records, status.retracted, status.kinds) == (10, 0, {"correction": 10})
    assert client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": 1}).status_code == 404
    assert [client.get(path).status_code for path in ("/dashboard", "/v1/audit", "/dashboard/audit")] == [200] * 3


def test_reports_and_sheets_lose_only_the_data_and_versions_are_named(
    new_project, formal_model, jsonl, run, notes, monkeypatch
):
    # A sheet of so few rows could not decide, and would not be written.
    monkeypatch.setattr("backtalk.workflows.judge.judging.could_decide", lambda *_: True)
    project = new_project(formal_model)
    poison = [{"source": f"You need {NAME}.", "correction": f"You need {NAME}.", "rater": RATER}]
    rows = [*toy.corrections("du", 0, 40), SECRET | {"rater": RATER}, *poison]
    held_out = [row | {"source": row["source"].replace(".", f", {NAME}.")} for row in toy.corrections("du", 70, 73)]
    project.import_files(jsonl(f"{RATER}.jsonl", rows))
    first = project.learn(dev=jsonl("dev.jsonl", held_out + toy.corrections("du", 80, 90)))
    assert first.sheet, first.reasons
    second = project.learn(from_version=1, settings=QUICK)
    sheet = list(csv.reader(first.sheet.read_text("utf-8-sig").splitlines()))
    with first.sheet.open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows([sheet[0], *([*row[:-1], "tie"] for row in sheet[1:])])
    project.promote(2)
    assert {"report.html", first.sheet.name, "feedback.db"} <= set(holders(project, NAME))

    command = ["erase", "-C", str(project.path), "--rater", RATER, "--json"]
    planned = run([*command, "--dry-run"]).json()
    assert "give --yes" in run(command, b"n\n", status=2).err
    assert (planned["erased"], planned["versions"], project.status().records) == (2, [1, 2], 42)
    done = run(command, b"y\n")
    assert (done.json() | {"dry_run": True}, "Backups" in done.err) == (planned, True)
    assert holders(project, RATER, f"You need {NAME}", SECRET["source"]) == []
    assert project.erase(containing=NAME).other_rows == 3
    assert holders(project, NAME) == []
    kept = [[*row[:-1], "tie"] for row in sheet[1:] if NAME not in row[0]]
    assert kept
    assert list(csv.reader(first.sheet.read_text("utf-8-sig").splitlines(), delimiter=";"))[1:] == kept
    assert "Learning curve" in second.report.read_text()
    assert (project.status().damage, "erased" in project.status().next_step) == ([], True)

    project.import_files(jsonl("new.jsonl", toy.corrections("du", 60, 61, id="new")))
    assert project.fate("new").learned_in == []
    third = project.learn(from_version=2, settings=QUICK)
    assert (project.versions()[3].parent, "starts from version 0" in notes) == (0, True)
    with pytest.raises(InputError, match="learned from erased"):
        project.learn(base=str(second.report.parent))
    project.promote(third.version)
    assert project.prune().versions == [1, 2]
    assert (learned_from_erased(project._workspace).versions, project.rollback().current) == ([], 0)


def test_an_annotator_is_erased_and_the_others_tasks_stay(either_database, new_project, formal_model, serve, jsonl):
    project = new_project(formal_model)
    items = jsonl("items.jsonl", [{"source": source, "translation": text} for source, text in toy.pairs("Sie", 0, 2)])
    project.campaigns.create(
        "c", items, mode="correction", annotators=[RATER, "anna"], overlap=1, repeat=0, survey=True
    )
    secrets = {link.annotator: link.url.partition("#")[2] for link in project.campaigns.links("c")}
    client = serve(project)

    def call(method, path, name, **body):
        return client.request(
            method, f"/v1/annotation{path}", json=body, headers={"Authorization": f"Bearer {secrets[name]}"}
        )

    for revision in (1, 2):
        call("PUT", "/tasks/0", RATER, revision=revision, correction=f"{NAME} {revision}").raise_for_status()
    call("PUT", "/survey", RATER, hardest=NAME).raise_for_status()
    before = call("GET", "", "anna").json()
    assert project.erase(rater=RATER).erased == 2
    assert holders(project, NAME, RATER) == []
    assert (call("GET", "", RATER).status_code, call("GET", "", "anna").json()) == (401, before)

    project.erase(containing=before["tasks"][0]["source"])
    assert [task["source"] for task in call("GET", "", "anna").json()["tasks"]] == [
        *("[erased]", before["tasks"][1]["source"])
    ]
    call("PUT", "/tasks/0", "anna", revision=1, correction="x").raise_for_status()
    assert project.status().records == 0


def test_the_copy_that_a_real_migration_left_is_erased_too(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "promises" / "format-1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    project = Project.open("project")
    source = next(project.records()).source
    assert any(name.endswith(".backup") for name in holders(project, source))
    assert project.erase(containing=source).erased >= 1
    assert holders(project, source) == []


def test_a_source_that_others_gave_feedback_on_stays(new_project):
    project = new_project("m", SECRET | {"id": "a"}, SECRET | {"id": "b", "correction": "Hallo"})
    result = project.erase(id="a")
    assert ([record.id for record in project.records()], result.erased) == (["b"], 1)
    assert "feedback.jsonl" in project.erase(id="b").warnings[-1]


def test_the_names_of_fields_are_no_match_and_bad_arguments_erase_nothing(new_project, run):
    project = new_project("m", SECRET)
    assert [project.erase(containing=text).erased for text in ("correction", "%", "\udc80")] == [0, 0, 0]
    for wrong in ({}, {"containing": " "}, {"id": "a", "rater": "b"}):
        with pytest.raises(InputError):
            project.erase(**wrong)
    with project._workspace.exclusive(), pytest.raises(BacktalkError, match="Another command"):
        project.erase(containing=NAME)
    assert "give --yes" in run(["erase", "-C", str(project.path), "--containing", NAME], status=2).err
    assert project.status().records == 1


def test_only_an_admin_may_erase_over_http(new_project, formal_model, serve):
    project = new_project(formal_model, SECRET | {"id": "a"})
    key, client = project.keys.add("team", rights=["translate", "annotate"]).key, serve(project)
    attempts = [client.delete("/v1/feedback/a", headers=each) for each in ({}, {"Authorization": f"Bearer {key}"})]
    assert ([each.status_code for each in attempts], project.status().records) == ([401, 403], 1)


def test_contacts_are_blanked_as_they_are_stored(new_project, formal_model, serve, jsonl):
    folder = new_project(formal_model).path
    (folder / "backtalk.toml").write_text("blank_contacts = true\n" + (folder / "backtalk.toml").read_text())
    project, mail, phone = Project.open(folder), "anna@shop.example", "+49 30 7654321"
    text = f"Schreib {mail} oder ruf {phone} an, danke."
    row = {"source": f"Call {phone}.", "translation": text, "errors": [{"start": len(text) - 6, "end": len(text) - 1}]}
    file = jsonl("in.jsonl", [row | {"rater": rater, "note": mail} for rater in (mail, "bert@shop.example")])
    assert [project.import_files(file).imported for _ in range(2)] == [2, 0]
    first, second = project.records()
    assert first.translation == "Schreib xxxx@xxxx.xxxxxxx oder ruf +00 00 0000000 an, danke."
    assert (first.translation[first.errors[0].start : first.errors[0].end], first.rater != second.rater) == (
        "danke",
        True,
    )

    project.campaigns.create(
        "c",
        jsonl("items.jsonl", [{"source": "a", "translation": "b"}]),
        mode="correction",
        annotators=["z"],
        survey=True,
    )
    link = {"Authorization": f"Bearer {project.campaigns.links('c')[0].url.partition('#')[2]}"}
    client = serve(project)
    client.put("/v1/annotation/tasks/0", json={"revision": 1, "correction": text}, headers=link).raise_for_status()
    client.put("/v1/annotation/survey", json={"hardest": text}, headers=link).raise_for_status()
    shown = client.post("/v1/translate", json={"text": f"You see {mail}."}).json()["translations"][0]
    body = {"translation_id": shown["id"], "translation": shown["translation"], "correction": text}
    assert (shown["source"], client.post("/v1/feedback", json=body).status_code) == (f"You see {mail}.", 201)
    assert holders(project, mail, phone) == []
    assert (project.retract(rater=mail).changed, holders(project, mail)) == (1, [])
    assert project.erase(rater=mail).erased == 1
    project.export(exported := io.StringIO())
    assert len(list(map(json.loads, exported.getvalue().splitlines()))) == 3


def test_erasing_harms_nothing_that_does_not_hold_the_data(new_project, formal_model, jsonl):
    project = new_project(formal_model)
    project.import_files(jsonl("batch-7.jsonl", [{"source": "version 0", "correction": "x", "id": "odd"}]))
    project.campaigns.create("c", jsonl("items.jsonl", [{"source": "You see."}]), mode="stars", annotators=["anna"])
    report = project.audit().report
    assert (project.erase(rater="7").other_rows, report.exists()) == (0, True)
    (shutil.copytree(formal_model, project.path / "versions" / "1") / "report.html").write_bytes(b"")
    project.backup(project.path / "copy.zip")
    result = project.erase(id="odd")
    assert (result.erased, result.other_rows, "copy.zip" in result.warnings[-1]) == (1, 0, True)


def test_references_that_a_killed_server_left_behind_are_erased(new_project, formal_model):
    project = new_project(formal_model)
    left = project._workspace.cache_folder / ".uploaded.draft" / "test.tsv"
    left.parent.mkdir(parents=True)
    left.write_text("Call Erna Pohl.\tRuf Erna Pohl an.\n")
    project.erase(containing="Erna Pohl")
    assert not left.exists()
