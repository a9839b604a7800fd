from dataclasses import replace

import pytest
import torch

from backtalk import Record
from backtalk.learning.auto import MethodPlan
from backtalk.learning.training.preparation import PreparedData
from backtalk.learning.training.schedule import Schedule, order_batches
from backtalk.learning.training.step import Step
from backtalk.settings import LearnSettings
from backtalk.text.casing import Casing, lower

CAREFUL = ["Then I met Anna. Then we left.", "Did I see Anna in May?", "You may go, if you may."]
CARELESS = ["you see the red car.", "you buy the old tent."]


def test_capitals_come_back_as_careful_writers_use_them():
    casing = Casing(CAREFUL + CARELESS)
    assert casing.restore("“then i may ask anna about X1”") == "“Then I may ask Anna about X1”"
    for unchanged in (
        "Then i left",
        "iPhone for anna",
        "2 for anna",
        "<b>Save</b>",
        "{name} left",
        "%s files",
        "https://x.org is down",
        "你好",
    ):
        assert casing.restore(unchanged) == unchanged
    assert lower("Ask Anna for X1") == "ask anna for X1"


@pytest.mark.parametrize("sources", [CAREFUL, CARELESS, []])
def test_a_style_that_all_sources_share_is_left_alone(sources):
    assert (Casing(sources).share, Casing(sources).restore("you see")) == (0, "you see")


def plan(sources, method="auto", **settings):
    feedback = {
        n: Record(source=text, translation="Sie sehen das Auto.", rating=5 - n % 2) for n, text in enumerate(sources)
    }
    return MethodPlan(method, LearnSettings(**settings), "de").select_data(feedback), feedback


def test_auto_alone_evens_out_case_and_only_where_it_is_mixed():
    def shape(method_data):
        return [(data.method.name, data.rounds, data.lower_case) for data in method_data[0]]

    assert shape(plan(CAREFUL + CARELESS)) == [("filtered", (0,), 0.4), ("revise", (1,), 0.4)]
    for other in (plan(CAREFUL), plan(CAREFUL + CARELESS, "filtered"), plan(CAREFUL + CARELESS, even_case=False)):
        assert shape(other) == [("filtered", (0,), 0)]


def test_the_teacher_reads_capitals_and_the_model_learns_without_them(load_tiny, monkeypatch):
    policy, (method_data, feedback) = load_tiny("t5"), plan(["You see the car.", "you buy the car."])
    method_data = [replace(method_data[1], lower_case=1.0)]
    PreparedData(policy, method_data, feedback, seed=0).prepare(lambda share: None)
    [[batch]] = order_batches(LearnSettings(), method_data, Schedule(1, 1e-3, 512), seed=0)
    read = {}
    for name in ("best", "score"):

        def spy(self, prompts, *rest, name=name, real=getattr(type(policy), name), **options):  # noqa: B008
            read[name] = sorted(map(list, prompts))
            return real(self, prompts, *rest, **options)

        monkeypatch.setattr(type(policy), name, spy)
    assert torch.isfinite(batch.method.loss(Step(policy), batch.items))
    assert read["best"] == sorted(map(policy.prompt, ["You see the car.", "You buy the car."]))
    assert read["score"] == sorted(map(policy.prompt, ["you see the car.", "you buy the car."]))
