import gzip
import io

import pytest

from backtalk import InputError, Project

pytestmark = pytest.mark.usefixtures("either_database")

VOTE = {"source": "car", "translation": "Auto", "rating": 5}
WHOLE = {
    "source": " 💩 car\r\n",
    "translation": "💩 e\u0301 שלום",
    "rating": 4.5,
    "scale": [0, 10],
    "other": "=1+1",
    "other_system": "b",
    "preferred": "tie",
    "errors": [{"start": 2, "end": 4, "severity": "major", "category": "x"}, {"start": 5, "end": 5}],
    "correction": "NA",
    "query": "007",
    "query_translation": "q",
    "id": "1",
    "rater": "r",
    "time": "2026-01-02T03:04:05Z",
    "system": "a",
    "document": "d",
    "origin": "anonymous",
    "seconds": 1.5,
    "keystrokes": 3,
    "clicks": 0,
    "log_prob": -2.25,
    "extra": {"page": "/shop"},
}


@pytest.fixture
def project(new_project):
    return new_project()


def counts(result):
    return result.imported, result.duplicates, result.skipped


@pytest.mark.parametrize("format", ["jsonl", "csv", "tsv"])
def test_export_then_import_gives_the_same_records(new_project, tmp_path, format):
    first, second = new_project("m", WHOLE, VOTE, VOTE), new_project(name="second")
    with (tmp_path / f"out.{format}").open("w", encoding="utf-8", newline="") as file:
        first.export(file, format=format)
    second.import_files(file.name)
    assert [record.to_dict() for record in second.records()] == [WHOLE, *[VOTE | {"scale": [1, 5]}] * 2]
    assert counts(first.import_files(file.name)) == (0, 3, 0)


def test_equal_rows_are_two_records_and_a_grown_file_adds_only_its_new_rows(project, jsonl):
    assert counts(project.import_files(jsonl("a.jsonl", [VOTE] * 600))) == (600, 0, 0)
    again = project.import_files(jsonl("renamed.jsonl", [VOTE] * 600))
    assert (counts(again), again.number) == ((0, 600, 0), None)
    grown = jsonl("a.jsonl", [VOTE] * 601)
    assert counts(project.import_files(grown, grown)) == (1, 1201, 0)


def test_a_known_id_is_a_duplicate_or_with_new_content_a_conflict(project, jsonl):
    assert counts(project.import_files(jsonl("a.jsonl", [VOTE | {"id": 1}] * 2))) == (1, 1, 0)
    with pytest.raises(InputError, match=r"b\.jsonl, line 2: the id '1' is known"):
        project.import_files(jsonl("b.jsonl", [VOTE, VOTE | {"id": 1, "rating": 1}]))
    assert project.status().records == 1


def test_one_bad_row_stops_the_whole_import_unless_skipped(project, jsonl):
    files = jsonl("good.jsonl", [VOTE] * 700), jsonl("bad.jsonl", [VOTE | {"rating": r} for r in (1, 9, 2)])
    with pytest.raises(InputError, match=r"bad\.jsonl, line 2: the rating 9 is off the scale"):
        project.import_files(*files)
    assert (project.status().records, project.status().imports) == (0, [])
    result = project.import_files(*files, skip_bad=True)
    assert counts(result) == (702, 0, 1)
    assert "line 2" in result.problems[0]


@pytest.mark.parametrize(
    ("selection", "left"),
    [({"import_number": 2}, "ab"), ({"id": "a"}, "bc"), ({"rater": "x"}, "b"), ({"since": "2020-06-01"}, "a")],
)
def test_retracting_sets_records_aside_and_undo_restores_them(project, jsonl, notes, selection, left):
    rows = [
        {"id": "a", "rater": "x", "time": "2020-01-01"},
        {"id": "b", "time": "2021-01-01"},
        {"id": "c", "rater": "x"},
    ]
    files = jsonl("1.jsonl", [VOTE | row for row in rows[:2]]), jsonl("2.jsonl", [VOTE | rows[2]])
    for file in files:
        project.import_files(file)
    assert project.retract(**selection).changed == 3 - len(left)
    assert project.import_files(*files).imported == 0
    assert "are retracted" in notes
    assert "".join(record.id for record in project.records()) == left
    assert (project.status().records, project.status().kinds) == (len(left), {"rating": len(left)})
    assert project.retract(**selection, undo=True).changed == 3 - len(left)
    assert project.status().records == 3


def test_undoing_an_import_does_not_bring_back_a_retracted_rater(new_project):
    project = new_project("m", VOTE, VOTE | {"rater": "spam"})
    project.retract(rater="spam")
    project.retract(import_number=1)
    result = project.retract(import_number=1, undo=True)
    assert (result.changed, result.still_retracted) == (1, 1)


def test_a_retracted_id_may_be_imported_anew_but_never_be_active_twice(new_project, jsonl):
    project = new_project("m", VOTE | {"id": "a"})
    project.retract(import_number=1)
    assert project.import_files(jsonl("b.jsonl", [VOTE | {"id": "a"}]), scale=(0, 100)).imported == 1
    with pytest.raises(InputError, match="Nothing was restored"):
        project.retract(import_number=1, undo=True)
    assert project.status().records == 1


@pytest.mark.parametrize("selection", [{}, {"import_number": 7}, {"since": "soon"}])
def test_a_retraction_that_selects_nothing_is_refused(new_project, selection):
    with pytest.raises(InputError):
        new_project("m", VOTE).retract(**selection)


def test_an_empty_project_exports_nothing_and_says_what_to_do(project):
    project.export(stream := io.StringIO())
    assert (stream.getvalue(), "import" in project.status().next_step) == ("", True)


def test_all_mistakes_in_the_settings_are_reported_together(project):
    with (project.path / "backtalk.toml").open("a") as file:
        file.write("batch_tokens = 0\nlearning_rte = 1\n")
    with pytest.raises(InputError, match=r"`learn\.batch_tokens`.*`learn\.learning_rte` is not a known name"):
        Project.open(project.path)


@pytest.mark.parametrize(("source", "target"), [("en", "german"), ("en", "xx"), ("en", "en")])
def test_init_refuses_wrong_languages_and_writes_nothing(tmp_path, source, target):
    with pytest.raises(InputError, match="language"):
        Project.init(tmp_path / "p", model="m", source_language=source, target_language=target)
    assert not (tmp_path / "p").exists()


def test_init_leaves_an_existing_project_alone(project):
    with pytest.raises(InputError, match="is a project already"):
        Project.init(project.path, model="other", source_language="en", target_language="fr")


@pytest.mark.parametrize(
    "name",
    ["feedback.db", "feedback.db-wal", "feedback.db.1.backup", "backtalk.toml", "versions/a.csv", "no/a.csv", "."],
)
def test_an_export_never_replaces_the_projects_own_files(new_project, name):
    project = new_project("m", VOTE)
    (project.path / "versions").mkdir(exist_ok=True)
    with pytest.raises(InputError, match="Give --out another file"):
        project.export(project.path / name, format="jsonl")
    assert Project.open(project.path).status().records == 1


def test_an_export_named_gz_is_gzipped(new_project, tmp_path):
    new_project("m", VOTE).export(path := tmp_path / "a.csv.gz")
    assert gzip.decompress(path.read_bytes()).startswith(b"source,translation,rating")
