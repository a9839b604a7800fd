"""What must not count as evidence."""

import re

import pytest
import toy

from backtalk import InputError
from backtalk.evidence.verdict.guards import output_guards
from backtalk.storage.database.attempts import CHOICES, Attempt, number_attempts
from backtalk.workflows.judge import judging
from backtalk.workflows.learn import candidate

ONCE = {"epochs": 1}


def test_a_sentence_of_a_trained_line_is_not_judged_on(new_project, formal_model, jsonl):
    pairs = toy.pairs("du", 0, 60)
    lines = [[" ".join(side) for side in zip(*pairs[start : start + 3], strict=True)] for start in range(0, 60, 3)]
    project = new_project(formal_model, *({"source": source, "correction": text} for source, text in lines))
    result = project.learn(dev=jsonl("dev.jsonl", toy.corrections("du", 0, 65)), settings=ONCE)
    assert (result.judged, result.promoted) == (5, False)
    assert any("60 test lines were left out" in note for note in result.notes)


def test_a_sentence_of_a_simulated_line_is_not_judged_on_later(new_project, formal_model, jsonl):
    pairs, project = toy.pairs("du", 0, 60), new_project(formal_model)
    lines = [[" ".join(side) for side in zip(*pairs[start : start + 3], strict=True)] for start in range(0, 60, 3)]
    stream = jsonl("stream.jsonl", [{"source": source, "correction": text} for source, text in lines])
    project.simulate(stream, method="regulated:regulator=correction", settings={"oracle": "reference"})
    assert project.judge(1, dev=jsonl("dev.jsonl", toy.corrections("du", 0, 65))).judged == 5


def test_the_feedback_given_as_a_test_set_is_refused_and_holds_no_source_out(shop):
    with pytest.raises(InputError, match="nothing to train on"):
        shop.learn(dev=shop.path / "feedback.jsonl")
    assert shop.learn(settings=ONCE).lessons[0].learned == 120


def test_choices_that_name_a_version_count_only_if_they_came_after_it(new_project, formal_model, jsonl):
    def named(start):
        said = {"translation": "a", "other": "b", "system": "version 1", "other_system": "version 0"}
        return [{"source": s, "preferred": "translation", **said} for s, _ in toy.pairs("du", start, start + 35)]

    project = new_project(formal_model, *toy.corrections("Sie", 0, 10), *named(10), *named(50), *named(90))
    assert project.learn(method="mle", settings=ONCE).choices is None
    project.import_files(jsonl("later.jsonl", named(200)))
    assert "backtalk judge 1" in project.status().next_step
    assert project.judge(1).choices.won == 35


def test_judging_leaves_new_sources_free_for_a_later_verdict(learned_shop, jsonl):
    shop = learned_shop
    before = shop.status().parts["train"]
    shop.import_files(jsonl("more.jsonl", toy.corrections("du", 150, 170)))
    shop.judge(1)
    assert shop.status().parts["train"] == before


def test_the_guards_see_the_judged_lines_apart_from_the_keep_set(shop, jsonl, monkeypatch):
    sizes = []

    def watched(lines, *rest):
        sizes.append(len(lines))
        return output_guards(lines, *rest)

    monkeypatch.setattr(judging, "output_guards", watched)
    shop.learn(keep=jsonl("keep.jsonl", toy.corrections("Sie", 200, 240)), settings=ONCE)
    assert sizes == [30, 30, 40]


def test_a_control_with_nothing_to_train_on_is_left_out(shop, notes):
    result = shop.learn(controls=True, settings=ONCE)
    assert list(result.controls.against) == ["start", "none"]
    assert "“shuffled” is left out" in notes


@pytest.mark.parametrize("from_base", [False, True])
def test_the_controls_load_the_starting_model_again_only_if_it_is_no_version(
    shop, formal_model, monkeypatch, from_base
):
    loads, load = [], candidate.load_origin
    monkeypatch.setattr(candidate, "load_origin", lambda *given: loads.append(given) or load(*given))
    result = shop.learn(controls=True, base=str(formal_model) if from_base else None, settings=ONCE)
    assert len(loads) == 1 + candidate.CONTROL_SEEDS + from_base
    assert result.controls.against["start"].difference == pytest.approx(result.alone["chrF"].against.difference)


def test_near_copies_of_training_sources_are_scored_apart_and_do_not_decide(new_project, formal_model, jsonl):
    project = new_project(formal_model, *toy.corrections("du", 0, 12))
    copies = [row | {"source": row["source"].replace("the", "thee")} for row in toy.corrections("du", 0, 12)]
    result = project.learn(dev=jsonl("dev.jsonl", copies + toy.corrections("du", 100, 160)), settings=ONCE)
    new, apart = map(int, re.search(r"on (\d+) held-out sources, not counting (\d+) near", result.reasons[0]).groups())
    assert (new + apart, apart >= 12) == (result.judged, True)
    assert f"chrF is {result.without_near_copies['chrF'].value:.1f}" in result.reasons[0]
    assert "Without near copies" in result.report.read_text()


def test_only_other_references_or_first_choices_are_another_attempt(new_project, formal_model, jsonl):
    def attempts():
        with project._workspace.database.reading() as connection:
            return number_attempts(connection, [Attempt(9, 0, CHOICES)])[0] - 1

    def choose(start, stop):
        said = {"translation": "a", "other": "b", "system": "version 1", "other_system": "version 0"}
        rows = [{"source": s, "preferred": "tie", **said} for s, _ in toy.pairs("du", start, stop)]
        project.import_files(jsonl(f"{start}.jsonl", rows))
        return project.judge(1)

    project = new_project(formal_model, *toy.corrections("Sie", 0, 5))
    project.learn(settings=ONCE | {"learning_rate": 1e-6})
    assert attempts() == 0
    for _ in range(2):
        project.judge(1, dev=jsonl("dev.jsonl", toy.corrections("Sie", 10, 50)))
        assert attempts() == 1
    project.judge(1, dev=jsonl("more.jsonl", toy.corrections("Sie", 50, 60)))
    assert attempts() == 2
    choose(100, 140)
    assert "attempt 3" in " ".join(choose(140, 160).reasons)
    assert attempts() == 3
