"""Storing the glossary's terms, and suggesting terms."""

import shutil
import subprocess
import sys

import pytest

from backtalk import InputError, Project
from backtalk.results.glossary import TermInfo, TermSuggestion
from backtalk.storage.database.glossary import load_terms
from backtalk.storage.database.keys import load_value
from backtalk.text.terms import Term
from backtalk.workflows.glossary import terms

FRAMES = [
    ("Open the {}.", "Öffne den {}."),
    ("We saved your {}.", "Wir haben deinen {} gespeichert."),
    ("Do you see the {}?", "Siehst du den {}?"),
]


def corrections(source, wrong, right, **more):
    return [
        {"source": en.format(source), "translation": de.format(wrong), "correction": de.format(right), **more}
        for en, de in FRAMES
    ]


def last_change(project):
    with project._workspace.database.reading() as connection:
        return load_value(connection, "glossary change")


def test_every_change_is_marked_and_a_backup_has_the_terms(either_database, new_project, tmp_path):
    project, marks = new_project(), []
    for change in (
        lambda: project.glossary.add("cart", "Wagen"),
        lambda: project.glossary.add(" Cart ", "Warenkorb"),
        lambda: project.glossary.add("bell", "Klingel"),
        lambda: project.glossary.remove("BELL"),
        lambda: project.glossary.add("Anna Berg", keep=True),
        lambda: project.erase(containing="anna"),
    ):
        change()
        marks.append(last_change(project))
    assert len(set(marks) - {None}) == len(marks)
    shutil.unpack_archive(project.backup(tmp_path / "backup.zip").path, tmp_path / "restored")
    [settings] = (tmp_path / "restored").rglob("backtalk.toml")
    with Project.open(settings.parent)._workspace.database.reading() as connection:
        assert load_terms(connection) == [Term("Cart", "Warenkorb")]


def test_erase_finds_a_target_and_a_dry_run_keeps_it(new_project):
    project = new_project()
    project.glossary.add("the boss", "Frau Zwiebelfisch")
    assert project.erase(containing="zwiebelfisch", dry_run=True).other_rows == 1
    assert project.glossary.list()
    project.erase(containing="zwiebelfisch")
    assert not any(b"Zwiebelfisch" in path.read_bytes() for path in project.path.glob("feedback.db*"))


def test_a_name_stands_beside_the_word_in_another_case(new_project):
    glossary = new_project().glossary
    glossary.add("apple", "Apfel")
    glossary.add("Apple", keep=True)
    with pytest.raises(InputError, match="'Apple' and 'apple'"):
        glossary.remove("APPLE")
    assert glossary.remove("apple") == TermInfo("apple", "Apfel")
    glossary.add("Apple", "Apfel")
    assert glossary.list() == [TermInfo("Apple", "Apfel")]


def test_bad_terms_and_too_many_terms_are_refused(new_project, monkeypatch):
    glossary = new_project().glossary
    bad = {("a" * 201, "b"): "limit is 200", (" ", "b"): "no source", ("?", "b"): "no letter", ("a", "\0"): "not text"}
    for texts, message in bad.items():
        with pytest.raises(InputError, match=message):
            glossary.add(*texts)
    monkeypatch.setattr(terms, "MAX_TERMS", 1)
    glossary.add("cart", "Wagen")
    glossary.add("cart", "Warenkorb")
    with pytest.raises(InputError, match="at most 1"):
        glossary.add("bell", "Klingel")


def test_suggestions_are_the_repeated_corrections_that_the_glossary_lacks(new_project):
    formal = [{**row, "translation": f"Sie {row['translation']}"} for row in corrections("helmet", "Helm", "Helm")]
    project = new_project(
        "no/model",
        *corrections("shopping cart", "Einkaufswagen", "Warenkorb"),
        *corrections("Starling", "Star", "Starling", origin="simulated")[:2],
        *corrections("voucher", "Beleg", "Gutschein")[:1] * 3,
        *formal,
    )
    name = TermSuggestion("Starling", "Starling", True, "Star", 2)
    assert project.glossary.suggest() == [TermSuggestion("shopping cart", "Warenkorb", False, "Einkaufswagen", 3), name]
    project.glossary.add("Shopping Cart", "Korb")
    assert project.glossary.suggest() == [name]
    project.retract(import_number=1)
    assert project.glossary.suggest() == []


def test_a_visitors_correction_is_suggested_only_once_it_is_approved(new_project):
    project = new_project("no/model", *corrections("cart", "Wagen", "Warenkorb", origin="anonymous"))
    assert project.glossary.suggest() == []
    project.approve(*(id for item in project.review().items for id in item.ids))
    assert [each.target for each in project.glossary.suggest()] == ["Warenkorb"]


def test_the_commands(new_project, run, tmp_path):
    new_project()
    assert run("glossary add -C project Velo --keep --json").json() == {
        "source": "Velo",
        "target": "Velo",
        "keep": True,
    }
    run("glossary add -C project cart Warenkorb")
    for wrong in ("add cart", "add cart Korb --keep", "remove bell", "suggest --top 0", "export --out a.pdf"):
        run(f"glossary {wrong} -C project", status=2)
    (tmp_path / "a.csv").write_text(run("glossary export -C project").out, newline="")
    run("glossary remove -C project cart")
    assert run("glossary import -C project a.csv --json").json()["added"] == 1
    assert run("glossary list -C project").out == "cart  Warenkorb\nVelo  (keep)\n"
    script = """
import sys
from backtalk.cli.main import app
for command in ["add a b", "list", "import ../a.csv", "export", "suggest"]:
    app(["glossary", *command.split()], standalone_mode=False)
assert not {"torch", "transformers", "scipy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "project", check=True, capture_output=True)
