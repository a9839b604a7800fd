from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtalk import Record
from backtalk.feedback.aggregation import rate_translations, tally_choices
from backtalk.feedback.queries import query_recall
from backtalk.feedback.shuffling import shuffle_feedback
from backtalk.feedback.word_votes import count_votes


def log(*rows):
    return {number: Record.model_validate({"source": "s"} | row) for number, row in enumerate(rows, 1)}


def rewards(normalisation, *rows):
    feedback = log(*({"rater": rater, "translation": text, "rating": stars} for rater, text, stars in rows))
    return {rated.translation: rated.reward for rated in rate_translations(feedback, normalisation)}


def test_a_strict_raters_best_equals_a_kind_raters_best():
    rows = [("strict", "a", 1), ("strict", "b", 2), ("kind", "c", 3), ("kind", "d", 5)]
    assert rewards("none", *rows) == {"a": 0, "b": 0.25, "c": 0.5, "d": 1}
    assert rewards("mean", *rows) == {"a": 0.25, "b": 0.75, "c": 0, "d": 1}
    assert rewards("z", *rows) == {"a": 0, "b": 1, "c": 0, "d": 1}


def test_visitors_who_rate_once_still_count_by_default():
    rows = [("v1", "a", 1), ("v2", "b", 3), ("v3", "c", 5)]
    assert rewards("shrunk", *rows) == {"a": 0, "b": 0.5, "c": 1}
    assert set(rewards("z", *rows).values()) == {0.5}


@given(
    st.lists(st.tuples(st.sampled_from("xyz"), st.sampled_from("abc"), st.integers(1, 5))),
    st.sampled_from(["shrunk", "z", "mean", "none"]),
)
def test_rewards_are_numbers_from_0_to_1(rows, normalisation):
    assert all(0 <= reward <= 1 for reward in rewards(normalisation, *rows).values())


def test_repeated_choices_become_a_frequency_in_whichever_order_they_were_shown():
    shown = [("a", "b", "other"), ("b", "a", "translation"), ("a", "b", "tie"), ("a", "b", "translation")]
    [pair] = tally_choices(log(*({"translation": t, "other": o, "preferred": p} for t, o, p in shown)))
    assert (pair.winner, pair.loser, pair.share, pair.records) == ("b", "a", 2.5 / 4, (1, 2, 3, 4))


@pytest.mark.parametrize(
    ("query", "translation", "exact", "soft"),
    [
        ("candado bicicleta", "Bicicleta bicicleta BICICLETA", 0.5, 0.5),
        ("fahrräder", "Das Fahrräder-Set", 1, 1),
        ("schlüssel", "mit Schlüsseln", 0, 1),
        ("rad", "der Rat", 0, 0),
        ("自転車", "赤い自転車", 1, 1),
    ],
)
def test_query_recall(query, translation, exact, soft):
    assert (query_recall(query, translation), query_recall(query, translation, soft=True)) == (exact, soft)


def test_every_kind_votes_on_words_and_a_marking_outweighs_stars():
    votes = count_votes(
        log(
            {"translation": "der Bus", "errors": [{"start": 4, "end": 7}], "rating": 5},
            {"translation": "Zug", "rating": 1},
            {"translation": "ein Auto", "other": "ein Rad", "preferred": "translation", "query": "Rotes"},
        ),
        "none",
    )["s"]
    assert {word: vote > 0 for word, vote in votes.words.items()} == {
        "der": True,
        "Bus": False,
        "Zug": False,
        "Auto": True,
        "Rad": False,
    }
    assert votes.wanted == {"rotes"}


def test_a_query_word_from_the_source_is_not_wanted_in_the_translation():
    record = Record(source="A red Bike", translation="Ein Fahrrad", query="rotes bike")
    assert count_votes({1: record}, "none")["A red Bike"].wanted == {"rotes"}


def test_shuffling_keeps_the_amounts_and_breaks_their_link_to_the_translations():
    def row(n):
        good = n % 4 == 0
        return {
            "source": f"s{n}",
            "translation": f"wort{n} zwei",
            "rating": 5 if good else 1,
            "errors": [] if good else [{"start": 0, "end": 4}],
            "query": f"wort{n}" if good else "anderes",
            "other": "x",
            "preferred": "translation",
        }

    def approvals(feedback):
        checks = {
            "rating": lambda r: r.rating == 5,
            "query": lambda r: query_recall(r.query, r.translation) == 1,
            "preference": lambda r: r.preferred == "translation",
            "marking": lambda r: not r.errors,
        }
        return {
            kind: {r.source for r in feedback.values() if kind in r.kinds and check(r)}
            for kind, check in checks.items()
        }

    feedback = log(*map(row, range(200)))
    shuffled = shuffle_feedback(feedback.values(), seed=0)
    before, after = approvals(feedback), approvals(shuffled)
    assert Counter(record.kinds for record in shuffled.values()) == {(kind,): 200 for kind in before}
    assert all(len(before[kind] & after[kind]) < 0.65 * len(before[kind]) for kind in before)
    assert len(after["rating"]) == len(after["query"]) == 50
    assert sum(len(record.errors or ()) for record in shuffled.values()) == 150
