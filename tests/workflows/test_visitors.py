"""Who is believed: visitors' texts wait for approval, and their votes are capped and yield to trusted feedback."""

import io
import json
import random

import pytest
import toy

from backtalk import InputError, Project
from backtalk.feedback.aggregation import mean_ratings
from backtalk.feedback.record import Record
from backtalk.feedback.visitors import PENDING
from backtalk.workflows.feedback.auditing import filter_feedback
from backtalk.workflows.judge.partition import partition_sources

SOURCE, FORMAL = toy.pairs("Sie", 200, 201)[0]
WRONG = "Sie malen das alte Zelt nicht."
QUICK = {"epochs": 1}


def visitor(**fields):
    return {"source": SOURCE, "origin": "anonymous"} | fields


def votes(start, stop, **fields):
    pairs = toy.pairs("Sie", start, stop)
    return [visitor(source=source, translation=text, rating=5, moderation="exempt") | fields for source, text in pairs]


def refused(project, **settings):
    """Return the reason for each record that training would not get, by its number."""
    workspace = project._workspace
    split = partition_sources(workspace, page=settings.pop("page", None))
    return filter_feedback(workspace, workspace.settings.learn.model_copy(update=settings), split.page, split.train)[1]


def test_fifty_copies_of_a_suggestion_are_learned_only_after_approval(new_project, formal_model, serve, run):
    project = new_project(formal_model)
    client = serve(project)
    shown = client.post("/v1/translate", json={"text": SOURCE}).json()["translations"][0]
    project.import_files(toy.write_jsonl(project.path / "du.jsonl", toy.corrections("du", 0, 20)))
    body = {"translation_id": shown["id"], "correction": WRONG, "moderation": "approved"}
    receipts = [client.post("/v1/feedback", json=body).json() for _ in range(50)]
    ids = [receipt["id"] for receipt in receipts]
    assert all(receipt["awaits_approval"] for receipt in receipts)
    assert (project.status().awaiting_approval, client.get("/v1/learn").json()["waiting"]) == (50, 20)

    first = project.learn(settings=QUICK)
    assert (first.learned, first.learned_anonymous, first.set_aside) == (20, 0, {PENDING: 50})
    assert {(each.state, each.moderation, len(each.learned_in)) for each in map(project.fate, ids)} == {
        ("waiting", "pending", 0)
    }
    assert "`approve`" in project.fate(ids[0]).reason
    assert "backtalk review" in project.status().next_step
    [item] = run(f"review -C {project.path} --json").json()["items"]
    assert (item["source"], item["translation"], item["correction"], item["ids"]) == (SOURCE, FORMAL, WRONG, ids[::-1])

    assert run(f"approve {ids[0]} -C {project.path} --json").json()["changed"] == 1
    assert client.post(f"/v1/feedback/{ids[1]}/reject").json()["changed"] == 1
    assert (client.get("/v1/learn").json()["waiting"], "no version has seen" in project.status().next_step) == (1, True)
    assert project.fate(ids[0]).state == "waiting"
    second = project.learn(settings=QUICK)
    assert [(each.state, each.learned_in) for each in map(project.fate, ids[:3])] == [
        ("learned", [2]),
        ("set aside", []),
        ("waiting", []),
    ]
    assert (second.learned, second.learned_anonymous) == (21, 1)
    assert "1 of the 21 records that it learned from are anonymous" in second.report.read_text()
    audit = project.audit()
    assert vars(audit.visitors) == {"records": 50, "awaiting_approval": 48, "approved": 1, "rejected": 1} | {
        "version": 2,
        "learned": 21,
        "learned_anonymous": 1,
    }
    assert "1 of them anonymous" in audit.report.read_text()
    assert project.reject(ids[0]).versions == [2]


def test_a_visitors_text_waits_in_whichever_field_it_comes(either_database, new_project, formal_model, serve):
    project = new_project(formal_model)
    key = project.keys.add("shop", rights="translate").key
    client = serve(project, retention_days=1)
    client.headers["Authorization"] = f"Bearer {key}"
    shown = {"translation_id": client.post("/v1/translate", json={"text": SOURCE}).json()["translations"][0]["id"]}
    forged = {"source": SOURCE, "translation": WRONG, "system": "version 0", "moderation": "exempt"}
    unlogged = dict(zip(("source", "translation"), toy.pairs("Sie", 0, 1)[0], strict=True))
    waiting = [
        shown | {"rating": 5, "correction": WRONG},
        shown | {"other": WRONG, "preferred": "other"},
        shown | {"other": WRONG, "preferred": "translation"},
        shown | {"query": "nicht"},
        forged | {"rating": 5},
        forged | {"errors": []},
    ]
    counted = [shown | {"rating": 2}, {"source": SOURCE, "translation": FORMAL, "errors": []}, unlogged | {"rating": 5}]
    receipts = [client.post("/v1/feedback", json=body).json() for body in waiting + counted]
    assert [receipt.get("awaits_approval", False) for receipt in receipts] == [True, False, False, True] + [False] * 5
    assert refused(project) == dict.fromkeys(range(1, 7), PENDING)
    assert [project.fate(receipt["id"]).moderation for receipt in receipts] == ["pending"] * 6 + [None] * 3
    assert client.post(f"/v1/feedback/{receipts[0]['id']}/approve").status_code == 403
    assert client.post("/v1/feedback", json=shown | {"correction": " "}).status_code == 422
    assert refused(project, trust_visitors=True) == {}


