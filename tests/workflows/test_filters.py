import random

import pytest
import toy
from panels import Crowd

from backtalk import InputError
from backtalk.settings import LearnSettings
from backtalk.storage.database.pages import Page
from backtalk.workflows.feedback.auditing import filter_feedback

FLAGGED = "is by a rater whom the audit flags"


@pytest.fixture
def project(new_project, formal_model):
    """Three raters like "du". One likes the opposite, and one rolls a die; each of them rates everything twice."""
    rng = random.Random(0)
    rows = [
        {"source": source, "translation": text, "rater": rater, "rating": rating}
        for style, stars in (("du", 5), ("Sie", 1))
        for source, text in toy.pairs(style, 0, 30) * 2
        for rater, rating in (*dict.fromkeys("abc", stars).items(), ("contrary", 6 - stars), ("die", rng.randint(1, 5)))
    ]
    return new_project(formal_model, *rows)


def test_learn_warns_of_noisy_feedback_until_it_is_filtered(project, notes, jsonl):
    dev = jsonl("dev.jsonl", toy.corrections("du", 190, 220))
    noisy = project.learn(dev=dev, settings={"epochs": 1})
    assert "Warning: The rating feedback is noisy" in notes
    assert "drop_flagged" in noisy.notes[0]
    filtered = project.learn(settings={"epochs": 1, "drop_flagged": True})
    assert filtered.set_aside[FLAGGED] == 240
    assert (filtered.lessons[0].records, any("noisy" in note for note in filtered.notes)) == (360, False)
    assert FLAGGED in filtered.report.read_text("utf-8")
    assert (project.status().records, "no version has seen" in project.status().next_step) == (600, False)


@pytest.mark.parametrize(("setting", "count"), [({"min_consistency": 0.5}, 120), ({"min_agreement": 0.5}, 240)])
def test_reward_train_takes_the_filters_and_reports_them(project, jsonl, setting, count):
    dev = jsonl("dev.jsonl", toy.corrections("du", 190, 220))
    result = project.train_reward(dev=dev, settings={"network": "cnn", "epochs": 1} | setting)
    assert list(result.set_aside.values()) == [count]
    assert f"{count} × is by a rater" in result.report.read_text("utf-8")


def test_dropping_disputed_items_does_not_silence_the_warning(new_project, notes):
    project = new_project("no/model", *(r.to_dict() for r in Crowd(per_item=2, faults=("random",) * 12).records(0)))
    records = dict(enumerate(project.records(), 1))
    kept, _, warnings = filter_feedback(
        project._workspace, LearnSettings(max_item_variance=0.3), Page(len(records)), records
    )
    assert (len(kept) < 500, "noisy" in warnings[0]) == (True, True)


def test_filters_that_leave_nothing_are_refused(project):
    with pytest.raises(InputError, match="set all of the feedback aside"):
        project.learn(settings={"max_item_variance": 0})
