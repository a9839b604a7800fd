import random
from collections import Counter

import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st

from backtalk import InputError
from backtalk.feedback.campaign_tasks import TaskItem
from backtalk.workflows.campaigns.items import assign, sort_by_contrast

SHOWN = [{"source": source, "translation": text, "document": "d"} for source, text in toy.pairs("Sie", 0, 40)]


class Person:
    """An annotator who uses the API as the page does."""

    def __init__(self, client, link):
        self.client, self.headers = client, {"Authorization": f"Bearer {link.url.partition('#')[2]}"}
        self.page = client.get("/v1/annotation", headers=self.headers)

    def answer(self, position, revision=1, **said):
        return self.client.put(
            f"/v1/annotation/tasks/{position}", json={"revision": revision, **said}, headers=self.headers
        )

    def answer_all(self, decide):
        for position, task in enumerate(self.page.json()["tasks"]):
            self.answer(position, **decide(task)).raise_for_status()


@pytest.fixture
def project(new_project, formal_model):
    return new_project(formal_model)


@settings(max_examples=50)
@given(count=st.integers(1, 300), people=st.integers(1, 6), seed=st.integers(0, 99), in_order=st.booleans())
def test_every_item_is_seen_some_by_all_and_some_twice_far_apart(count, people, seed, in_order):
    items = [TaskItem(source=f"{number:03}", translation="t") for number in range(count)]
    work = assign(items, list("abcdef"[:people]), 0.2, 0.1, in_order, random.Random(seed))
    seen = Counter(item for tasks in work.values() for item in set(tasks))
    assert (seen.keys(), set(seen.values()) <= {1, people}) == (set(items), True)
    assert sum(times == people for times in seen.values()) >= min(count, max(20, count // 5))
    for tasks in work.values():
        firsts = list(dict.fromkeys(tasks))
        gaps = [at - tasks.index(item) for at, item in enumerate(tasks) if tasks.index(item) < at]
        assert len(gaps) >= min(len(firsts), 5)
        assert len(firsts) < 20 or min(gaps) >= 10
        assert not in_order or firsts == sorted(firsts, key=lambda item: item.source)


def test_contrast_prefers_pairs_of_like_length_and_unlike_quality():
    others = ["das rote Autos", "das", "ein blaues Rad"]
    pairs = [TaskItem(source="s", translation="das rote Auto", other=other) for other in others]
    assert (
        sort_by_contrast(pairs, {"s": "das rote Auto"}, "de")[0].other
        == sort_by_contrast(pairs, {}, "de")[0].other
        == others[2]
    )


def test_a_campaign_gives_the_audit_what_it_needs(either_database, project, serve, jsonl):
    project.campaigns.create("stars", jsonl("a.jsonl", SHOWN), mode="stars", annotators=["anna", "ben"], seed=0)
    client = serve(project)
    for link in project.campaigns.links("stars"):
        Person(client, link).answer_all(lambda task: {"rating": 1 + sum(map(ord, task["source"])) % 5, "seconds": 2})
    kind, progress = project.audit().kinds["rating"], project.campaigns.progress("stars")
    assert (kind.verdict, kind.inter_alpha, kind.intra_alpha, kind.items) == ("reliable", 1, 1, 40)
    assert (progress.done, progress.tasks, progress.annotators[0].seconds) == (70, 70, 70)


def test_a_changed_answer_replaces_the_old_and_a_late_retry_changes_nothing(either_database, project, serve, jsonl):
    project.campaigns.create("c", jsonl("a.jsonl", SHOWN), mode="choice", annotators=["anna"], repeat=0)
    anna = Person(serve(project), project.campaigns.links("c")[0])
    assert [task["before"] for task in anna.page.json()["tasks"][:2]] == [[], [SHOWN[0]["source"]]]
    for revision, said in (
        (1, {"errors": []}),
        (3, {"correction": "neu"}),
        (2, {"errors": []}),
        (3, {"correction": "neu"}),
    ):
        anna.answer(0, revision, **said).raise_for_status()
    project.retract(rater="anna", undo=True)
    assert [(r.correction, r.rater, r.origin, r.document) for r in project.records()] == [
        ("neu", "anna", "trusted", "d")
    ]
    project.retract(rater="anna")
    anna.answer(0, 4, errors=[])
    assert list(project.records()) == []
    project.retract(rater="anna", undo=True)
    assert [record.errors for record in project.records()] == [()]
    wrong = [anna.answer(1, rating=3), anna.answer(1, errors=[{"start": 0, "end": 999}]), anna.answer(99, errors=[])]
    assert [each.status_code for each in wrong] == [422, 422, 404]
    project.campaigns.close("c")
    assert (anna.answer(1, errors=[]).status_code, anna.answer(0, 4, errors=[]).status_code) == (409, 200)


def test_links_are_private_and_can_be_revoked(project, serve, jsonl):
    project.campaigns.create("c", jsonl("a.jsonl", SHOWN), mode="stars", annotators=["anna", "ben"])
    client, old = serve(project), project.campaigns.links("c", url="https://mt.example/")
    new = project.campaigns.links("c", annotator="anna", revoke=True)
    assert old[0].url.startswith("https://mt.example/annotate#")
    assert [Person(client, link).page.status_code for link in (*old, *new)] == [401, 200, 200]
    assert [Person(client, old[0]).answer(0, rating=rating).status_code for rating in (1, 99)] == [401, 401]


def test_a_blind_campaign_between_versions_decides_the_verdict(new_project, formal_model, serve, tmp_path):
    liked = [
        {"source": s, "translation": t, "rating": r}
        for style, r in (("du", 5), ("Sie", 1))
        for s, t in toy.pairs(style, 0, 90)
    ]
    project = new_project(formal_model, *liked)
    assert project.learn().verdict == "inconclusive"
    file = tmp_path / "new.txt"
    file.write_text("\r\n".join(source for source, _ in toy.pairs("du", 80, 130)))
    made = project.campaigns.create(
        "compare", file, mode="ab", annotators=["anna"], version=1, against=0, repeat=0, seed=0
    )
    anna = Person(serve(project), project.campaigns.links("compare")[0])
    first = [task["translation"].startswith("du") for task in anna.page.json()["tasks"]]
    assert (made.tasks, 10 < sum(first) < 30, "version" in anna.page.text) == (40, True, False)
    anna.answer_all(lambda task: {"preferred": "translation" if task["translation"].startswith("du") else "other"})
    result = project.judge(1)
    # The tiny model garbles a few sentences, and then neither side says "du".
    assert (result.verdict, result.promoted, result.choices.won >= 38) == ("better", True, True)


def test_experts_check_a_balanced_sample_of_ratings_and_the_audit_reports_it(new_project, formal_model, serve):
    project = new_project(formal_model, *(row | {"rating": 1 if n < 5 else 5} for n, row in enumerate(SHOWN)))
    project.campaigns.create("check", mode="verify", annotators=["anna", "ben"], size=10)
    client = serve(project)
    for link in project.campaigns.links("check"):
        Person(client, link).answer_all(lambda task: {"agrees": task["rating"] == 5})
    audit = project.audit()
    checks = audit.expert_checks
    assert (checks.ratings, checks.upheld, checks.upheld_by_stars, checks.fleiss_kappa) == (
        10,
        0.5,
        {"1": 0, "5": 1},
        1,
    )
    assert (audit.records, "Experts upheld 50%" in audit.report.read_text("utf-8")) == (40, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "emoji"}, "`mode` should be"),
        ({"annotators": ["a", "a"]}, "named twice"),
        ({"mode": "marking", "against": 0}, "ab or stars"),
        ({"against": 0}, "Both sides"),
        ({"version": 7}, "no version 7"),
        ({"mode": "verify"}, "no ratings"),
        ({}, "no sentences"),
    ],
)
def test_a_campaign_that_cannot_work_is_refused(new_project, options, message):
    project = new_project()
    with pytest.raises(InputError, match=message):
        project.campaigns.create("c", **{"mode": "stars", "annotators": ["a"]} | options)
    assert project.campaigns.list() == []