@pytest.mark.parametrize("format", ["jsonl", "csv", "xlsx"])
def test_decisions_survive_export_and_import(new_project, tmp_path, format):
    rows = [visitor(correction=f"{WRONG} {name}", id=name) for name in ("yes", "no", "open")]
    project = new_project("m", *rows, *votes(0, 1, id="stars"))
    project.approve("yes")
    project.reject("no")
    project.export(file := tmp_path / f"all.{format}")
    assert project.import_files(file, project.path / "feedback.jsonl").imported == 0
    other = new_project(name="other")
    other.import_files(file)
    assert list(other.records()) == list(project.records())
    assert [other.fate(id).moderation for id in ("yes", "no", "open", "stars")] == [
        *("approved", "rejected", "pending", None)
    ]


def test_formats_for_other_programs_leave_out_what_is_not_approved(new_project):
    project = new_project("m", *(visitor(translation=FORMAL, correction=name, id=name) for name in ("Ja", "Gift")))
    project.approve("Ja")
    for format in ("tmx", "preferences"):
        project.export(written := io.StringIO(), format=format)
        assert ("Ja" in written.getvalue(), "Gift" in written.getvalue()) == (True, False)


def test_a_record_without_an_id_is_decided_by_the_name_that_review_gives_it(new_project):
    project = new_project("m", visitor(correction=WRONG), visitor(correction=WRONG), {"source": "a", "correction": "b"})
    [item] = project.review().items
    assert (project.approve(*item.ids).changed, project.review().items) == (2, [])
    assert project.fate(item.ids[0]).moderation == "approved"


def test_a_wrong_id_decides_nothing(new_project):
    project = new_project("m", visitor(correction=WRONG, id="v"), {"source": "a", "correction": "b", "id": "t"})
    for wrong, words in (("nope", "No record has"), ("t", "not a visitor's"), ("\udc80", "No record has")):
        with pytest.raises(InputError, match=words):
            project.approve("v", wrong)
    assert project.fate("v").moderation == "pending"


def test_an_approved_correction_judges_and_a_waiting_one_does_not(new_project):
    rows = [row | {"id": str(at)} for at, row in enumerate(toy.corrections("du", 0, 150, origin="anonymous"))]
    waiting, approved = new_project("m", *rows), new_project("m", *rows, name="approved")
    approved.approve(*(row["id"] for row in rows))
    assert [len(partition_sources(each._workspace).held_out_data.judged) for each in (waiting, approved)] == [0, 30]


def test_a_closed_community_learns_from_everyone(new_project, formal_model):
    project = new_project(formal_model, *toy.corrections("du", 0, 70, origin="anonymous", rater="one"))
    with pytest.raises(InputError, match="70 × has a visitor's text"):
        project.learn(settings=QUICK)
    with (project.path / "backtalk.toml").open("a") as file:
        file.write("trust_visitors = true\n")
    project = Project.open(project.path)
    result = project.learn(settings=QUICK)
    assert (result.learned_anonymous, result.judged, result.promoted) == (70, 0, False)
    assert project.status().awaiting_approval == 0


def test_anonymous_feedback_never_displaces_trusted_feedback(new_project, formal_model):
    seen = {"source": SOURCE, "translation": FORMAL}
    trusted = [seen | {"rating": 5, "rater": f"r{at}", "id": f"t{at}"} for at in range(5)]
    trusted += [seen | {"errors": [], "id": "t5"}]
    source, text = toy.pairs("Sie", 0, 1)[0]
    others = [{"source": source, "translation": text, "rating": 1}]
    strangers = [visitor(correction=WRONG), *(visitor(**seen, rating=1, rater=f"v{at}") for at in range(30))]
    strangers += [visitor(**seen, errors=[{"start": 0, "end": 3}])]
    project = new_project(formal_model, *trusted, *others, *strangers)
    assert project.learn(settings=QUICK).learned_anonymous == 0
    assert {project.fate(row["id"]).state for row in trusted} == {"learned"}


