import pytest
import torch

from backtalk import InputError, Record
from backtalk.learning.auto import MethodPlan
from backtalk.learning.registry import METHODS
from backtalk.learning.training.examples import Example
from backtalk.learning.training.method import MethodData
from backtalk.learning.training.schedule import choose_frozen_layers, choose_schedule, order_batches
from backtalk.learning.training.step import Step
from backtalk.settings import LearnSettings


def method_data(*rows, method="auto", **settings):
    feedback = {number: Record.model_validate({"source": "car"} | row) for number, row in enumerate(rows, 1)}
    found = MethodPlan(method, LearnSettings(**settings), "de").select_data(feedback)
    return [data for data in found if data.method.name != "revise"]


def target_texts(data):
    return [target.winner if data.method.name == "cpo" else target.text for target in data.targets]


def test_auto_uses_every_kind():
    found = method_data(
        {"source": "a", "correction": "x"},
        {"translation": "Auto", "errors": []},
        {"translation": "Auto", "rating": 5},
        {"translation": "Bus", "rating": 1},
        {"translation": "Bus", "other": "Wagen", "preferred": "other"},
        {"translation": "rotes Auto", "query": "AUTO auto"},
    )
    assert {data.kind: target_texts(data) for data in found} == {
        "correction": ["x"],
        "marking": ["Auto"],
        "rating": ["Auto"],
        # The ratings of "Auto" and "Bus" imply a choice.
        "preference": ["Auto", "Wagen"],
        "query": ["rotes Auto"],
    }


def test_a_valid_correction_supersedes_weaker_feedback_and_junk_does_not():
    _, marking = method_data({"translation": "Bus", "errors": [], "correction": "Auto"})
    assert (marking.targets, marking.set_aside) == ([], {1: "has a correction, which says more"})
    _, marking = method_data({"translation": "Bus", "errors": [], "correction": "aaaaaa"})
    assert target_texts(marking) == ["Bus"]


def test_ratings_are_averaged_for_each_translation_on_their_own_scales():
    (data,) = method_data(
        {"translation": "split", "rating": 5},
        {"translation": "split", "rating": 1},
        {"translation": "good", "rating": 80, "scale": [0, 100]},
        {"translation": "poor", "rating": 5, "scale": [0, 100]},
        method="filtered",
    )
    assert (target_texts(data), list(data.set_aside)) == (["good"], [1, 2, 4])


def test_the_best_of_bad_ratings_is_no_reference():
    reviewer = [{"translation": f"Bus {n}", "rating": 1 + n % 2, "rater": "qa"} for n in range(100)]
    visitors = [{"translation": "Auto", "rating": 5}] * 900
    assert target_texts(method_data(*reviewer, *visitors)[0]) == ["Auto"]


def test_stars_on_the_good_lines_count_when_the_bad_ones_were_corrected():
    corrected = {"source": "bus", "translation": "Zug", "rating": 1, "correction": "Bus"}
    assert target_texts(method_data(corrected, {"translation": "Auto", "rating": 5})[1]) == ["Auto"]


def test_a_reference_that_the_method_cannot_use_supersedes_nothing():
    choice = {"translation": "Bus", "other": "Wagen", "preferred": "other"}
    assert target_texts(method_data({"correction": "Auto"}, choice, method="cpo")[1]) == ["Wagen"]


def test_four_stars_are_a_reference_whatever_the_lowest_rating_is():
    rows = [{"translation": str(stars), "rating": stars} for stars in (3, 4, 5)]
    assert target_texts(method_data(*rows)[0]) == ["4", "5"]


def test_ties_and_contradicting_choices_give_no_training_data():
    pair = {"translation": "a", "other": "b"}
    for method in ("filtered", "cpo"):
        for answers in (["tie"], ["other", "translation"]):
            assert (
                target_texts(method_data(*(pair | {"preferred": answer} for answer in answers), method=method)[0]) == []
            )


def test_queries_that_say_nothing_are_set_aside_unless_the_filters_are_off():
    rows = [{"translation": "Auto", "query": "auto", "query_translation": each} for each in ("car", "auto", "bike")]
    assert list(method_data(*rows)[0].set_aside) == [2, 3]
    assert not method_data(*rows, filter_queries=False)[0].set_aside


