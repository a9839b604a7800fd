import pytest

from backtalk import Record
from backtalk.feedback.aggregation import tally_choices
from backtalk.feedback.comparisons import with_inferred_choices
from backtalk.learning.auto import MethodPlan
from backtalk.settings import LearnSettings

FIRST, SECOND = "Ihr Rad ist fertig.", "Dein Rad ist bereit."
MARKED = {"errors": [{"start": 0, "end": 3}]}


def feedback(*judged):
    return {n: Record(source="Your bike is ready.", translation=text, **said) for n, (text, said) in enumerate(judged)}


@pytest.mark.parametrize(
    ("first", "second", "wins"),
    [
        ({"rating": "down"}, {"rating": "up"}, True),
        ({"rating": 3}, {"rating": 4}, True),
        (MARKED, {"errors": []}, True),
        (MARKED, {"rating": 5}, True),
        (MARKED, MARKED, False),
        ({"rating": 4}, {"rating": 4}, False),
        ({"rating": 1}, {"rating": 2}, False),
        ({"rating": 1}, {"query": "Rad"}, False),
    ],
)
def test_a_clearly_better_translation_is_preferred(first, second, wins):
    for judged in (((FIRST, first), (SECOND, second)), ((SECOND, second), (FIRST, first))):
        pairs = tally_choices(with_inferred_choices(feedback(*judged)))
        assert [(pair.winner, pair.loser) for pair in pairs] == [(SECOND, FIRST)] * wins


def test_a_persons_own_choice_is_kept():
    given = feedback((FIRST, {"rating": 1, "other": SECOND, "preferred": "translation"}), (SECOND, {"rating": 5}))
    assert with_inferred_choices(given) == given


def test_auto_learns_from_the_comparison():
    plan = MethodPlan("auto", LearnSettings(), "de")
    selected = plan.select_data(feedback((FIRST, {"rating": 1}), (SECOND, {"rating": 5})))
    [pair] = next(data.targets for data in selected if data.kind == "preference")
    assert (pair.winner, pair.loser, pair.records) == (SECOND, FIRST, (0,))
