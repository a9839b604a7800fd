"""Damage is found before it spreads, and no command overwrites a file that it did not write."""

import json
import os
import shutil
import zipfile

import pytest
import toy
import xlsxwriter
from services import eventually

from backtalk import BacktalkError, InputError, Project
from backtalk.server import monitor


def add_version(project, model, number=1, checksums=True):
    folder = shutil.copytree(model, project.path / "versions" / str(number))
    if not checksums:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        del manifest["checksums"]
        (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-100])


def change_a_byte(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("harm", "name", "checksums"),
    [
        (cut_short, "model.safetensors", True),
        (change_a_byte, "model.safetensors", True),
        (os.unlink, "tokenizer.json", True),
        (cut_short, "manifest.json", True),
        (cut_short, "model.safetensors", False),
        (cut_short, "config.json", False),
    ],
)
def test_a_damaged_version_is_named_and_never_promoted_judged_trained_or_backed_up(
    new_project, formal_model, tmp_path, harm, name, checksums
):
    project = new_project(formal_model, *toy.corrections("du", 0, 5))
    folder = add_version(project, formal_model, checksums=checksums)
    good = project.backup(tmp_path / "good.zip").path.read_bytes()
    assert project.status().damage == []
    harm(folder / name)
    [damage] = project.status().damage
    assert damage.startswith(f"Version 1 is damaged: {name}")
    for attempt in (project.promote, project.judge, lambda n: project.learn(from_version=n)):
        with pytest.raises(BacktalkError, match="damaged"):
            attempt(1)
    with pytest.raises(BacktalkError, match="No backup was written"):
        project.backup(tmp_path / "good.zip")
    assert (project.status().current, (tmp_path / "good.zip").read_bytes()) == (0, good)


def test_a_missing_current_version_is_named_and_the_good_backup_stays(new_project, formal_model, run, tmp_path):
    project = new_project(formal_model)
    folders = [add_version(project, formal_model, number) for number in (1, 2)]
    assert [project.promote(number).current for number in (1, 2)] == [1, 2]
    good = project.backup(tmp_path / "good.zip").path.read_bytes()
    shutil.rmtree(folders[1])
    assert "Version 2 is damaged: its folder is missing" in run(f"status -C {project.path}").out
    assert "Version 2" in run(f"backup good.zip -C {project.path}", status=1).err
    assert (tmp_path / "good.zip").read_bytes() == good
    cut_short(folders[0] / "model.safetensors")
    assert project.rollback().current == 0


def test_the_server_refuses_a_damaged_version_and_reports_damage(new_project, formal_model, serve):
    project = new_project(formal_model)
    weights = add_version(project, formal_model) / "model.safetensors"
    client, intact = serve(project), weights.read_bytes()
    cut_short(weights)
    refusal = client.post("/v1/versions/1/promote")
    assert (refusal.status_code, "damaged" in refusal.json()["error"], project.status().current) == (409, True, 0)
    assert "Version 1 is damaged" in eventually(lambda: client.get("/health").json().get("problems"))[0]
    weights.write_bytes(intact)
    eventually(lambda: client.get("/health").json() == {"status": "ok", "version": 0})
    assert client.post("/v1/versions/1/promote", params={"current": 0}).status_code == 200
    assert client.post("/v1/rollback", params={"current": 2}).status_code == 409
    assert client.post("/v1/rollback", params={"current": 1}).json()["current"] == 0


def test_a_version_that_fails_to_load_in_any_way_degrades_health_and_is_retried_ever_later(
    new_project, formal_model, serve, monkeypatch
):
    project = new_project(formal_model)
    add_version(project, formal_model)
    client, tries = serve(project), []
    engine = client.service.current

    def fail(workspace, version, **options):
        tries.append(version)
        raise RuntimeError(f"cannot map {project.path}/cache/model.bin")

    monkeypatch.setattr("backtalk.server.current_version.open_pipeline", fail)
    project.promote(1)
    for _ in range(5):
        engine.reload_if_changed()
    health = client.get("/health").json()
    assert (health["status"], health["version"], tries) == ("degraded", 0, [1])
    assert health["problems"][0].endswith("RuntimeError: cannot map model.bin")
    engine._retry_at = 0
    engine.reload_if_changed()
    assert (tries, engine._retry_seconds) == ([1, 1], 40)


