import pytest
import torch

from backtalk import InputError, Record
from backtalk.settings import LearnSettings
from backtalk.training.curriculum import choose_methods, plan_lessons
from backtalk.training.examples import Example
from backtalk.training.methods import METHODS
from backtalk.training.schedule import choose_schedule, order_batches


def lessons(*rows, method="auto"):
    feedback = {number: Record.model_validate({"source": "car"} | row) for number, row in enumerate(rows, 1)}
    return plan_lessons(choose_methods(method, LearnSettings()), feedback, "de")


def taught(lesson):
    return [target.text for target in lesson.targets]


def test_auto_uses_every_kind():
    found = lessons(
        {"source": "a", "correction": "x"},
        {"translation": "Auto", "errors": []},
        {"translation": "Auto", "rating": 5},
        {"translation": "Bus", "rating": 1},
        {"translation": "Bus", "other": "Wagen", "preferred": "other"},
        {"translation": "rotes Auto", "query": "AUTO auto"},
    )
    assert {lesson.kind: taught(lesson) for lesson in found} == {
        "correction": ["x"],
        "marking": ["Auto"],
        "rating": ["Auto"],
        "preference": ["Wagen"],
        "query": ["rotes Auto"],
    }


def test_a_sound_correction_supersedes_weaker_feedback_and_junk_does_not():
    _, marking = lessons({"translation": "Bus", "errors": [], "correction": "Auto"})
    assert (marking.targets, marking.set_aside) == ([], {1: "has a correction, which says more"})
    _, marking = lessons({"translation": "Bus", "errors": [], "correction": "aaaaaa"})
    assert taught(marking) == ["Bus"]


def test_ratings_are_averaged_for_each_translation_on_their_own_scales():
    (lesson,) = lessons(
        {"translation": "split", "rating": 5},
        {"translation": "split", "rating": 1},
        {"translation": "good", "rating": 80, "scale": [0, 100]},
        {"translation": "poor", "rating": 5, "scale": [0, 100]},
        method="filtered",
    )
    assert (taught(lesson), list(lesson.set_aside)) == (["good"], [1, 2, 4])


def test_ties_and_contradicting_choices_teach_nothing():
    pair = {"translation": "a", "other": "b"}
    assert taught(lessons(pair | {"preferred": "tie"})[0]) == []
    assert taught(lessons(pair | {"preferred": "other"}, pair | {"preferred": "translation"})[0]) == []


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(InputError, match="auto, mle"):
        choose_methods("mel", LearnSettings())


class Fixed:
    """A policy whose log-probabilities are a leaf, so that each token's share of the gradient can be read."""

    device = torch.device("cpu")

    def __init__(self):
        self.logp = torch.full((1, 6), 0.5).log().requires_grad_()

    def score(self, prompts, outputs):
        return self.logp, torch.ones(1, 6, dtype=torch.bool)


@pytest.mark.parametrize(
    ("method", "settings", "push"),
    [
        ("mle", {}, [1, 1, 1, 1, 0, 1]),
        ("markings", {"end_weight": 1}, [1, 0, 0, 1, 0, 1]),
        ("markings", {"correct_weight": 0.5, "error_weight": -0.5, "end_weight": 0}, [0.5, -0.5, -0.5, 0.5, 0, 0]),
        # d/dlog(p) of log(1 - p) is -p / (1 - p): -1 for one token of 0.5, and -1/3 for two.
        ("unlikelihood", {"penalty": 1, "penalise": "first", "end_weight": 1}, [1, -0.5, 0, 1, 0, 1]),
        ("unlikelihood", {"penalty": 3, "penalise": "span", "after_error_weight": 0}, [1, -0.5, -0.5, 0, 0, 0]),
    ],
)
def test_each_token_is_pushed_the_right_way(method, settings, push):
    learnable = [True, True, True, True, False, True]
    example = Example((1,), [1], [1] * 6, learnable, [0, 1, 1, 0, 0, 0], [0, 0.5, 0.5, 0, 0, 0])
    policy = Fixed()
    METHODS[method](LearnSettings(**{"after_error_weight": 1} | settings)).loss(policy, [example]).backward()
    assert (-5 * policy.logp.grad[0]).tolist() == pytest.approx(push, abs=1e-4)


def examples(count):
    return [Example((n,), [1] * (10 + n % 20), [1] * 15, [], [], []) for n in range(count)]


def test_more_feedback_gets_fewer_passes_in_larger_batches():
    few, some, many = (choose_schedule(LearnSettings(), examples(n), 1e-4) for n in (50, 1000, 100_000))
    assert few.epochs > some.epochs > many.epochs == 1
    assert few.batch_tokens < some.batch_tokens < many.batch_tokens


def test_each_epoch_holds_every_example_once_in_an_order_that_the_seed_decides():
    own = [examples(300), examples(40)]
    schedule = choose_schedule(LearnSettings(epochs=2), own[0], 1e-4)
    first, again, other = (order_batches(own, schedule, seed) for seed in (1, 1, 2))
    assert first == again != other
    for lesson, count in enumerate((300, 40)):
        seen = sorted(example.records[0] for at, batch in first if at == lesson for example in batch)
        assert seen == sorted([*range(count)] * 2)
