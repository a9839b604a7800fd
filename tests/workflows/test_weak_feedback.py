"""The methods that learn from weak feedback, end to end on a tiny model, and the evidence that judges them."""

import csv
import json
import random

import pytest
import toy
from safetensors.torch import load_file

from backtalk import InputError
from backtalk.learning.methods.self_training import SelfTraining
from backtalk.learning.registry import METHODS

QUICK = {"epochs": 1, "samples": 2}


def stars(start, stop, **fields):
    """Users like "du" and dislike "Sie"."""
    styles = (("du", 5), ("Sie", 1))
    return [
        {"source": source, "translation": text, "rating": rating, **fields}
        for style, rating in styles
        for source, text in toy.pairs(style, start, stop)
    ]


def every_kind(count):
    both = zip(toy.pairs("du", 0, count), toy.pairs("Sie", 0, count), strict=True)
    shown = [({"source": source, "translation": formal}, informal) for (source, informal), (_, formal) in both]
    return [
        *stars(0, count, log_prob=-2),
        *(row | {"other": text, "preferred": "other"} for row, text in shown),
        *(row | {"errors": [{"start": 0, "end": 3}]} for row, _ in shown),
        *({"source": row["source"], "translation": text, "query": "du"} for row, text in shown),
        *({**row, "source": row["source"] + " Now.", "correction": text} for row, text in shown),
    ]


def weights(result):
    return load_file(result.report.parent / "model.safetensors")


def informal(source, translation):
    return translation.startswith("du")


@pytest.fixture
def dev(jsonl):
    return jsonl("dev.jsonl", toy.corrections("du", 190, 240))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_trains_on_each_kind_that_it_accepts_with_an_anchor(new_project, formal_model, name):
    project = new_project(formal_model, *every_kind(4))
    reward = informal if name in ("dc", "rl") else None
    result = project.learn(method=name, reward=reward, settings=QUICK | {"kl": 0.1})
    assert result.lessons
    assert all(data.method == name and data.learned for data in result.lessons)
    curve = json.loads((result.report.parent / "manifest.json").read_text())["curve"]
    assert max(curve["logged"]["KL from the start"].values()) >= 0
    assert "KL from the start" in result.report.read_text()


def test_auto_learns_all_kinds_and_revises_in_a_second_round(new_project, formal_model):
    result = new_project(formal_model, *every_kind(4)).learn(settings=QUICK)
    assert [(data.kind, data.learned > 0) for data in result.lessons] == [
        (kind, True) for kind in ("correction", "marking", "rating", "preference", "query", "source")
    ]


def test_self_training_decodes_for_several_steps_at_once_and_each_line_once(new_project, formal_model, monkeypatch):
    decoded, decode = [], SelfTraining.decode
    monkeypatch.setattr(SelfTraining, "decode", lambda *given: decoded.append(len(given[2])) or decode(*given))
    new_project(formal_model, *toy.corrections("du", 0, 20)).learn(method="self", settings=QUICK | {"batch_tokens": 1})
    assert decoded == [16, 4]


