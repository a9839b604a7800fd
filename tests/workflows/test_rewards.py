import json
import random

import pytest
import toy

from backtalk import BacktalkError, InputError
from backtalk.feedback.aggregation import RatedTranslation
from backtalk.workflows.learn.estimators import load_estimator

FORMAL, INFORMAL = toy.pairs("Sie", 0, 120), toy.pairs("du", 0, 120)
STARS = [
    {"source": source, "translation": text, "rating": rating}
    for pairs, rating in ((FORMAL, 2), (INFORMAL, 5))
    for source, text in pairs
]
CHOICES = [
    {"source": source, "translation": formal, "other": informal, "preferred": "other"}
    for (source, formal), (_, informal) in zip(FORMAL, INFORMAL, strict=True)
]
UNSEEN = [{"source": s, "translation": t} for style in ("du", "Sie") for s, t in toy.pairs(style, 250, 251)]


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (STARS, {"network": "encoder", "inverse_frequency": True}),
        (STARS, {"network": "cnn", "loss": "bradley-terry"}),
        (CHOICES, {"network": "bilstm-cnn", "soft_preferences": False}),
    ],
)
def test_each_network_and_loss_learns_what_people_like(new_project, formal_model, encoder, jsonl, rows, settings):
    project = new_project(formal_model, *rows)
    result = project.train_reward(settings={"encoder": encoder, "epochs": 3} | settings)
    assert result.measures["pearson" if rows is STARS else "preference_accuracy"] > 0.8
    liked, disliked = project.score_rewards(jsonl("bare.jsonl", UNSEEN))
    assert 0 <= disliked < liked <= 1
    assert project.score_rewards(jsonl("alone.jsonl", UNSEEN[:1])) == [pytest.approx(liked, abs=1e-4)]
    assert project.train_reward(settings={"encoder": encoder, "epochs": 3} | settings).measures == result.measures


def test_the_default_passes_the_probes_and_training_on_one_that_fails_warns(
    new_project, formal_model, encoder, notes, jsonl
):
    project = new_project(formal_model, *STARS)
    default = project.train_reward(settings={"encoder": encoder})
    assert [(probe.name, probe.passed) for probe in default.probes] == [
        (name, True) for name in ("copy", "drop", "permute", "delete")
    ]
    assert not default.warnings
    project.retract(import_number=1)
    project.import_files(
        jsonl("noise.jsonl", [row | {"rating": random.Random(str(row)).randint(1, 5)} for row in STARS])
    )
    blind = project.train_reward(settings={"network": "cnn", "epochs": 1})
    assert not all(probe.passed for probe in blind.probes)
    assert "needs care" in blind.report.read_text()
    result = project.learn(method="rl", settings={"epochs": 1, "samples": 2})
    assert "Warning about estimator 2: The estimator does not reliably penalise" in notes
    assert "estimated reward" in [each.name for each in result.indirect]


def test_dc_trains_its_own_estimator_and_another_once_feedback_is_retracted(new_project, formal_model, jsonl):
    project = new_project(formal_model, *STARS[:22], *STARS[120:142])
    with (project.path / "backtalk.toml").open("a") as file:
        file.write('[reward]\nnetwork = "cnn"\nepochs = 1\n')
    project = type(project).open(project.path)

    def estimator_used():
        result = project.learn(method="dc", settings={"epochs": 1, "samples": 1, "update_estimator": True})
        return json.loads((result.report.parent / "manifest.json").read_text())["settings"]["estimator"]

    project.import_files(jsonl("spam.jsonl", [STARS[0] | {"rater": "spam"}]))
    assert [estimator_used(), estimator_used()] == [1, 1]
    project.retract(rater="spam")
    assert estimator_used() == 2


def test_an_estimator_goes_on_learning_and_its_state_can_be_restored(new_project, formal_model):
    project = new_project(formal_model, *STARS[:30], *STARS[120:150])
    project.train_reward(settings={"network": "cnn", "epochs": 1})
    first, second = (load_estimator(project._workspace, 1) for _ in range(2))
    [before] = first.estimate(FORMAL[:1])
    for _ in range(10):
        first.update([RatedTranslation(*FORMAL[0], 1.0, ())])
    second.load_state_dict(first.state_dict())
    assert second.estimate(FORMAL[:1]) == first.estimate(FORMAL[:1]) > [before]


def test_auxiliary_references_are_simulated_from_and_never_judged_on(new_project, formal_model, jsonl, notes):
    rng = random.Random(0)
    project = new_project(formal_model, *(row | {"rating": rng.randint(1, 5)} for row in STARS[:30]))
    dev, aux = (
        jsonl("dev.jsonl", toy.corrections("Sie", 150, 250)),
        jsonl("aux.jsonl", toy.corrections("Sie", 100, 160)),
    )
    result = project.train_reward(aux=aux, dev=dev, settings={"network": "cnn", "epochs": 1})
    assert result.simulated >= 50
    assert "Left out 10 sources that are held out" in notes
    assert project.status().parts["train"] == 80


def test_mistakes_are_named(new_project, formal_model, jsonl):
    project = new_project(formal_model, *(row | {"rating": 3} for row in STARS[:40]))
    with pytest.raises(InputError, match="All ratings are equal"):
        project.train_reward()
    with pytest.raises(InputError, match="no estimator"):
        project.score_rewards(jsonl("bare.jsonl", UNSEEN))
    project.import_files(jsonl("choices.jsonl", CHOICES[:40]))
    folder = project.train_reward(settings={"network": "cnn", "epochs": 1}).report.parent
    with pytest.raises(InputError, match="line 2: has no `translation`"):
        project.score_rewards(jsonl("gap.jsonl", [UNSEEN[0], {"source": "x"}]))
    with pytest.raises(InputError, match="no estimator 7"):
        project.score_rewards(jsonl("bare.jsonl", UNSEEN), estimator=7)
    (folder / "weights.safetensors").write_bytes(b"x")
    with pytest.raises(BacktalkError, match="damaged"):
        project.score_rewards(jsonl("bare.jsonl", UNSEEN))
    assert "estimated reward" not in [each.name for each in project.learn(settings={"epochs": 1}).indirect]
