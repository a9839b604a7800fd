import zipfile

import pytest
import toy


@pytest.fixture
def shop(run, jsonl):
    rows = [{"id": f"r{n}", "source": f"Line {n}.", "translation": f"Zeile {n}.", "rating": 3} for n in range(30)]
    jsonl("lines.jsonl", rows)
    run("init . --model no/model --from en --to de")
    run("import lines.jsonl")


def test_a_key_is_printed_once_and_can_be_removed(run, shop):
    secret = run("key add backend --right translate --right annotate").out.strip()
    listed = run("key list").out
    assert len(secret) > 30
    assert secret not in listed
    assert "translate, annotate" in listed
    assert "rights" in run("key add other --right everything", status=2).err
    run("key remove backend")
    assert run("key list --json").json() == []
    assert "key add" in run("serve --host 0.0.0.0 --port 0", status=2).err


def test_a_campaign_from_start_to_close(run, shop):
    made = run("campaign create spring lines.jsonl --mode stars --annotator anna --annotator ben --json").json()
    assert [each["tasks"] for each in made["annotators"]] == [30, 30]
    assert run("campaign links spring --url https://mt.example/").out.count("https://mt.example/annotate#") == 2
    assert "0 of 60" in run("campaign progress spring").out
    assert "backtalk audit" in run("campaign close spring").out
    assert "spring (stars, closed)" in run("campaign list").out
    assert "autumn" in run("campaign progress autumn", status=2).err


def test_fate_backup_and_prune(run, shop, tmp_path):
    assert run("fate r3").out.startswith("Waiting")
    assert run("backup copy.zip --json").json()["records"] == 30
    zipfile.ZipFile(tmp_path / "copy.zip").extractall(tmp_path / "restored")
    assert run("export -C restored").out == run("export").out
    assert run("prune --dry-run").out.startswith("Would remove nothing")


def test_simulate_compares_methods_and_seeds_and_names_its_version(run, new_project, formal_model, jsonl):
    new_project(formal_model)
    jsonl("stream.jsonl", toy.corrections("du", 0, 20))
    command = "simulate -C project stream.jsonl --set oracle=reference --method er"
    result = run(f"{command} --method regulated:actions=reg3 --seed 0 --seed 1 --json").json()
    assert {"version", "cumulative_reward", "cost"} <= result.keys()
    assert [(each["method"], each["seed"]) for each in result["runs"]][1:3] == [
        ("er", 1),
        ("regulated:actions=reg3", 0),
    ]
    assert "Version 2 is inconclusive" in run(command).out
    assert "er, simulated" in run("versions -C project").out
    assert "leave out --method" in run(f"{command} --serve", status=2).err


def test_the_marker_and_the_corrector_read_files_without_feedback(run, new_project, formal_model, encoder, jsonl):
    rows = [{"source": source, "translation": text} for source, text in toy.pairs("Sie", 0, 60)]
    new_project(formal_model, *(row | fix for row, fix in zip(rows, toy.corrections("du"), strict=False)))
    jsonl("outputs.jsonl", rows[:2])
    assert "Matthews correlation" in run(f"marker train -C project --set encoder={encoder} --set epochs=1").out
    assert run("marker mark -C project outputs.jsonl").out.count('"labelled_by"') == 2
    assert "if they are left alone" in run("corrector train -C project --set epochs=1").out
    assert len(run("corrector apply -C project outputs.jsonl").out.splitlines()) == 2