def test_logged_translations_serve_as_references_whatever_their_stars_unless_approval_is_asked_for():
    rows = [{"translation": "Auto", "rating": 5}, {"translation": "Bus", "rating": 1}]
    assert method_data(*rows, method="mix")[0].targets[0].context.references == ("Auto", "Bus")
    assert method_data(*rows, method="mix", references="approved")[0].targets[0].context.references == ("Auto",)


def test_a_correction_gives_a_preference_and_a_sentence_weight():
    row = {"translation": "ein Bus", "correction": "ein Auto"}
    [pair] = method_data(row, method="dpo")[0].targets
    assert (pair.winner, pair.loser) == ("ein Auto", "ein Bus")
    [target] = method_data(row, method="markings", marks="sentence")[0].targets
    assert (target.text, [(span.start, span.end) for span in target.errors]) == ("ein Bus", [(4, 7)])


def test_ips_counts_each_draw_and_sets_aside_what_was_not_sampled():
    drawn = {"translation": "Auto", "rating": 5, "log_prob": -1}
    [data] = method_data(drawn, drawn, {"translation": "Bus", "rating": 1}, method="ips")
    assert ([target.records for target in data.targets], list(data.set_aside)) == ([(1,), (2,)], [3])


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(InputError, match="auto, mle"):
        method_data(method="mel")


class Fixed:
    """A policy whose log-probabilities are a leaf, so that each token's share of the gradient can be read."""

    device = torch.device("cpu")
    piece_tokens = None

    def __init__(self):
        self.logp = torch.full((1, 6), 0.5).log().requires_grad_()

    def score(self, prompts, outputs, temperature):
        return self.logp, None


@pytest.mark.parametrize(
    ("method", "settings", "push"),
    [
        ("mle", {}, [1, 1, 1, 1, 0, 1]),
        ("markings", {"end_weight": 1}, [1, 0, 0, 1, 0, 1]),
        ("markings", {"correct_weight": 0.5, "error_weight": -0.5, "end_weight": 0}, [0.5, -0.5, -0.5, 0.5, 0, 0]),
        ("markings", {"marks": "sentence"}, [0.6, 0.6, 0.6, 0.6, 0, 0.6]),
        # d/dlog(p) of log(1 - p) is -p / (1 - p): -1 for one token of 0.5, and -1/3 for two.
        ("unlikelihood", {"penalty": 1, "penalise": "first", "end_weight": 1}, [1, -0.5, 0, 1, 0, 1]),
        ("unlikelihood", {"penalty": 3, "penalise": "span", "after_error_weight": 0}, [1, -0.5, -0.5, 0, 0, 0]),
    ],
)
def test_each_token_is_pushed_the_right_way(method, settings, push):
    learnable = [True, True, True, True, False, True]
    example = Example((1,), [1], [1] * 6, learnable, [0, 1, 1, 0, 0, 0], [0, 0.5, 0.5, 0, 0, 0])
    policy = Fixed()
    METHODS[method](LearnSettings(**{"after_error_weight": 1} | settings), "de").loss(
        Step(policy), [example]
    ).backward()
    assert (-5 * policy.logp.grad[0]).tolist() == pytest.approx(push, abs=1e-4)


def test_punctuation_earns_less_credit_than_words():
    policy, example = Fixed(), Example((1,), [1], [1] * 6, [True] * 6, [0] * 6, [0] * 6, signs=[4])
    METHODS["unlikelihood"](LearnSettings(), "de").loss(Step(policy), [example]).backward()
    assert (-6 * policy.logp.grad[0]).tolist() == pytest.approx([1, 1, 1, 1, 0.4, 0.1], abs=1e-4)


def test_stars_do_not_vouch_for_a_translation_whose_errors_are_marked():
    marked = {"translation": "Wagen", "errors": [{"start": 0, "end": 5}], "rating": 5}
    _, stars, _ = method_data(marked, {"translation": "Auto", "rating": 5}, {"translation": "Kar", "rating": 1})
    assert (target_texts(stars), stars.set_aside[1]) == (["Auto"], "has markings, which say more")


def test_random_marks_reinforce_half_of_the_tokens_whatever_was_marked():
    policy, method = Fixed(), METHODS["markings"](LearnSettings(marks="random", end_weight=1), "de")
    step = Step(policy, generator=torch.Generator().manual_seed(0))
    for _ in range(400):
        method.loss(step, [Example((1,), [1], [1] * 6, [True] * 6, [0, 1, 1, 0, 0, 0], [0] * 6)]).backward()
    assert (-6 * policy.logp.grad[0] / 400).tolist() == pytest.approx([0.5] * 6, abs=0.08)


