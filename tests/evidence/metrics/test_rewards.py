import pytest
import sacrebleu

from backtalk import InputError
from backtalk.evidence.metrics.correlation import area_under_curve, spearman
from backtalk.evidence.metrics.rewards import METRIC_REWARDS, FunctionReward, MetricReward
from backtalk.feedback.teachers import RewardContext

REFERENCE = "das rote Rad ist schon fertig"


@pytest.mark.parametrize("name", METRIC_REWARDS)
def test_metric_rewards_run_from_0_to_1_and_higher_is_better(name):
    texts = [REFERENCE, "das blaue Rad ist fertig", "y " * 30, ""]
    perfect, fair, *wrong = MetricReward.named(name, "de")([RewardContext("s", (REFERENCE,))] * 4, texts)
    assert (perfect, wrong) == (pytest.approx(1), [0, 0])
    assert 0 < fair < 1


@pytest.mark.parametrize("text", ["das rote", "fertig ist das Rad", "das rote Rad ist nun doch schon fertig"])
def test_sentence_bleu_is_smoothed_by_adding_one(text):
    expected = sacrebleu.sentence_bleu(text, [REFERENCE], smooth_method="add-k", smooth_value=1).score / 100
    assert MetricReward.named("bleu", "de")([RewardContext("s", (REFERENCE,))], [text]) == [pytest.approx(expected)]


def test_a_users_function_gets_a_reference_only_if_it_asks_for_one():
    context = RewardContext("abc", ("x", "xxxxx"))
    assert FunctionReward("f", lambda source, text: len(source + text))([context], ["d"]) == [4]
    assert FunctionReward("f", lambda source, text, reference: len(reference))([context], ["d"]) == [5]
    with pytest.raises(InputError, match="must take"):
        FunctionReward("f", lambda text: 1)
    with pytest.raises(InputError, match="finite number"):
        FunctionReward("f", lambda source, text: float("nan"))([context], ["d"])


def test_agreement_counts_ties_as_halves_and_is_none_without_variation():
    assert area_under_curve([1, 2, 2, 3], [0, 0, 1, 1]) == 3.5 / 4
    assert spearman([1, 2, 30], [3, 2, 1]) == pytest.approx(-1)
    assert spearman([1, 2, 3], [5, 5, 5]) is area_under_curve([1, 2], [1, 1]) is None