def test_a_full_disk_degrades_health_until_writing_works_again(new_project, formal_model, serve, monkeypatch):
    client = serve(new_project(formal_model))
    vote = {"source": "car", "translation": "Auto" * 10_000, "rating": 5}

    def fill(connection, *arguments):
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        try:
            connection.exec_driver_sql("CREATE TABLE big AS SELECT zeroblob(1000000)")
        finally:
            connection.exec_driver_sql("PRAGMA max_page_count = 1000000")

    with monkeypatch.context() as patch:
        patch.setattr("backtalk.server.service.receive", fill)
        patch.setattr("backtalk.storage.database.keys.save_value", fill)
        assert client.post("/v1/feedback", json=vote).status_code == 503
        assert "disk is full" in client.get("/health").json()["problems"][0]
    client.service.monitor.check_writing()
    client.service.monitor.succeeded("write check")
    assert client.get("/health").json()["status"] == "ok"
    monkeypatch.setattr(monitor, "_LEAST_FREE_BYTES", 10**18)
    assert "disk is full" in eventually(lambda: client.get("/health").json().get("problems"))[0]


def test_a_failing_task_waits_twice_as_long_each_time_and_is_reported_once(new_project, notes):
    class Stop(list):
        wait = list.append

        def is_set(self):
            return len(self) == 8

    watcher, waits = monitor.Monitor(new_project()._workspace), Stop()
    watcher.repeat("sums", lambda: 1 / (len(waits) == 7), 0.5, waits)
    assert (waits, watcher.problems, len(notes.notes)) == ([1, 2, 4, 8, 16, 16, 16, 0.5], [], 1)


@pytest.mark.parametrize("harm", [lambda path: path.write_bytes(b""), os.unlink, lambda path: os.truncate(path, 5000)])
def test_a_lost_database_is_an_error_that_points_to_the_backup(new_project, formal_model, run, harm):
    project = new_project("m", *toy.corrections("du", 0, 5))
    add_version(project, formal_model)
    harm(project.path / "feedback.db")
    for _ in range(2):
        assert "backtalk backup" in run(f"status -C {project.path}", status=1).err


@pytest.mark.parametrize("umask", [0o022, 0o077])
def test_the_umask_holds_for_a_versions_files(new_project, formal_model, umask):
    project, before = new_project(formal_model, *toy.corrections("du", 0, 5)), os.umask(umask)
    try:
        project.learn(settings={"epochs": 1})
    finally:
        os.umask(before)
    assert {file.stat().st_mode & 0o777 for file in (project.path / "versions" / "1").iterdir()} == {0o666 & ~umask}


def write_workbook(path, rows):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([("source", "correction"), *rows]):
            sheet.write_row(at, 0, row)


def test_backup_and_export_replace_no_file_of_the_users(new_project, jsonl, tmp_path):
    project = new_project()
    write_workbook(tmp_path / "feedback.xlsx", toy.pairs("du", 0, 3))
    project.import_files(tmp_path / "feedback.xlsx")
    jsonl("not imported.jsonl", toy.corrections("du", 3, 5))
    (tmp_path / "notes.csv").write_text("what,when\nlunch,noon\n")
    (tmp_path / "cut.jsonl.gz").write_bytes(b"\x1f\x8b\x08")
    shutil.make_archive(tmp_path / "all", "zip", project.path)
    with zipfile.ZipFile(tmp_path / "all.zip", "a") as archive:
        archive.writestr("letter.txt", "mine")
    project.export(tmp_path / "edited.tsv")
    with (tmp_path / "edited.tsv").open("a") as file:
        file.write("one more\tnoch eins\n")
    for path in (path for path in tmp_path.iterdir() if path.is_file()):
        before = path.read_bytes()
        for write in (project.backup, project.export):
            with pytest.raises(InputError):
                write(path)
        assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.csv", "a.tsv", "a.xlsx", "a.tmx", "preferences"])