def data_of(count, method="mle", rounds=(0,)):
    items = [Example((n,), [1] * (10 + n % 20), [1] * 15, [], [], []) for n in range(count)]
    return MethodData(METHODS[method](LearnSettings(), "de"), "correction", "", rounds=rounds, items=items)


def seen(batches, data):
    return sorted(item.records[0] for batch in batches if batch.method is data.method for item in batch.items)


def test_more_feedback_gets_fewer_passes_in_larger_batches():
    few, some, many = (choose_schedule(LearnSettings(), [data_of(n)], 1e-4) for n in (50, 1000, 100_000))
    assert few.epochs > some.epochs > many.epochs == 1
    assert few.batch_tokens < some.batch_tokens < many.batch_tokens


@pytest.mark.parametrize(
    ("counts", "settings", "layers", "frozen"),
    [
        ({"mle": 1000}, {}, 6, 3),
        ({"mle": 1000, "filtered": 0}, {}, 12, 6),
        ({"mle": 1000, "filtered": 1}, {}, 6, 0),
        ({"mle": 4000}, {}, 6, 0),
        ({"mle": 1000}, {}, 4, 0),
        ({"mle": 1000}, {"train_embeddings": True}, 6, 0),
        ({"mle": 1000}, {"frozen_layers": 0}, 6, 0),
        ({"cpo": 1000}, {"frozen_layers": 2}, 4, 2),
    ],
)
def test_by_default_only_a_short_run_on_corrections_freezes_layers(counts, settings, layers, frozen):
    all_data = [data_of(count, method) for method, count in counts.items()]
    assert choose_frozen_layers(LearnSettings(**settings), all_data, layers) == frozen


def test_a_run_that_continues_freezes_no_layer():
    data = data_of(250)
    data.items, data.rehearsal = data.items[:100], data.items[100:]
    assert choose_frozen_layers(LearnSettings(), [data], 6) == 0


def test_each_epoch_holds_every_example_once_in_an_order_that_the_seed_decides():
    all_data, settings = [data_of(300), data_of(40)], LearnSettings(epochs=2)
    first, again, other = (
        order_batches(settings, all_data, choose_schedule(settings, all_data, 1e-4), s) for s in (1, 1, 2)
    )
    assert first == again != other
    assert [seen(first[0], data) for data in all_data] == [sorted([*range(count)] * 2) for count in (300, 40)]


@pytest.mark.parametrize(("epochs", "new_first"), [(1, False), (1, True), (3, False), (3, True)])
def test_rehearsed_examples_are_seen_once_and_under_a_time_limit_after_the_new_ones(epochs, new_first):
    data, settings = data_of(250), LearnSettings(epochs=epochs)
    data.items, data.rehearsal = data.items[:100], data.items[100:]
    (batches,) = order_batches(settings, [data], choose_schedule(settings, [data], 1e-4), 0, new_first=new_first)
    assert seen(batches, data) == sorted([*range(100)] * epochs + [*range(100, 250)])
    order = [item.records[0] for batch in batches for item in batch.items]
    assert (sorted(order[:100]) == [*range(100)]) == new_first


@pytest.mark.parametrize(("new_share", "factor", "epochs"), [(1, 1, 3), (0.25, 0.5, 2), (0.001, 0.3, 2)])
def test_the_less_feedback_is_new_the_lower_the_learning_rate(new_share, factor, epochs):
    all_data, settings = [data_of(150)], LearnSettings()
    schedule = choose_schedule(settings, all_data, 1e-4, new_share)
    (batches,) = order_batches(settings, all_data, schedule, 0)
    assert ({batch.rate_factor for batch in batches}, schedule.epochs) == ({factor}, epochs)


def test_data_is_trained_on_in_its_rounds_and_a_method_that_generates_gets_a_single_pass():
    all_data, settings = [data_of(10), data_of(10, "self", rounds=(1,))], LearnSettings()
    rounds = order_batches(settings, all_data, choose_schedule(settings, all_data, 1e-4), 0)
    assert [[len(seen(batches, data)) for data in all_data] for batches in rounds] == [[30, 0], [0, 10]]
