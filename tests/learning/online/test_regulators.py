import random
from collections import Counter
from typing import get_args

import pytest
import torch

from backtalk import InputError, Record
from backtalk.feedback.teachers import Question, Reply
from backtalk.learning.online.method import StepContext
from backtalk.learning.online.monitoring import CollapseDetector
from backtalk.learning.regulation.method import Regulated
from backtalk.learning.regulation.registry import (
    REGULATOR_FILE,
    REGULATORS,
    new_regulator,
    save_regulator,
    saved_settings,
)
from backtalk.learning.regulation.regulator import ActionOutcome, Observation
from backtalk.learning.training.step import Step
from backtalk.settings import LearnSettings, OnlineSettings

COSTS = {"correction": 20.0, "marking": 4.0, "self": 0.0, "none": 0.0}


@pytest.fixture
def make(load_tiny):
    policy = load_tiny("t5")
    return lambda frozen=None, **settings: new_regulator(OnlineSettings(**settings), policy, frozen, seed=0)


def observation(source, entropy=0.0):
    return Observation(source, source[::-1], [5, 6, 7], [8, 9], [-0.5, -0.5], entropy)


def drive(regulator, sources, gain=lambda actions: 0.0):
    """Return the action for each source, in batches of 10."""
    rng, taken = random.Random(0), []
    for start in range(0, len(sources), 10):
        observations = [observation(source) for source in sources[start : start + 10]]
        actions = regulator.choose(observations, rng, len(sources))
        pairs = zip(observations, actions, strict=True)
        regulator.learn(
            [ActionOutcome(each, action, COSTS[action], surprise=10.0) for each, action in pairs], gain(actions)
        )
        taken += actions
    return taken


def stream(count):
    """Every fifth line is one of 20 that keep coming back, and the others share no word."""
    return [f"common{n // 5 % 20} phrase{n // 5 % 20}" if n % 5 == 0 else f"rare{n} thing{n}" for n in range(count)]


@pytest.mark.parametrize("name", ["thrifty", "random"])
def test_a_budget_is_spent_evenly(make, name):
    actions = drive(make(regulator=name, budget=800), stream(400))
    assert [actions[start : start + 200].count("correction") for start in (0, 200)] == pytest.approx([20, 20], abs=4)


def test_thrifty_spends_its_share_on_what_comes_back_and_has_not_been_corrected(make):
    sources = stream(600)
    actions = drive(make(cost_share=0.04), sources)
    bought = Counter(source for source, action in zip(sources, actions, strict=True) if action == "correction")
    assert bought.total() == pytest.approx(0.04 * 600, abs=4)
    assert sum(source.startswith("common") for source in bought) >= 15
    assert max(bought.values()) <= 2


def test_uncertainty_corrects_the_lines_of_highest_entropy(make):
    regulator = make(regulator="uncertainty", correction_share=0.5, actions="reg3")
    observations = [observation("a", entropy) for entropy in (0.1, 2.0, 0.3, 1.0)]
    assert regulator.choose(observations, random.Random(0), 4) == ["self", "correction", "self", "correction"]


@pytest.mark.parametrize("name", ["lstm", "epsilon-greedy"])
def test_a_regulator_learns_the_best_gain_for_the_cost_and_keeps_it_when_frozen(make, name, tmp_path):
    regulator = make(regulator=name, actions="reg3")
    drive(regulator, stream(600), gain=lambda actions: 1.0)
    save_regulator(regulator, tmp_path)
    assert saved_settings(tmp_path / REGULATOR_FILE) == {"regulator": name, "actions": "reg3", "effort": "actions"}
    frozen = make(tmp_path / REGULATOR_FILE, regulator=name, actions="reg3")
    assert drive(frozen, stream(100), gain=lambda actions: -100.0).count("self") > 60
    torch.testing.assert_close(frozen.knowledge(), regulator.knowledge())
    with pytest.raises(InputError, match="another model"):
        make(tmp_path / REGULATOR_FILE, regulator=name, actions="reg4")


def test_the_joint_gradient_is_the_sum_of_each_kinds_over_their_tokens(load_tiny):
    policy = load_tiny("t5")
    settings = OnlineSettings(regulator="self", marking_method="markings")
    learn = LearnSettings(attention_dropout=0, end_weight=1, sign_weight=1)
    method = Regulated(policy, learn, new_regulator(settings, policy, None, 0), None)
    source, shown, right = "You see the red bike.", "Sie sehen das rote Rad.", "du sehst das rote Rad."
    said = {
        "correction": {"correction": right},
        "marking": {"errors": [{"start": 0, "end": 3}]},
        "self": {},
        "none": {},
    }
    batch = [
        [
            Reply(
                Question(line=0, action=action, source=source, translation=shown),
                Record(source=source, translation=shown, **fields),
            )
        ]
        for action, fields in said.items()
    ]
    tokens = {text: policy.vocabulary.encode_target(text) for text in (shown, right)}
    logp = {
        text: policy.score([policy.prompt(source)], [each.ids + policy.end_ids])[0][0] for text, each in tokens.items()
    }
    total = logp[right].sum() + 2 * logp[shown].sum() - logp[shown][tokens[shown].covering(0, 3)].sum()
    expected = -total / (len(logp[right]) + 2 * len(logp[shown]))
    torch.testing.assert_close(method.loss(StepContext(Step(policy), 1.0, 0, 4), batch), expected)


@pytest.mark.parametrize(
    ("broken", "symptom"),
    [
        (lambda source: "Danke schön, bis bald.", "the same for different sources"),
        (lambda source: source, "a copy"),
        (lambda source: source[-3:], "far too short"),
    ],
)
def test_a_collapse_is_named_but_a_model_that_began_so_has_not_collapsed(broken, symptom):
    sources = [f"Please send the parcel to the house with the number {n}" for n in range(100, 200)]
    fallen, born = CollapseDetector("de"), CollapseDetector("de")
    for at, source in enumerate(sources):
        fluent = f"Bitte schicken Sie das Paket an das Haus mit der Nummer {source[-3:]}"
        assert at > 64 or fallen.collapse() is None
        fallen.watch(source, fluent if at < 32 else broken(source))
        born.watch(source, broken(source))
    assert symptom in fallen.collapse()
    assert born.collapse() is None


def test_the_setting_names_exactly_the_registered_regulators():
    assert get_args(OnlineSettings.model_fields["regulator"].annotation) == tuple(REGULATORS)
