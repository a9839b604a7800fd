"""`review`: which lines are listed, in which order and why, and what a reviewer's answer stores."""

import subprocess
import sys
import uuid

import pytest
import toy

from backtalk import InputError, Project
from backtalk.storage.database.shown_translations import LoggedTranslation, add_shown
from backtalk.workflows.review.coverage import by_reach

(SOURCE, FORMAL), (_, INFORMAL) = toy.pairs("Sie")[0], toy.pairs("du")[0]


def log(project, *sources, warnings="", version=0, translation="Text"):
    entries = [
        LoggedTranslation(uuid.uuid4().hex, 2e9, source, translation, version, None, warnings) for source in sources
    ]
    with project._workspace.database.writing() as connection:
        add_shown(connection, entries)


def visitor(source, rater="v", **fields):
    return {"source": source, "translation": "Text", "origin": "anonymous", "rater": rater} | fields


def vote(source, rating, rater="v"):
    return visitor(source, rater, rating=rating, moderation="exempt")


def listed(project, **options):
    return [item.source for item in project.review(**options).items]


def answer(client, path="answer", **fields):
    body = {"id": "00000001", "source": SOURCE, "translation": FORMAL} | fields
    return client.post(f"/dashboard/review/{path}", json=body)


def served(client):
    return client.post("/v1/translate", json={"text": SOURCE}).json()["translations"][0]["translation"]


def test_each_kind_of_line_has_its_place_and_its_reason(either_database, tmp_path, jsonl):
    project = Project.init(tmp_path / "p", model="no/model", source_language="en", target_language="de")
    rows = [vote("Poor", 1), vote("Poor", 2, "w"), vote("Good", 5), visitor("Suggested", correction="Besser")]
    rows.append({"source": "Marked", "translation": "Text", "errors": [{"start": 0, "end": 4}]})
    project.import_files(jsonl("a.jsonl", rows))
    log(project, "Rare", "Poor", *["Often"] * 5, "often!")
    log(project, "Warned", warnings="It was cut.")
    assert [(item.source, item.translation, item.reasons[0]) for item in project.review().items] == [
        ("Suggested", "Text", "a visitor suggests this correction"),
        ("Poor", "Text", "2 of 2 ratings are poor"),
        ("Marked", "Text", "marked as wrong: 'Text'"),
        ("Warned", "Text", "warning: It was cut."),
        ("Often", "Text", "shown 6 times"),
        ("Rare", "Text", "shown once"),
    ]


def test_all_that_is_known_about_a_line_is_one_item(new_project):
    rows = [visitor("Pay now", name, correction=text) for name, text in ("aX", "bY", "cY", "aX", "aX")]
    project = new_project("m", *rows, visitor("PAY NOW!", correction="Z"), vote("Pay now", 1, "d"))
    log(project, "Pay now", "Pay now", "pay  now.", warnings="It was cut.")
    [item] = project.review().items
    assert (item.correction, [each.correction for each in item.suggestions]) == ("Y", ["Y", "Z", "X"])
    assert item.reasons == [
        "2 visitors suggest this correction",
        "2 other suggestions for this line",
        "rated 1 on a scale from 1 to 5",
        "warning: It was cut.",
        "shown 3 times",
    ]


@pytest.mark.parametrize("fields", [{"correction": "Spam"}, {"rating": 1, "moderation": "exempt"}])
@pytest.mark.parametrize(("rater", "places"), [("flooder", 2), (None, 4)])
def test_one_visitor_cannot_fill_the_list(new_project, fields, rater, places):
    flood = [visitor(source, rater, **fields) for source, _ in toy.pairs("du", 0, 30)]
    project = new_project("m", vote("Honest", 1, "other"), *flood)
    log(project, *(f"Line {letter}" for letter in "abcdefgh"))
    sources = listed(project, top=8)
    assert (sum(source.startswith("You") for source in sources), "Honest" in sources) == (places, True)
    assert len(listed(project, top=100)) == 39


def test_a_visitor_cannot_hide_a_frequent_line_by_complaining(new_project):
    project = new_project("m", vote("Often", 1), vote("Rare", 1), vote("Rare", 1, "w"), vote("Other", 1))
    log(project, *["Often"] * 9, *["Other"] * 20, "One", "Two", "Three")
    assert listed(project, top=4)[:3] == ["Rare", "Other", "Often"]


def test_one_visitors_many_votes_count_once(new_project):
    project = new_project("m", vote("Fine", 5, "a"), vote("Fine", 4, "b"), *[vote("Fine", 1, "c")] * 20)
    assert listed(project) == []


def test_a_corrected_line_leaves_until_its_correction_gets_feedback(new_project, jsonl):
    project = new_project("m", vote("Pay 20 euros", 1))
    log(project, "Pay 20 euros", "Pay 30 euros", warnings="It was cut.")
    log(project, "Pay 40 euros")
    fix = {"source": "Pay 20 euros", "correction": "Zahle 20 Euro", "id": "fix"}
    project.import_files(jsonl("a.jsonl", [fix, vote("Pay 20 euros", 1, "saw the old text")]))
    assert listed(project) == []
    project.import_files(jsonl("b.jsonl", [vote("Pay 20 euros", 1, "w") | {"translation": "Zahle 20 Euro"}]))
    assert [item.translation for item in project.review().items] == ["Zahle 20 Euro"]
    project.retract(id="fix")
    assert len(listed(project)) == 3