@pytest.mark.parametrize("method", ["rl", "auto"])
def test_a_method_that_decodes_resumes_to_the_weights_of_an_undisturbed_run(new_project, formal_model, notes, method):
    settings = QUICK | {"baseline": "running", "batch_tokens": 100, "temperature": 2}
    options = {"method": method, "reward": "chrf" if method == "rl" else None, "settings": settings}
    queries = [{"source": source, "translation": text, "query": "du"} for source, text in toy.pairs("du", 0, 20)]
    rows = toy.corrections("du", 0, 20) if method == "rl" else queries
    whole = weights(new_project(formal_model, *rows, name="whole").learn(**options))
    project = new_project(formal_model, *rows)

    def stop(share):
        if share > 0.6:
            raise KeyboardInterrupt

    notes.on_step = stop
    with pytest.raises(KeyboardInterrupt):
        project.learn(**options | {"settings": options["settings"] | {"checkpoint_seconds": 0}})
    notes.on_step = lambda share: None
    assert all(whole[name].equal(weight) for name, weight in weights(project.learn(resume=True)).items())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward": "chrf"}, "takes no reward"),
        ({"method": "rl", "reward": "blue"}, "There is no reward `blue`"),
        ({"method": "rl", "reward": "recall"}, "kind query"),
        ({"method": "mrt", "settings": {"samples": 1}}, "2 or more"),
        ({"method": "ips"}, "has no `log_prob`"),
        ({"method": "dc"}, "at least 20 sources"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cause(new_project, formal_model, options, message):
    with pytest.raises(InputError, match=message):
        new_project(formal_model, *stars(0, 5)).learn(**options)


def test_controls_credit_real_ratings_with_the_gain(new_project, wavering_model, dev):
    # Most rated translations say "Sie", so that shuffled ratings teach "Sie" with every seed.
    rows = stars(0, 60) + [row for row in stars(60, 99) * 4 if row["rating"] == 1]
    result = new_project(wavering_model, *rows).learn(method="filtered", dev=dev, controls=True)
    assert (result.verdict, result.controls.credited) == ("better", True)
    assert result.controls.against["none"].difference > 10
    assert 0.2 < result.controls.share <= 1
    assert result.controls.against["shuffled"].difference > 2 * result.controls.spread
    assert "What the feedback caused" in result.report.read_text()


def test_random_ratings_get_no_credit_and_without_references_promote_nothing(new_project, formal_model, dev):
    rng = random.Random(0)
    rows = [{"source": s, "translation": text, "rating": rng.randint(1, 5)} for s, text in toy.pairs("Sie", 0, 120)]
    project = new_project(formal_model, *rows)
    blind = project.learn(controls=True, settings={"epochs": 1})
    assert (blind.promoted, blind.controls) == (False, None)
    result = project.learn(dev=dev, controls=True, settings={"epochs": 1})
    assert not result.controls.credited
    assert "no significant gain" in " ".join(result.reasons)


def test_a_guard_vetoes_a_model_trained_on_a_reward_for_short_output(new_project, formal_model, dev):
    project = new_project(formal_model, *toy.corrections("Sie", 0, 60))
    settings = {"temperature": 2, "samples": 6, "learning_rate": 0.01, "epochs": 4}
    result = project.learn(method="rl", reward=lambda source, text: -len(text), dev=dev, settings=settings)
    assert (result.verdict, project.status().current) == ("worse", 0)
    assert all("backtalk audit" in text for text in (result.reasons[-1], result.report.read_text()))
    assert "overall length" in [guard.name for guard in result.guards if guard.objects]


def test_stars_alone_give_indirect_evidence_and_a_blind_sheet_whose_answers_decide(new_project, formal_model, jsonl):
    project = new_project(formal_model, *stars(0, 200))
    result = project.learn(method="filtered")
    assert (result.verdict, result.promoted) == ("inconclusive", False)
    agreement, off_policy = result.indirect
    assert agreement.against < 0 < agreement.difference_interval[0]
    assert off_policy.against < off_policy.interval[0] <= off_policy.value <= 1
    assert 1 <= off_policy.effective_size <= 2 * off_policy.sources

    with result.sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["preferred"] for row in rows} == {""}
    answers = [row | {"preferred": "translation" if row["translation"].startswith("du") else "other"} for row in rows]
    project.import_files(jsonl("visitors.jsonl", [row | {"origin": "anonymous"} for row in answers]))
    assert project.judge(1).choices is None
    project.import_files(jsonl("answers.jsonl", answers[:20]))
    undecided = project.judge(1)
    assert undecided.verdict == "inconclusive"
    assert sources_of(undecided.sheet) == {row["source"] for row in rows[20:]}
    more = [source for source, _ in toy.pairs("du", 220, 240)]
    texts = zip(more, project.translate(more, version=0), project.translate(more, version=1), strict=True)
    project.import_files(
        jsonl("more.jsonl", [{"source": s, "translation": a, "other": b, "preferred": "other"} for s, a, b in texts])
    )
    decided = project.judge(1)
    assert (decided.verdict, decided.promoted, decided.choices.won, decided.choices.lost) == ("better", True, 40, 0)


def sources_of(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return {row["source"] for row in csv.DictReader(file)}


def test_120_rated_sources_give_a_sheet_that_can_decide(new_project, formal_model, notes):
    result = new_project(formal_model, *stars(0, 120)).learn(method="filtered")
    assert len(sources_of(result.sheet)) >= 30
    assert "backtalk trial start N" in notes
    for text in (" ".join(result.reasons), result.report.read_text()):
        assert text.index("backtalk trial start 1") < text.index(result.sheet.name) < text.index("judge 1 --dev")


def test_too_few_sources_give_no_sheet_until_newer_feedback_fills_it(new_project, formal_model, jsonl):
    project = new_project(formal_model, *stars(0, 80))
    result = project.learn(method="filtered")
    assert result.sheet is None
    assert "--mode ab --version 1 --against 0" in " ".join(result.reasons)
    project.import_files(jsonl("newer.jsonl", stars(80, 130)))
    listed = sources_of(project.judge(1).sheet)
    assert len(listed) >= 30
    assert listed <= {source for source, _ in toy.pairs("du", 80, 130)}


def test_a_simulated_log_has_the_probability_of_each_sample_and_imports(new_project, formal_model, dev, jsonl):
    project = new_project(formal_model)
    greedy = project.simulate_feedback(dev, kind="marking")
    sampled = project.simulate_feedback(dev, kind="preference", sample=True, settings={"temperature": 2})
    assert {record.log_prob for record in greedy} == {None}
    assert all(record.errors[0].start == 0 for record in greedy)
    assert all(record.log_prob < 0 and record.other != record.translation for record in sampled)
    assert project.import_files(jsonl("log.jsonl", [each.to_dict() for each in greedy + sampled])).imported > 80
