import math
import random

import pytest

from backtalk import Record
from backtalk.evidence.verdict.indirect import HeldOutOutputs, TokenScores, indirect_evidence
from backtalk.text.segments import Translation


def test_snips_recovers_another_policys_mean_rating_from_a_sampled_log():
    rng = random.Random(0)
    good = [rng.random() < 0.2 for _ in range(1500)]
    log = {
        n: Record(source=f"s{n}", translation="t", rating=5 if liked else 1, log_prob=math.log(0.2 if liked else 0.8))
        for n, liked in enumerate(good)
    }

    def held_out_outputs(chance):
        readings = {
            (n, "translation"): TokenScores([math.log(chance if liked else 1 - chance)], [False])
            for n, liked in enumerate(good)
        }
        return HeldOutOutputs({}, readings, {})

    estimate = indirect_evidence(log, held_out_outputs(0.7), held_out_outputs(0.2))[-1]
    assert (estimate.name, estimate.against) == ("off-policy rating, by SNIPS", pytest.approx(sum(good) / 1500))
    assert estimate.interval[0] < 0.7 < estimate.interval[1] < estimate.interval[0] + 0.1
    assert estimate.effective_size == pytest.approx(1500 / (0.7**2 / 0.2 + 0.3**2 / 0.8), rel=0.1)


def test_a_version_that_agrees_with_each_kind_scores_1_and_a_contrary_one_0():
    fields = {"translation": "a b", "errors": [], "other": "c", "preferred": "translation", "query": "rad"}
    log = {n: Record(source=f"s{n}", **fields) for n in range(12)}

    def held_out_outputs(sign, text):
        readings = {
            "translation": TokenScores([-2 + sign, -2 - sign], [False, True]),
            "other": TokenScores([-2 - sign], [False]),
        }
        outputs = {record.source: Translation(text) for record in log.values()}
        return HeldOutOutputs(outputs, {(n, name): each for n in log for name, each in readings.items()}, {})

    found = indirect_evidence(log, held_out_outputs(1, "Rad"), held_out_outputs(-1, "Bus"))
    assert [(each.value, each.against, each.sources) for each in found] == [(1, 0, 12)] * 3
    assert indirect_evidence({0: log[0]}, held_out_outputs(1, "Rad"), held_out_outputs(-1, "Bus")) == []
