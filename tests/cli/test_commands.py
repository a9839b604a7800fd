import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import toy
import typer
from panels import Crowd

from backtalk import Project
from backtalk.cli.main import app
from backtalk.storage.database.parts import load_test_set


def test_three_commands_give_a_better_model_and_a_report(run, formal_model, jsonl, tmp_path):
    jsonl("feedback.jsonl", toy.corrections("du", 0, 150))
    run(f"init shop --model {formal_model} --from en --to de")
    imported = run("import -C shop feedback.jsonl --json").json()
    assert (imported["imported"], imported["duplicates"], imported["skipped"]) == (150, 0, 0)
    learned = run("learn -C shop --json --set learning_rate=0.004 --set epochs=3").json()
    assert [learned[key] for key in ("version", "method", "verdict", "promoted")] == [1, "auto", "better", True]
    assert learned["reasons"][0].startswith("chrF is")
    assert "Version 1 is better than version 0" in (tmp_path / "shop/versions/1/report.html").read_text("utf-8")
    status = run("status -C shop --json").json()
    assert (status["records"], status["current"]) == (150, 1)
    lines = run("translate -C shop", b"\xef\xbb\xbfYou see the red car.\r\n\n \n42").out
    assert lines == "du sehst das rote Auto.\n\n \n42\n"
    assert "nrefs:1" in run("evaluate -C shop feedback.jsonl --against 0 --metric chrf").out
    assert "Version 1 is better" in run("judge 1 -C shop").out
    assert "1 (current)" in run("versions -C shop").out
    assert run("rollback -C shop --json").json()["current"] == 0
    assert run("promote 1 -C shop --json").json()["current"] == 1
    assert len(run("export -C shop").out.splitlines()) == 150
    assert run("retract -C shop --import 1 --json").json()["changed"] == 150
    assert "150 retracted" in run("status -C shop").out
    assert "Line 2" in run("translate -C shop", b"ok\n\xff\n", status=2).err


def test_audit_and_effects_print_their_results(run, new_project):
    new_project("no/model", *(record.to_dict() for record in Crowd(faults=("contrary",), items=90).records(0)))
    result = run("audit -C project --json").json()
    assert (result["verdict"], result["kinds"]["rating"]["intra_alpha"]) == ("reliable", None)
    assert [rater["rater"] for rater in result["raters"] if rater["flagged"]] == ["rater-11"]
    assert "rater-11: Contrary" in run("audit -C project").out
    Path("table.csv").write_text(run("export -C project --format csv").out, "utf-8")
    assert "on 360 rows" in run("effects rating~(1|rater) table.csv").out
    assert run("effects rating~(1|rater) -C project --json").json()["random"][0]["levels"] == 12


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("status -C nowhere", "is not a project"),
        ("import -C project missing.csv", "missing.csv"),
        ("import -C project a.csv --scale 5", "LOW:HIGH"),
        ("import -C project a.csv --column stars", "--column takes"),
        ("export -C project --format xml", "jsonl"),
        ("promote 3 -C project", "no version 3"),
        ("learn -C project", "no feedback"),
        ("learn -C project --methd mle", "--methd"),
    ],
)
def test_a_mistake_gets_one_message_and_status_two(run, new_project, command, message):
    new_project()
    result = run(command, status=2)
    assert (message in result.err, result.out) == (True, "")


def test_escape_sequences_in_a_file_do_not_reach_the_terminal(run, new_project, jsonl):
    new_project()
    jsonl("a.jsonl", [{"source": "a", "correction": "b", "\x1b[2J": 1}])
    assert "\x1b" not in run("import -C project a.jsonl").err


def test_commands_import_only_what_they_need(tmp_path, jsonl):
    Project.init(tmp_path / "older", model="a/b", source_language="en", target_language="de")
    jsonl("a.jsonl", toy.corrections("du", 0, 3))
    script = """
import sys
from backtalk.cli.main import app
app(["status", "-C", "older"], standalone_mode=False)
assert not {"lxml", "regex", "filelock", "backtalk.formats.reading"} & sys.modules.keys()
for command in ["init --model a/b --from en --to de", "import a.jsonl", "status", "export", "versions", "promote 0"]:
    app(command.split(), standalone_mode=False)
assert not {"torch", "transformers", "scipy"} & sys.modules.keys()
app(["audit"], standalone_mode=False)
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


class EmptyHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()


@pytest.mark.parametrize(
    ("offline", "status", "message"), [("0", 2, "does not have it"), ("1", 1, "cannot be reached")]
)
@pytest.mark.slow
def test_an_unknown_model_and_no_network_each_get_their_message(new_project, tmp_path, offline, status, message):
    project = new_project("nobody/nothing", *toy.corrections("du", 0, 3))
    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        hub_settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": offline}
        done = subprocess.run(
            [sys.executable, "-m", "backtalk", "learn", "-C", project.path],
            env=os.environ | hub_settings | {"HF_HOME": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
        )
        hub.shutdown()
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (status, True, False)


def test_a_dry_run_shows_the_rows_and_imports_nothing(run, tmp_path):
    run("init . --model m --from en --to de")
    (tmp_path / "a.csv").write_text("src;mt;stars\nYes;Ja;4,5\nNo;Nein;9\n")
    shown = run("import a.csv --dry-run", status=2)
    assert all(each in shown.out for each in ("a.csv, row 2", "rating       4.5", "1 new, 0 duplicates, 1 bad"))
    assert "row 3: the rating 9 is off the scale" in shown.err
    assert run("status --json").json()["imports"] == []
    assert run("import a.csv --skip-bad --json").json()["number"] == 1
    run("export --out a.xlsx")
    assert run("import a.xlsx --dry-run --json").json()["duplicates"] == 1
    assert "Left out 1 records without a correction" in run("export --format tmx").err


def test_the_shell_completes_commands(run, monkeypatch):
    for name, value in {"_BACKTALK_COMPLETE": "complete_bash", "COMP_WORDS": "backtalk rol", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    assert run("").out.split() == ["rollback"]


def test_every_command_that_reads_a_text_file_takes_its_encoding():
    def commands(name, command):
        yield name, command
        for child, subcommand in getattr(command, "commands", {}).items():
            yield from commands(f"{name} {child}", subcommand)

    options = {
        name: {(each.name, each.metavar) for each in command.params}
        for name, command in commands("backtalk", typer.main.get_command(app))
    }
    readers = {
        name for name, params in options.items() if any(re.search("FILE|NBEST", kind or "") for _, kind in params)
    }
    lacking = {name for name in readers if ("encoding", "E") not in options[name]}
    assert lacking == {"backtalk backup", "backtalk export", "backtalk glossary export"}


def test_references_and_standard_input_are_read_in_the_given_encoding(new_project, formal_model, run, tmp_path):
    project = new_project(formal_model, *toy.corrections("du", 0, 5))
    (tmp_path / "dev.tsv").write_bytes("source\treference\nYou see the car.\tДа, вижу машину.\n".encode("koi8-r"))
    run(f"learn -C {project.path} --dev dev.tsv --encoding koi8-r --set epochs=1")
    with project._workspace.database.reading() as connection:
        assert load_test_set(connection, "dev") == [("You see the car.", "Да, вижу машину.")]
    translated = run(f"translate -C {project.path} --encoding utf-16 --json", "Да.\r\nNo.".encode("utf-16")).out
    assert [json.loads(line)["source"] for line in translated.splitlines()] == ["Да.", "No."]
