import shutil

import numpy as np
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from backtalk import InputError, Project
from backtalk.evidence.metrics.tagging import best_threshold, measure_tags
from backtalk.storage.database import campaigns

FORMAL, INFORMAL = toy.pairs("Sie"), toy.pairs("du")
POST_EDITS = [
    {"source": source, "translation": formal, "correction": informal}
    for (source, formal), (_, informal) in zip(FORMAL[:200], INFORMAL, strict=False)
]


def test_marking_nothing_is_accurate_and_worth_nothing():
    truth = [True] + [False] * 9
    measures = measure_tags(truth, [False] * 10)
    assert (measures.mcc, measures.f1_error, measures.error_share) == (0, 0, 0.1)
    measures = measure_tags(truth, [True, True] + [False] * 8)
    assert (measures.precision, measures.recall, measures.f1_error) == (0.5, 1, pytest.approx(2 / 3))
    assert measures.f1_correct == pytest.approx(16 / 17)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=30))
def test_the_threshold_has_the_best_correlation(words):
    truth, scores = (np.array(column) for column in zip(*words, strict=True))
    threshold, mcc = best_threshold(truth, scores)
    assert measure_tags(truth, scores > threshold).mcc == pytest.approx(mcc)
    if truth.any() and not truth.all() and np.ptp(scores):
        assert mcc == pytest.approx(max(np.corrcoef(truth, scores > cut)[0, 1] for cut in np.unique(scores)[:-1]))


def test_a_marker_learns_from_corrections_and_then_gives_simulated_feedback_and_proposes_marks(
    new_project, formal_model, encoder, jsonl
):
    project = new_project(formal_model, *POST_EDITS)
    result = project.marker.train(settings={"encoder": encoder, "epochs": 3})
    assert result.measures.mcc > 0.9
    source, text = FORMAL[-1]
    marked, empty = project.marker.mark([(source, text), (source, "")])
    assert [text[span.start : span.end] for span in marked.errors] == [" ".join(text.split()[:2])]
    assert (marked.origin, marked.extra, empty.errors) == ("simulated", {"labelled_by": "model"}, ())

    unseen = jsonl("unseen.jsonl", toy.corrections("du", 220, 236))
    run = project.simulate(unseen, method="regulated:regulator=marking", marker=1, settings={"oracle": "reference"})
    assert (run.cost, run.runs[0].actions) == (0, {"marking": 16})

    project.campaigns.create("c", unseen, mode="marking", annotators=["anna"], marker=1)
    secret = project.campaigns.links("c")[0].url.partition("#")[2]
    with project._workspace.database.reading() as connection:
        item = campaigns.load_tasks(connection, campaigns.find_annotator(connection, secret))[0].item
    assert (item.proposed[0].start, item.proposer) == (0, "marker 1")


def test_a_corrector_is_the_last_step_of_what_is_translated_served_and_judged(new_project, formal_model, serve):
    project = new_project(formal_model, *POST_EDITS)
    result = project.corrector.train(settings={"epochs": 8})
    assert result.ter_after < 10 < 30 < result.ter_before
    line = f"{FORMAL[-1][0]} {FORMAL[-2][0]}"
    assert project.translate([line, ""], memory=False) == [f"{FORMAL[-1][1]} {FORMAL[-2][1]}", ""]
    assert project.translate([line, ""], correct=True, memory=False) == [f"{INFORMAL[-1][1]} {INFORMAL[-2][1]}", ""]

    shutil.copytree(formal_model, project.path / "versions" / "1")
    alone, settings = project.judge(1).alone["chrF"], project.path / "backtalk.toml"
    settings.write_text(f"corrector = 1\n{settings.read_text()}")
    project = Project.open(project.path)
    corrected = project.judge(1).alone["chrF"]
    assert min(corrected.value, corrected.against.value) > 90 > alone.value
    project.retract(import_number=1)
    [shown] = serve(project).post("/v1/translate", json={"text": line}).json()["translations"]
    assert shown["translation"] == project.translate([line])[0] == f"{INFORMAL[-1][1]} {INFORMAL[-2][1]}"


def test_a_corrector_that_cannot_help_leaves_everything_alone(new_project, formal_model, notes):
    project = new_project(formal_model, *[row | {"correction": row["translation"]} for row in POST_EDITS[:60]])
    result = project.corrector.train(settings={"epochs": 1})
    assert (result.changed, result.ter_after) == (0, 0)
    assert project.corrector.correct(INFORMAL[:2]) == [text for _, text in INFORMAL[:2]]
    assert "changes nothing" in notes


def test_without_the_feedback_or_the_model_the_message_says_what_is_missing(new_project, formal_model):
    project = new_project(formal_model, *toy.corrections("du", 0, 50))
    for editor in (project.marker, project.corrector):
        with pytest.raises(InputError, match=r"corrections of a translation.*there are 0"):
            editor.train()
    with pytest.raises(InputError, match="backtalk corrector train"):
        project.translate(["Hello."], correct=True)
