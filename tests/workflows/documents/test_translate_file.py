"""`translate FILE --out FILE`, with an engine that needs no model."""

import re
from contextlib import contextmanager

import pytest
from documents import accented, docx, translated

from backtalk import InputError, Progress, Project
from backtalk.translation.engine import Engine
from backtalk.translation.pipeline import ENGINES


class Accenting(Engine):
    def translate(self, sentences):
        if "Crash" in sentences:
            raise KeyboardInterrupt
        return [accented(each).replace("25 ", "") for each in sentences]


@pytest.fixture
def project(new_project, tiny_folder, monkeypatch):
    monkeypatch.setitem(ENGINES, "local", Accenting)
    return new_project(tiny_folder("marian"), {"source": "A hat", "correction": "Ein Hut"})


def test_the_command_reports_the_count_and_the_places_of_warnings(project, run, tmp_path):
    (tmp_path / "a.csv").write_text("id,name,text\n1,A hat,You owe 25 dollars.\n2,A cap,\n")
    command = "translate a.csv -C project --out b.csv --column name --column text"
    result = run(f"{command} --json")
    assert (tmp_path / "b.csv").read_text("utf-8") == "id,name,text\n1,Ein Hut,You owe dollårs.\n2,A cåp,\n"
    [warning] = result.json()["warnings"]
    assert (result.json()["translated"], warning.partition(": ")[0]) == (3, "row 2, column text")
    assert f"a.csv, {warning}" in result.err
    assert run(f"{command} --no-memory").out == "Translated 3 texts into b.csv, with 1 warning.\n"
    assert "A håt" in (tmp_path / "b.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.md", "Give --out FILE"),
        ("--out b.md", "are for a document"),
        ("missing.md --out b.md", "does not exist"),
        ("a.md --out a.md", "is never replaced"),
        ("a.md --out link.md", "is never replaced"),
        ("a.md --out project", "is a folder"),
        ("a.md --out missing/b.md", "a folder that does not exist"),
        ("a.md --out b.docx", "the name of another format"),
        ("a.md --out project/feedback.db", "belongs to a project"),
        ("a.md --out project/feedback.db-wal", "belongs to a project"),
        ("a.md --out project/backtalk.toml", "belongs to a project"),
        ("a.md --out project/versions/b.md", "belongs to a project"),
        ("a.md --out b.md --column text", "--column is for tables"),
        ("a.md --out b.md --encoding klingon", "is unknown"),
        ("a.doc --out b.doc", "Save it as .docx"),
        ("a.pdf --out b.pdf", "must end in one of .po"),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(project, run, tmp_path, arguments, cause):
    for name in ("a.md", "a.doc", "a.pdf"):
        (tmp_path / name).write_text("A cat\n")
    (tmp_path / "link.md").symlink_to("a.md")
    (project.path / "versions").mkdir(exist_ok=True)
    assert cause in run(f"translate -C project {arguments}", status=2).err
    assert (tmp_path / "a.md").read_text() == "A cat\n"
    assert not list(tmp_path.rglob("b.*"))


def test_an_interrupted_run_leaves_the_old_output(project, tmp_path):
    (source := tmp_path / "a.txt").write_text("".join(f"Line {number}\n" for number in range(300)) + "Crash\n")
    (out := project.path / "b.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        project.translate_file(source, out)
    assert (out.read_text(), list(project.path.glob(".b.txt*"))) == ("old", [])


def test_a_long_file_shows_progress(project, tmp_path):
    shares = []

    class Recording(Progress):
        @contextmanager
        def task(self, description):
            yield shares.append

    (source := tmp_path / "a.md").write_text("".join(f"- Item {number}\n" for number in range(100, 400)))
    result = Project.open(project.path, progress=Recording()).translate_file(source, tmp_path / "b.md")
    assert (result.translated, shares) == (300, pytest.approx([1 / 3, 2 / 3, 1]))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "a" * (10**7 + 1), "is over the limit of 10 MB"),
        (lambda: "Hello\n" + "a" * 50_001, "line 2: the text has 50,001 characters"),
    ],
)
def test_a_file_past_a_limit_is_refused_before_anything_is_translated(make, cause):
    with pytest.raises(InputError, match=cause):
        translated("a.txt", make(), segments=pytest.fail)


def test_too_much_text_is_refused():
    with pytest.raises(InputError, match="has 10,040,000 characters to translate; the limit is 10,000,000"):
        translated("a.csv", "id,text\n" + f"1,{'a' * 40_000}\n" * 251, segments=pytest.fail, columns=["text"])


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('# A comment\nmsgid "Hello"\nmsgstr ""\n', "a PO file"),
        ('<?xml version="1.0"?>\n<xliff version="1.2">', "XLIFF"),
        ("\ufeff<!DOCTYPE html>\n<p>Hello", "an HTML page"),
        ('{\n  "hello": "Hello"\n}', "JSON"),
        ("en:\n  hello: Hello\n", "YAML"),
        ("# Hello\n\nA cat.\n", "Markdown"),
        ("id;text\n1;Hello\n2;Bye\n", "a table"),
        ("Hello, Ann\nYes, please\nNo, thanks\n", None),
        ("<b>Hello</b>\n{name} is here.\nNote: a cat\n", None),
    ],
)
def test_a_structured_file_on_standard_input_gets_a_hint(project, run, text, kind):
    result = run("translate -C project", text.encode())
    assert re.findall("The input looks like (.*), and .*translate FILE --out FILE", result.err) == [kind] * bool(kind)
    assert len(result.out.splitlines()) == len(text.splitlines())


def test_a_word_file_on_standard_input_is_refused(project, run):
    assert "translate FILE --out FILE" in run("translate -C project", docx(""), status=2).err