def test_visitors_do_not_move_the_ratings_of_trusted_raters():
    trusted = {n: Record(source=f"s{n}", translation="t", rating=rating) for n, rating in enumerate((5, 4, 1))}
    flood = {n: Record(source=f"s{n}", translation="t", rating=1, origin="anonymous") for n in range(3, 300)}
    assert mean_ratings(trusted | flood, "shrunk")[:3] == mean_ratings(trusted, "shrunk")


def test_visitors_cannot_get_trusted_raters_filtered_out(new_project):
    rng = random.Random(0)
    honest = [(source, text, rng.randint(1, 5)) for source, text in toy.pairs("Sie", 0, 40)]
    trusted = [{"source": s, "translation": t, "rating": r, "rater": name} for name in "ab" for s, t, r in honest]
    contrary = [
        visitor(source=s, translation=t, rating=6 - r, rater=name, moderation="exempt")
        for name in "vwxyz"
        for s, t, r in honest
    ]
    reasons = refused(new_project("m", *trusted, *contrary), min_agreement=0.5, max_item_variance=0.5)
    assert min(reasons) == len(trusted) + 1


def test_one_visitor_counts_up_to_the_cap_and_once_for_each_translation(either_database, new_project):
    project = new_project("m", *votes(0, 60, rater="busy"), *votes(60, 61, rater="twice") * 2, *votes(61, 130))
    reasons = refused(project)
    assert sorted(reasons) == [*range(1, 11), 61]
    assert ("past the cap" in reasons[1], "again later" in reasons[61]) == (True, True)
    on_one_page = refused(project, page=50)
    assert set() < on_one_page.keys() - {61} < set(range(1, 11))


def test_without_a_key_new_names_do_not_raise_the_cap(new_project, formal_model, serve):
    project = new_project(formal_model)
    key = {"Authorization": f"Bearer {project.keys.add('shop', rights='translate').key}"}
    client, sources = serve(project), [source for source, _ in toy.pairs("Sie", 0, 12)]
    shown = client.post("/v1/translate", json={"text": sources}, headers=key).json()["translations"]
    for at, each in enumerate(shown):
        body = {"translation_id": each["id"], "rating": 5, "rater": f"name {at}", "extra": {"visitor_address": at}}
        sender = key if at >= 8 else {"X-Forwarded-For": f"2001:db8::{at}" if at < 5 else f"192.0.2.{at}"}
        client.post("/v1/feedback", json=body, headers=sender).raise_for_status()
    assert sorted(refused(project, max_per_visitor=2)) == [1, 2, 3]
    assert not any(address in json.dumps(r.to_dict()) for r in project.records() for address in ("db8", "192.0"))


def test_texts_that_are_not_approved_keep_no_source_from_being_judged(new_project, jsonl):
    spam = toy.corrections("Sie", 0, 100, origin="anonymous")
    project = new_project("m", *spam[:50], *(row | {"moderation": "rejected"} for row in spam[50:]))
    assert len(refused(project)) == 100
    project.import_files(jsonl("trusted.jsonl", toy.corrections("du", 0, 100)))
    assert len(partition_sources(project._workspace).held_out_data.judged) == 30


def test_a_source_that_was_learned_from_a_closed_community_is_never_judged_on(new_project, jsonl):
    project = new_project("m", *toy.corrections("Sie", 0, 100, origin="anonymous"))
    assert refused(project, trust_visitors=True) == {}
    project.import_files(jsonl("trusted.jsonl", toy.corrections("du", 0, 100)))
    assert partition_sources(project._workspace).held_out_data.judged == []


def test_a_visitors_id_blocks_no_trusted_record(either_database, new_project, jsonl):
    project = new_project("m", visitor(correction=WRONG, id="t-1"))
    assert project.import_files(jsonl("trusted.jsonl", toy.corrections("du", 0, 1, id="t-1"))).imported == 1
    assert [project.retract(id="t-1", undo=undo).changed for undo in (False, True)] == [2, 2]
    assert project.reject("t-1").changed == 1
    for origin in ("anonymous", "trusted"):
        with pytest.raises(InputError, match="known with other content"):
            project.import_files(jsonl("more.jsonl", toy.corrections("du", 1, 2, id="t-1", origin=origin)))


def test_review_shows_what_would_be_learned_after_approval(new_project):
    choices = [visitor(translation=FORMAL, other=WRONG, preferred=side) for side in ("translation", "other")]
    project = new_project("m", *choices, visitor(translation=WRONG, rating=5, errors=[{"start": 0, "end": 3}]))
    [item] = project.review().items
    assert [each.reasons[1:] for each in item.suggestions] == [
        ["rated 5 on a scale from 1 to 5", "marked as wrong: 'Sie'"],
        ["preferred: other"],
        ["preferred: translation"],
    ]
