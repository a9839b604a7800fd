import random
from collections import Counter
from typing import get_args

import pytest
import torch
from safetensors.torch import save_file

from backtalk import InputError, Record
from backtalk.feedback.teachers import Question, Reply
from backtalk.learning.online.method import StepContext
from backtalk.learning.online.monitoring import CollapseDetector
from backtalk.learning.regulation.line_values import value_lines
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
from backtalk.text.variables import template

COSTS = {"correction": 20.0, "marking": 4.0, "self": 0.0, "none": 0.0}


@pytest.fixture
def make(load_tiny):
    policy = load_tiny("t5")
    return lambda frozen=None, **settings: new_regulator(OnlineSettings(**settings), policy, frozen, seed=0)


def observation(source, entropy=0.0, position=0):
    return Observation(source, source[::-1], [5, 6, 7], [8, 9], [-0.5, -0.5], entropy, position=position)


def drive(regulator, sources, gain=lambda actions: 0.0, costs=COSTS, restart=None):
    """Return the action for each source, in batches of 10. `restart` makes a new regulator for each batch."""
    rng, taken = random.Random(0), []
    regulator.preview(sources)
    for start in range(0, len(sources), 10):
        observations = [observation(sources[at], position=at) for at in range(start, start + 10)]
        actions = regulator.choose(observations, rng, len(sources))
        if restart:
            before, regulator = regulator, restart()
            regulator.preview(sources)
            regulator.load_knowledge(before.knowledge())
            regulator.load_state_dict(before.state_dict())
        pairs = zip(observations, actions, strict=True)
        regulator.learn([ActionOutcome(each, action, costs[action]) for each, action in pairs], gain(actions))
        taken += actions
    return taken


def words(number):
    """Return a line of 50 characters that shares no word with another number's line."""
    return " ".join(f"{number:04}{end}".translate(str.maketrans("0123456789", "abcdefghij")) * 5 for end in "xy")[:50]


FREQUENT = [words(number) for number in range(1000, 1020)]


def stream(count):
    """Every fifth line is one of 20 that keep coming back, and the others share no word."""
    return [FREQUENT[n // 5 % 20] if n % 5 == 0 else words(n) for n in range(count)]


def bought(sources, actions, action):
    return [source for source, taken in zip(sources, actions, strict=True) if taken == action]


@pytest.mark.parametrize("name", ["thrifty", "random"])
def test_a_budget_is_spent_on_both_halves_of_a_stream_of_equal_lines(make, name):
    actions = drive(make(regulator=name, budget=1600), list(map(words, range(400))))
    halves = [sum(map(COSTS.get, actions[start : start + 200])) for start in (0, 200)]
    assert sum(halves) == pytest.approx(1600, abs=40)
    assert halves == pytest.approx([800, 800], rel=0.25)


def test_thrifty_has_each_frequent_line_corrected_once_when_it_first_comes(make):
    sources = stream(600)
    actions = drive(make(cost_share=0.04), sources)
    assert bought(sources, actions, "correction") == bought(sources[:100], actions[:100], "correction") == FREQUENT
    assert sum(map(COSTS.get, actions)) <= 0.04 * 500 * COSTS["correction"] + 1


@pytest.mark.parametrize(("marking_cost", "kind"), [(1.0, "marking"), (15.0, "correction")])
def test_thrifty_buys_markings_of_rare_lines_if_they_turn_out_cheap(make, marking_cost, kind):
    # Ten lines share each first word, so the model has something to learn from them.
    sources = [f"{words(n % 40)[:25]} {words(n)[26:]}" for n in range(400)]
    earlier, regulator = make(), make(budget=200)
    earlier.learn([ActionOutcome(observation(words(0)), "marking", marking_cost)] * 100, 0.0)
    regulator.load_knowledge(earlier.knowledge())
    actions = Counter(drive(regulator, sources, costs=COSTS | {"marking": marking_cost}))
    del actions["none"]
    assert actions[kind] > 0.9 * actions.total()


def test_thrifty_leaves_enough_for_the_markings_if_it_may_not_skip_a_line(make):
    actions = drive(make(actions="reg2", budget=2000), list(map(words, range(400))))
    assert sum(map(COSTS.get, actions)) == pytest.approx(2000, abs=40)


def test_thrifty_makes_the_same_choices_if_it_is_restarted_while_it_waits_for_answers(make):
    restarted = drive(make(budget=700), stream(200), restart=lambda: make(budget=700))
    assert restarted == drive(make(budget=700), stream(200))


def test_a_thrifty_regulator_of_the_first_release_gives_its_cost_per_character(make, tmp_path):
    knowledge = {"products": 10 * torch.eye(6, dtype=torch.float64), "targets": torch.ones(6, 2, dtype=torch.float64)}
    save_file(knowledge, tmp_path / REGULATOR_FILE)
    regulator = make(tmp_path / REGULATOR_FILE)
    regulator.load_state_dict({"seen": {"a": 1}, "taught": {}, "offers": [(1.0, 2.0)], "credit": 0.0})
    assert (regulator.knowledge()["costs"] / regulator.knowledge()["characters"])[-1].item() == pytest.approx(0.1)


def test_a_line_counts_with_other_numbers_and_a_phrase_counts_less_once_a_better_line_has_it():
    values = value_lines(["Order 1 is late", "Order 22 is late", "is late", "we ship", "we ship today", "Hello"])
    often = values[template("Order 3 is late")]
    assert often.exact > values["is late"].exact == values["Hello"].exact
    assert values["we ship"].phrases > values["is late"].phrases > values["Hello"].phrases


def test_a_corrected_line_is_shown_from_the_memory_with_its_new_number_and_never_paid_for_again(load_tiny):
    policy, settings = load_tiny("t5"), OnlineSettings(regulator="correction")
    method, resumed = (Regulated(policy, LearnSettings(), new_regulator(settings, policy, None, 0), None) for _ in "ab")

    def ask(method, *sources):
        return method.questions(StepContext(Step(policy), 1.0, 0, 4), dict(enumerate(map(policy.split, sources))))

    first, repeat = ask(method, "You see 2 bikes.", "You see 2 bikes.")
    assert (first.action, repeat.action) == ("correction", "none")
    answers = Record(source=first.source, correction="du siehst 2 Räder."), Record(source=first.source)
    method.after_step([[Reply(*each)] for each in zip((first, repeat), answers, strict=True)])
    resumed.load_state_dict(method.state_dict())
    [known] = ask(resumed, "You see 7 bikes.")
    assert (known.action, known.translation) == ("none", "du siehst 7 Räder.")
    assert [each.action for each in ask(resumed, "You see 7 bikes.", "You see a house.")] == ["none", "correction"]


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
