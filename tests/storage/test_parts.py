from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtalk.storage.database.parts import assign
from backtalk.text.source_keys import source_key


def keys(name, count):
    return {source_key(f"{name} {number}") for number in range(count)}


def place(known=None, dev=(), keep=(), referenced=(), unreferenced=()):
    sources = {*referenced, *unreferenced}
    return assign(known or {}, dev=dev, keep=keep, referenced=referenced, unreferenced=unreferenced, sources=sources)


@pytest.mark.parametrize(
    ("corrections", "expected"),
    [
        (50, {"train": 50}),
        (60, {"train": 30, "judge": 30}),
        (400, {"train": 280, "select": 40, "judge": 80}),
        (100_000, {"train": 99_400, "select": 200, "judge": 400}),
    ],
)
def test_the_share_held_out_follows_the_amount_of_feedback(corrections, expected):
    assert Counter(place(referenced=keys("a", corrections)).values()) == expected


def test_with_enough_dev_references_no_feedback_is_held_out():
    feedback, dev = keys("a", 1000), keys("dev", 400)
    parts = place(dev=dev, referenced=feedback)
    assert {parts[key] for key in feedback} == {"train"}
    assert Counter(parts[key] for key in dev) == {"select": 160, "judge": 240}


def test_a_small_dev_file_all_goes_to_the_verdict():
    assert Counter(place(dev=keys("dev", 40)).values()) == {"judge": 40}


def test_some_sources_without_references_are_held_out_for_the_guards():
    held = [Counter(place(unreferenced=keys("a", count)).values())["judge"] for count in (99, 120, 500, 2000)]
    assert held == [0, 60, 80, 200]


SETS = st.tuples(st.integers(0, 200), st.integers(0, 200)).map(lambda ends: keys("a", max(ends)) - keys("a", min(ends)))


@settings(max_examples=40)
@given(st.lists(st.tuples(SETS, SETS, SETS), max_size=4))
def test_a_part_is_for_good_and_new_test_sources_are_never_trained_on(rounds):
    known = {}
    for dev, keep, feedback in rounds:
        new = place(known, dev, keep, feedback)
        assert new.keys() == (dev | keep | feedback) - known.keys()
        assert all(new.get(key) != "train" for key in dev | keep)
        known |= new