def test_a_line_counts_for_less_once_a_similar_line_is_chosen_or_corrected():
    parcel, twin, other = "Your parcel is on its way today", "Your parcel is on its way now", "Please reset the router"
    counts = {parcel: 4, twin: 3, other: 7, "Order 17": 1, "Order 52": 1}
    reaches = list(by_reach(counts, []))
    assert [each.source for each in reaches] == [parcel, other, twin, "Order 17"]
    assert (reaches[0].similar, reaches[0].is_new, reaches[-1].occurrences) == (1, True, 2)
    assert next(by_reach(counts, ["Your parcel is on its way at last"])).source == other


def test_the_traffic_is_reviewed_without_a_model_and_an_old_translation_is_named(new_project):
    project = new_project("no/model", {"source": "Other", "correction": "Anders"})
    log(project, "Hello", version=3)
    code = (
        f"import sys, backtalk; print(backtalk.Project.open({str(project.path)!r}).review().items[0].reasons[-1]);"
        "print({'torch', 'transformers', 'ctranslate2'} & sys.modules.keys())"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output == "this translation is by version 3, and version 0 is current\nset()\n"


@pytest.mark.parametrize(
    ("name", "header", "end"),
    [("a.txt", "", ""), ("lines", "", ""), ("a.en", "", ""), ("a.csv", "Source;Rating;Time\r\n", ";n/a;01/02/2026")],
)
def test_a_file_is_ranked_and_only_its_lines_are_listed(new_project, formal_model, run, tmp_path, name, header, end):
    project = new_project(formal_model, visitor("Elsewhere", correction="X"))
    lines = [toy.pairs("Sie")[1][0], SOURCE, SOURCE]
    (tmp_path / name).write_bytes((header + "".join(f"{line}{end}\r\n" for line in lines)).encode("utf-8-sig"))
    [item] = run(f"review {name} --top 1 -C {project.path} --json").json()["items"]
    assert (item["source"], item["translation"], item["reasons"][0]) == (SOURCE, FORMAL, "occurs 2 times in the file")


def test_a_bad_request_is_refused_with_its_cause(new_project, run):
    project = new_project()
    assert "gone.txt" in run(f"review gone.txt -C {project.path}", status=2).err
    assert "nothing to review" in run(f"review -C {project.path}").out
    with pytest.raises(InputError, match="from 1 to 1,000"):
        project.review(top=0)


def test_an_answer_is_stored_once_served_at_once_and_undone(new_project, formal_model, serve):
    project = new_project(formal_model, visitor(SOURCE, id="s", correction="Spam"))
    client, edit = serve(project), {"correction": INFORMAL, "reject": ["s"]}
    assert [item["translation"] for item in client.get("/v1/review").json()["items"]] == [served(client)] == [FORMAL]
    assert answer(client, **edit | {"reject": ["s", "unknown"]}).status_code == 404
    assert answer(client, correction=" ").status_code == 422
    assert (project.fate("s").moderation, project.status().records) == ("pending", 1)

    assert [answer(client, **edit).status_code for _ in range(2)] == [204, 204]
    assert (served(client), listed(project), project.fate("s").moderation) == (INFORMAL, [], "rejected")
    assert [record.origin for record in project.records()] == ["anonymous", "trusted"]
    assert [answer(client, "undo", **edit).status_code for _ in range(2)] == [204, 204]
    assert (served(client), project.review().items[0].ids, project.fate("s").moderation) == (FORMAL, ["s"], "pending")


@pytest.mark.parametrize(("newer", "records"), [([], 1), ([{"source": SOURCE, "correction": "Neuer"}], 3)])
def test_an_approved_suggestion_is_served_even_over_a_newer_correction(
    new_project, formal_model, serve, newer, records
):
    project = new_project(formal_model, visitor(SOURCE, id="s", correction=INFORMAL), *newer)
    client = serve(project)
    answer(client, correction=INFORMAL, approve=["s"])
    assert (served(client), project.status().records, listed(project)) == (INFORMAL, records, [])


def test_a_rejected_translation_leaves_until_a_visitor_complains(new_project, formal_model, serve):
    project = new_project(formal_model)
    client = serve(project)
    served(client)
    answer(client, rating="down")
    assert listed(project) == []
    client.post("/v1/feedback", json={"source": SOURCE, "translation": FORMAL, "rating": 1, "id": "review-mine"})
    assert listed(project) == [SOURCE]


def test_only_a_reviewer_may_list_and_answer(new_project, formal_model, serve):
    project = new_project(formal_model)
    keys = {right: project.keys.add(right, rights=[right]).key for right in ("translate", "annotate")}
    client = serve(project)
    for right, statuses in (("translate", [403, 403, 403]), ("annotate", [200, 204, 204])):
        client.headers["Authorization"] = f"Bearer {keys[right]}"
        replies = client.get("/v1/review"), *(answer(client, path, correction="X") for path in ("answer", "undo"))
        assert [reply.status_code for reply in replies] == statuses
