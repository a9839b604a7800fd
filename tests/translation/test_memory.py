"""A correction is served from the moment that it is stored, until it is withdrawn."""

import json
import subprocess
import sys

import pytest
import toy

from backtalk import Project
from backtalk.text.variables import carry_over, template
from backtalk.workflows.versions.knowledge import KnowledgeLoader

FORMAL, INFORMAL = toy.pairs("Sie"), toy.pairs("du")
SOURCE, MODELS = FORMAL[0]


@pytest.fixture
def correct(jsonl):
    """Return a function that stores a correction in a project."""

    def store(project, source, text, **fields):
        project.import_files(jsonl("one.jsonl", [{"source": source, "correction": text, **fields}]))

    return store


def served(client, text, **fields):
    return client.post("/v1/translate", json={"text": text, **fields}).json()["translations"][0]


def test_every_interface_serves_a_correction_at_once(either_database, new_project, formal_model, correct, serve, run):
    project = new_project(formal_model)
    client, other = serve(project), Project.open(project.path)
    assert [served(client, SOURCE)["translation"]] == other.translate([SOURCE]) == [MODELS]
    correct(project, SOURCE, "Neu!", id="c1")
    match = {"kind": "exact", "record": "c1", "score": 100}
    assert other.translate([SOURCE]) == ["Neu!"]
    assert (served(client, SOURCE)["translation"], served(client, SOURCE)["match"]) == ("Neu!", match)
    assert served(client, f"<p>{SOURCE}</p>", format="html")["translation"] == "<p>Neu!</p>"
    libre = client.post("/translate", json={"q": SOURCE, "source": "en", "target": "de"})
    assert libre.json()["translatedText"] == "Neu!"
    printed = run("translate -C project --json", SOURCE.encode()).json()
    assert printed == {"source": SOURCE, "translation": "Neu!", "match": match, "warnings": []}
    for flag in "--no-memory", "--version 0":
        assert run(f"translate -C project {flag}", SOURCE.encode()).out == f"{MODELS}\n"


def test_the_newest_correction_wins_until_it_is_retracted_or_erased(new_project, formal_model, correct, serve):
    project = new_project(formal_model)
    client = serve(project)
    correct(project, SOURCE, "Erste Fassung.", id="first")
    correct(project, SOURCE, "Zweite Fassung.", id="second")
    assert served(client, SOURCE)["translation"] == "Zweite Fassung."
    project.retract(id="second")
    assert served(client, SOURCE)["translation"] == "Erste Fassung."
    project.retract(id="second", undo=True)
    assert served(client, SOURCE)["translation"] == "Zweite Fassung."
    project.erase(id="second")
    assert not [path for path in project.path.rglob("*") if path.is_file() and b"Zweite" in path.read_bytes()]
    assert served(client, SOURCE)["translation"] == "Erste Fassung."
    project.erase(id="first")
    assert (served(client, SOURCE)["translation"], served(client, SOURCE)["match"]) == (MODELS, None)


def test_a_visitors_correction_is_served_only_while_it_is_approved(new_project, formal_model, correct):
    project = new_project(formal_model)
    correct(project, SOURCE, "Lade den Akku im Regen.", id="v", origin="anonymous")
    correct(project, "Good morning", "Moin")
    assert [(line.translation, line.match) for line in project.translate_lines([SOURCE])] == [(MODELS, None)]
    project.approve("v")
    assert project.translate([SOURCE]) == ["Lade den Akku im Regen."]
    project.reject("v")
    assert project.translate([SOURCE]) == [MODELS]


def test_sentences_match_on_their_own(new_project, formal_model, correct):
    project = new_project(formal_model)
    correct(project, "Good morning. How are you?", "Moin. Wie geht's?")
    lines = ["How are you?", f"  {SOURCE}  Good  morning.", "Good morning. How are you?"]
    assert project.translate(lines) == ["Wie geht's?", f"  {MODELS}  Moin.", "Moin. Wie geht's?"]
    assert [line.match.kind for line in project.translate_lines(lines)] == ["exact", "near", "exact"]
    correct(project, "How are you?", "Alles klar?")
    assert project.translate(lines[2:]) == ["Moin. Alles klar?"]


