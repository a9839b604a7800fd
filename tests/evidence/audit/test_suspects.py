import random

import pytest
from panels import Crowd

from backtalk import Record
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.raters import RaterProfiles
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters
from backtalk.settings import RaterSettings

THREE = ("random", "constant", "contrary")


def faults(records, kind="rating"):
    log = FeedbackLog(enumerate(records))
    return {log.raters[rater]: fault for rater, fault in RaterProfiles(log, kind).faults.items()}


@pytest.mark.parametrize("kind", ["rating", "preference"])
@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_bad_raters_are_flagged_each_with_its_fault(kind, seed):
    expected = {"rater-9": "random", "rater-10": "constant", "rater-11": "contrary"}
    assert faults(Crowd(faults=THREE, kind=kind).records(seed), kind) == expected
    assert faults(Crowd(kind=kind).records(seed), kind) == {}


def test_sparse_data_flags_most_bad_raters_and_no_honest_one():
    crowd = Crowd(200, 1500, 3, THREE * 10)
    found, truth = faults(crowd.records(0)), crowd.names()
    assert len(found) >= 24
    assert all(truth[name] != "honest" for name in found)


@pytest.mark.parametrize("kind", ["rating", "preference", "marking", "correction"])
def test_the_simulators_bad_raters_are_found(kind):
    rng, words = random.Random(0), [f"w{number}x{number}" for number in range(40)]
    raters = SimulatedRaters(
        kind, RaterSettings(raters=12, repeats=4, bad_raters=0.25, noise=0.05, bias=0.1), "de", seed=0
    )

    def spoilt(reference):
        share = rng.random()
        return " ".join(rng.choice(words) if rng.random() < share else word for word in reference.split())

    references = [" ".join(rng.sample(words, 12)) for _ in range(300)]
    records = [r for text in references for r in raters.ask(ShownTranslation(text, spoilt(text), text, spoilt(text)))]
    # A bad corrector still makes half of the right edits, which is lenient and not random.
    bad = set() if kind == "correction" else {"simulated-10", "simulated-11", "simulated-12"}
    assert set(faults(records, kind)) == bad


def test_a_popular_item_and_double_clicks_hide_nobody():
    records, rng = list(Crowd(faults=("random",)).records(0)), random.Random(0)
    popular = [Record(source="hit", translation="Hit", rating=rng.choice([3, 4, 4, 5])) for _ in range(2000)]
    assert faults(records + popular) == faults(records + records[::2]) == {"rater-11": "random"}


def test_one_answer_throughout_is_no_fault_where_the_others_give_it_too():
    records = list(Crowd().records(0))
    worst = [record for record in records if record.rating == 1 and record.rater != "rater-0"][:10]
    assert faults(records + [record.model_copy(update={"rater": "critic"}) for record in worst + worst]) == {}
    choices = list(Crowd(kind="preference").records(0))
    turned = [
        r.model_copy(update={"translation": r.other, "other": r.translation, "preferred": "translation"})
        if (r.rater, r.preferred) == ("rater-3", "other")
        else r
        for r in choices
    ]
    assert faults(turned, "preference") == {}


def test_nobody_is_blamed_when_it_cannot_be_told_who_is_wrong():
    assert faults(Crowd(2, 300, 2, ("random",)).records(0)) == {}
    assert faults(Crowd(2, 300, 2, ("contrary",)).records(0)) == {}
    assert faults(Crowd(6, 300, 3, ("random",) * 6).records(0)) == {}
    apart = [
        r.model_copy(update={"source": f"{r.source}!", "rater": f"{r.rater}!"})
        for r in Crowd(2, 200, 2, ("random",)).records(1)
    ]
    assert faults([*Crowd().records(0), *apart]) == {}


def test_a_rater_who_shares_no_item_is_flagged_for_not_repeating_their_own_judgements():
    rng = random.Random(0)
    records = [
        Record(
            source=f"{rater} {item}",
            translation="t",
            rater=rater,
            rating=rng.randint(1, 5) if rater == "e" else quality,
        )
        for rater in "abcde"
        for item, quality in enumerate(rng.choices(range(1, 6), k=40))
        for _ in range(2)
    ]
    assert faults(records) == {"e": "random"}