def test_export_replaces_its_earlier_export(new_project, jsonl, tmp_path, name):
    project, path = new_project(), tmp_path / name
    rows = [row | {"translation": "=alt", "id": str(at)} for at, row in enumerate(toy.corrections("du", 0, 4))]
    steps = [
        lambda: project.import_files(jsonl("first.jsonl", rows[:3])),
        lambda: project.retract(id="0"),
        lambda: project.erase(id="1"),
        lambda: project.import_files(jsonl("second.jsonl", [rows[3] | {"rating": 3}])),
    ]
    for step in [lambda: None, *steps]:
        step()
        project.export(path, format=None if "." in name else name)
    other = new_project(name="other")
    other.import_files(path, format=None if "." in name else name)
    assert [record.source for record in other.records()] == [row["source"] for row in rows[2:]]


def test_a_project_takes_over_no_files_of_the_users(new_project, tmp_path):
    (tmp_path / "mine" / "run").mkdir(parents=True)
    with pytest.raises(InputError, match="has `run` in it"):
        Project.init(tmp_path / "mine", model="m", source_language="en", target_language="de")
    project = new_project("m", *toy.corrections("du", 0, 5))
    mine = [project.path / folder / "notes.txt" for folder in ("run", "cache")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    project.prune()
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    (project.path / "backtalk.toml").unlink()
    assert Project.init(project.path, model="m", source_language="en", target_language="de").status().records == 5


def test_a_reranker_replaces_only_weights_that_it_wrote(run, tmp_path):
    (tmp_path / "lists").write_text("0 ||| a b ||| x= 1 ||| 0\n0 ||| a c ||| x= 2 ||| 0\n")
    (tmp_path / "references").write_text("a c\n")
    (tmp_path / "package.json").write_text('{"weights": {}}')
    command = "rerank train lists --references references --set epochs=1 --out"
    assert "Choose another name" in run(f"{command} package.json", status=2).err
    assert ["Wrote" in run(f"{command} weights.json").out for _ in range(2)] == [True, True]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--model m --from en --to de --to fr", "--to takes one value, and was given de and fr"),
        ("--model m --model n --from en --to de", "--model takes one value"),
        ("--model m --from en --to de,fr", "not a language code"),
        ("--model http://localhost:5000/v1 --from en --to de", "neither a folder nor a name"),
        ("--model https://huggingface.co/google-t5/t5-small --from en --to de", "Give --model google-t5/t5-small."),
        ("--model ./models/mine --from en --to de", "neither a folder nor a name"),
    ],
)
def test_init_refuses_at_once_what_would_fail_later(run, tmp_path, flags, words):
    assert words in run(f"init shop {flags}", status=2).err
    assert not (tmp_path / "shop").exists()


def test_no_command_lets_the_last_of_two_values_win(new_project, run):
    folder = new_project().path
    assert "--id takes one value" in run(f"erase -C {folder} --id a --id b --yes", status=2).err
    assert "-C takes one value" in run(f"key list -C {folder} -C elsewhere", status=2).err
    assert run(f"status -C {folder} -C {folder} --json --json").json()["records"] == 0


@pytest.mark.parametrize("name", ["copy.zip", "copy.tar.gz", "copy.jsonl"])
def test_another_projects_backup_or_export_is_not_replaced(new_project, tmp_path, name):
    first = new_project("m", *toy.corrections("du", 0, 2))
    second = new_project("m", *toy.corrections("du", 2, 6, rater="anna"), name="second")
    second.erase(rater="anna")
    write = Project.export if name.endswith("jsonl") else Project.backup
    write(first, tmp_path / name)
    with pytest.raises(InputError, match="of this project"):
        write(second, tmp_path / name)
