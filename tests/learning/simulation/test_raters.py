from statistics import fmean, pstdev

import pytest

from backtalk import InputError
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters, mark_by_substrings
from backtalk.settings import RaterSettings

REFERENCE = "Dein rotes Rad ist schon fertig."
FAIR = ShownTranslation("Your red bike is ready.", "Ihr rotes Rad ist fertig.", REFERENCE, other="Nein.")


def ask(kind, times=1, shown=FAIR, **settings):
    raters = SimulatedRaters(kind, RaterSettings(**settings), "de", seed=0)
    return [record for _ in range(times) for record in raters.ask(shown)]


def test_each_kind_gives_a_simulated_record_with_its_cost():
    rating, score, preference, marking, correction, query = (
        ask(kind)[0] for kind in ("rating", "score", "preference", "marking", "correction", "query")
    )
    assert (rating.rating, rating.origin, rating.clicks) == (1 + score.rating // 20, "simulated", 1)
    assert (preference.preferred, preference.clicks) == ("translation", 1)
    assert ([(span.start, span.end) for span in marking.errors], marking.clicks) == ([(0, 3), (17, 17)], 2)
    assert (correction.correction, correction.keystrokes) == (REFERENCE, 10)
    assert set(query.query.split()) < {"dein", "rotes", "schon", "fertig"}


def test_substring_marking_spares_only_the_longest_common_runs():
    text = "a b x c d y e"
    assert [text[start:end] for start, end in mark_by_substrings(text, "c d a b e")] == ["x", "y e"]
    assert mark_by_substrings("p q", "z") == [(0, 3)]
    assert ask("marking", marking="substring", click_on="right")[0].clicks == 3


def test_noise_skew_and_coarseness_act_on_the_perceived_quality():
    [plain] = ask("score")
    noisy = [record.rating for record in ask("score", 300, noise=0.1)]
    assert (fmean(noisy), pstdev(noisy)) == (pytest.approx(plain.rating, abs=2), pytest.approx(10, abs=1.5))
    assert ask("score", skew=2)[0].rating == pytest.approx(plain.rating**2 / 100, abs=0.2)
    assert ask("rating", levels=2)[0].to_dict()["scale"] == [1, 2]


def test_a_biased_rater_is_steady_and_a_bad_one_is_not():
    by_rater = {}
    for record in ask("score", 20, raters=4, repeats=4, bias=0.1, bad_raters=0.25):
        by_rater.setdefault(record.rater, set()).add(record.rating)
    assert sorted(len(ratings) > 1 for ratings in by_rater.values()) == [False, False, False, True]
    assert len({min(ratings) for ratings in by_rater.values()}) == 4


def test_a_careless_editor_leaves_some_errors_in():
    assert {record.correction for record in ask("correction", 60, noise=0.5)} == {
        f"{your} rotes Rad ist {already}fertig." for your in ("Dein", "Ihr") for already in ("schon ", "")
    }


def test_nobody_is_asked_to_choose_between_equal_texts_and_unknown_kinds_are_refused():
    assert ask("preference", shown=ShownTranslation("s", "gleich", "r", other="gleich")) == []
    with pytest.raises(InputError, match="rating, score"):
        ask("stars")