def test_an_imported_catalogue_is_a_translation_memory(new_project, formal_model, tmp_path):
    project = new_project(formal_model)
    (tmp_path / "de.po").write_text('msgid "%d files in {folder}"\nmsgstr "In {folder}: %d Dateien"\n')
    project.import_files(tmp_path / "de.po")
    assert project.translate(["%s files in {drive}"]) == ["In {drive}: %s Dateien"]


@pytest.mark.parametrize(
    ("source", "translation", "new", "expected"),
    [
        ("Wait 3 to 5 days", "Warte 3 bis 5 Tage", "Wait 5 to 7 days", "Warte 5 bis 7 Tage"),
        ("Page 2 of 9", "Von 9 Seiten die 2.", "Page 4 of 6", "Von 6 Seiten die 4."),
        ("Pay $1,200.50", "Zahle 1.200,50 $", "Pay $3,400.99", "Zahle 3.400,99 $"),
        ("Hi {name}", "Hallo {name}", "Hi {user}", "Hallo {user}"),
        ("Wait 3 days", "Warte 3 Tage", "Wait 1 days", None),
        ("Wait 3 days", "Warte drei Tage", "Wait 4 days", None),
        ("From 2 to 2", "Von 2 bis 2", "From 3 to 4", None),
        ("At 5 pm", "Um 17 Uhr", "At 6 pm", None),
    ],
)
def test_numbers_and_placeholders_are_carried_over_only_where_that_is_safe(source, translation, new, expected):
    assert template(source) == template(new)
    assert carry_over(source, translation, new, "de") == expected


def test_the_index_is_rebuilt_when_it_is_lost_damaged_or_ahead_of_the_database(new_project, formal_model, correct):
    project = new_project(formal_model)
    correct(project, "Yes", "Ja")
    assert project.translate(["Yes"]) == ["Ja"]
    [index] = (project.path / "cache").glob("*.index")
    for damage in index.unlink, lambda: index.write_bytes(b"junk" * 500):
        damage()
        assert Project.open(project.path).translate(["Yes"]) == ["Ja"]
    other = new_project(formal_model, {"source": "No", "correction": "Nein"}, name="other")
    (other.path / "cache").mkdir(exist_ok=True)
    (other.path / "cache" / index.name).write_bytes(index.read_bytes())
    assert other.translate(["No"]) == ["Nein"]


def test_a_correction_with_a_line_break_does_not_shift_the_following_lines(new_project, formal_model, correct, run):
    correct(project := new_project(formal_model), "Yes", "Ja\nund ja")
    correct(project, "No", "Nein")
    assert run("translate -C project", b"Yes\nNo\n").out == "Ja und ja\nNein\n"


@pytest.mark.parametrize("rows", [[], [{"source": "Good morning", "correction": "Moin"}]])
@pytest.mark.slow
def test_torch_is_imported_only_for_near_matches(new_project, formal_model, rows):
    project = new_project(formal_model, *rows)
    code = "import backtalk, json, sys; out = backtalk.Project.open(sys.argv[1]).translate(sys.argv[2:]);"
    code += "print(json.dumps([out, 'torch' in sys.modules]))"
    command = [sys.executable, "-c", code, project.path, SOURCE, *(row["source"] for row in rows)]
    expected = [[MODELS, *(row["correction"] for row in rows)], False]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == expected


def test_evaluate_shows_the_model_alone_and_with_the_memory(shop, jsonl, run):
    # Only two lines are new, since near matches may help or harm the tiny model.
    result = shop.evaluate(test_set := jsonl("test.jsonl", toy.corrections("du", 140, 152)), metrics=["chrF"])
    assert result.exact_matches == 10
    assert result.with_memory["chrF"].against.value == result.scores["chrF"].value
    assert result.with_memory["chrF"].value > result.scores["chrF"].value + 10
    assert "10 exact matches" in run(f"evaluate -C project {test_set}").out


def test_a_running_memory_follows_an_index_that_another_process_rebuilt(new_project, correct):
    project = new_project("no/model", *({"source": f"Old {each}", "correction": "Alt", "id": each} for each in "abc"))
    running = KnowledgeLoader(project._workspace, None)
    assert running().memory.similar(["Old a"])[0]
    project.erase(id="a")
    project.prune()
    correct(project, "A brand new line", "Neu")
    KnowledgeLoader(project._workspace, None)()
    assert [each.translation for each in running().memory.similar(["A brand new day"])[0]] == ["Neu"]
