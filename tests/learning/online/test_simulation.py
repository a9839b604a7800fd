import math
import random
from itertools import count

import pytest
import services
import torch
import toy
from safetensors.torch import load_file

from backtalk import BacktalkError, InputError
from backtalk.learning.simulation.bandit_task import BanditTask
from backtalk.server.bandit_task import bandit_task_application
from backtalk.workflows.online.simulation import SimulationOptions
from backtalk.workflows.workspace import Workspace

QUICK = {"oracle": "reference", "learning_rate": 0.001, "batch_lines": 8}


@pytest.fixture
def project(new_project, wavering_model):
    return new_project(wavering_model)


@pytest.fixture
def stream(jsonl):
    return jsonl("stream.jsonl", toy.corrections("du", 0, 160))


@pytest.fixture
def short(jsonl):
    return jsonl("short.jsonl", toy.corrections("du", 0, 24))


@pytest.fixture
def dev(jsonl):
    return jsonl("dev.jsonl", toy.corrections("du", 170))


def test_the_best_run_becomes_a_simulated_version_and_the_store_stays_clean(project, stream, dev):
    methods = ["regulated:regulator=self", "regulated:regulator=correction"]
    result = project.simulate(stream, method=methods, dev=dev, settings=QUICK | {"oracle": "trained"})
    self_trained, corrected = result.runs
    assert (result.version, result.method, result.verdict, result.promoted) == (1, methods[1], "better", True)
    assert (self_trained.cost, self_trained.actions, corrected.actions) == (0, {"self": 160}, {"correction": 160})
    assert result.cost == corrected.cost == corrected.held_out[-1].cost > 0
    assert (
        result.cumulative_reward
        > result.static.cumulative_reward
        == pytest.approx(self_trained.cumulative_reward, rel=0.1)
    )
    assert corrected.late_regret < 0.05 < corrected.early_regret
    assert corrected.scores["BLEU"] > 90 > 70 > result.static.scores["BLEU"]
    assert project.translate(["You see the red bike."]) == ["du sehst das rote Rad."]
    assert [each.simulated for each in project.versions()] == [False, True]
    assert project.status().records == 0
    page = result.report.read_text()
    assert page.count("<svg") == 4
    assert all(method in page for method in methods)


def test_the_default_regulator_learns_the_style_for_a_fraction_and_works_frozen(project, stream, short, dev):
    result = project.simulate(stream, method="regulated", dev=dev, settings=QUICK | {"cost_share": 0.2})
    assert result.verdict == "better"
    assert 5 < result.runs[0].actions["correction"] < 80
    again = project.simulate(short, method="regulated", frozen=result.regulator, settings=QUICK | {"budget": 30})
    torch.testing.assert_close(load_file(again.regulator), load_file(result.regulator))
    with pytest.raises(InputError, match="trained with actions=reg4"):
        project.simulate(short, method="regulated:actions=reg2", frozen=result.regulator)


@pytest.mark.parametrize("reward", [None, lambda source, translation: float(translation.startswith("du "))])
def test_er_learns_a_style_from_scores_alone(project, stream, reward):
    result = project.simulate(stream, reward=reward, settings=QUICK | {"temperature": 1})
    sources = [source for source, _ in toy.pairs("du", 160)]
    before, after = (sum(text.startswith("du ") for text in project.translate(sources, version=n)) for n in (0, 1))
    assert before < 0.3 * len(sources) < 0.7 * len(sources) < after
    assert result.runs[0].late_regret < result.runs[0].early_regret
    assert (result.cost, result.verdict) == (160, "inconclusive")


def test_every_method_runs_with_its_cost_and_a_seed_repeats_a_run(project, short, dev):
    costs = {
        "er:control_variate=score-function,diagnostics=true,kl=0.1": 24,
        "ce:temperature_decay=0.5,rate_decay=0.5": 24,
        "rl:samples=3": 72,
        "pr": None,
        "pr:preference=continuous": None,
        "pr:pairs=perturbed": None,
        "regulated:regulator=lstm,fixed_targets=true": None,
        "regulated:regulator=epsilon-greedy,validation=chrf": None,
        "regulated:regulator=uncertainty": None,
    }
    settings = {"oracle": "reference", "batch_lines": 8, "evaluations": 1, "validation_lines": 4}
    runs = project.simulate(short, method=list(costs), dev=dev, settings=settings).runs
    for run in runs:
        assert (run.lines, run.stopped) == (24, None)
        assert run.cost == (costs[run.method] or run.cost) > 0
    assert runs[0].convergence.variance > 0
    assert runs[4].cost == 2 * runs[3].cost
    warm = settings | {"temperature": 2}
    first, second = (project.simulate(short, seed=seeds, settings=warm).runs for seeds in ([0, 1], [1]))
    assert first[0].moments != first[1].moments == second[0].moments


def test_a_repeated_line_is_shown_each_time_and_corrected_once(project, jsonl):
    lines = toy.corrections("du", 0, 8)
    result = project.simulate(
        jsonl("repeats.jsonl", 4 * lines), method="regulated:regulator=correction", settings=QUICK
    )
    [run] = result.runs
    assert (run.lines, result.static.lines, run.actions) == (32, 32, {"correction": 8, "none": 24})
    assert sorted(run.corrected) == sorted(line["source"] for line in lines)
    assert run.late_regret == 0 < result.static.late_regret


def test_each_pass_shows_every_source_again_in_a_new_order(project, short):
    result = project.simulate(short, settings=QUICK | {"passes": 3})
    assert (result.runs[0].lines, result.static.lines, result.cost) == (72, 72, 72)
    order = BanditTask("abcdefgh", {}, {}, {}, None, {}, "de", passes=2).order(0)
    assert order[:8] != order[8:]
    assert sorted(order[:8]) == sorted(order[8:]) == list("abcdefgh")


@pytest.mark.parametrize(("fault", "cause"), [(lambda: math.nan, "returned nan"), (lambda: 1 / 0, "ZeroDivisionError")])
def test_a_failing_reward_stops_the_run_and_keeps_the_last_good_state(project, short, fault, cause):
    calls, last = count(), random.Random(0).sample(toy.pairs("du", 0, 24), 24)[-1][0]
    with pytest.raises(InputError, match=f"by line 24.*{cause}.*last good state is version 1"):
        project.simulate(short, reward=lambda s, t: fault() if s == last else next(calls) % 2, settings=QUICK)
    assert [each.current for each in project.versions()] == [True, False]
    with pytest.raises(InputError, match="no good state"):
        project.simulate(short, reward=lambda source, translation: fault(), settings=QUICK)


def test_a_collapsing_policy_stops_and_is_not_promoted(project, stream, dev):
    with pytest.raises(BacktalkError, match="collapsed"):
        project.simulate(
            stream, dev=dev, reward=lambda source, text: -len(text), settings=QUICK | {"learning_rate": 0.1}
        )
    assert project.status().current == 0


def test_what_cannot_work_is_refused_before_any_source_is_held_out(project, short, jsonl):
    refusals = {
        "holds no references": {"path": jsonl("stars.jsonl", [{"source": "a", "translation": "b", "rating": 3}])},
        "hold every source": {"dev": short},
        "no online method mle": {"method": "mle"},
        "own settings follow it": {"method": "er:hot"},
        "`heat` is not a known name": {"settings": {"heat": 1}},
        "no saved regulator": {"method": "regulated", "frozen": short},
        "for --method regulated": {"marker": 1},
        "the same `metric`, `oracle` and `passes`": {"method": ["er", "er:passes=2"]},
        "no reward `joy`": {"reward": "joy"},
    }
    for message, options in refusals.items():
        with pytest.raises(InputError, match=message):
            project.simulate(**{"path": short} | options)
    assert sum(project.status().parts.values()) == 0
    with pytest.raises(InputError, match="--dev FILE"):
        project.simulate(short, method="regulated:regulator=lstm", settings=QUICK)


def test_an_outside_learner_gets_one_reward_for_each_source_and_never_a_reference(project, short, dev, notes):
    workspace, references = Workspace(project.path, notes), dict(toy.pairs("du"))
    options = SimulationOptions(path=short, dev=dev, settings={"oracle": "reference", "evaluations": 1})
    with services.running_app(workspace, bandit_task_application(workspace, options)) as client:
        run = client.post("/v1/runs", json={"name": "<b>mine</b>"}).json()
        path, turn, rewards = f"/v1/runs/{run['id']}", run["next"], []
        assert client.get(f"{path}/next").json() == turn
        while turn:
            answer = {"number": turn["number"], "translation": references[turn["source"]] if rewards else "Nein."}
            reply = client.post(f"{path}/translations", json=answer)
            assert "du " not in reply.text
            assert (reply.json()["reward"] is None) == turn["held_out"]
            if not turn["held_out"]:
                assert client.post(f"{path}/translations", json=answer).json() == reply.json()
                assert client.post(f"{path}/translations", json=answer | {"translation": "x"}).status_code == 409
                rewards.append(reply.json()["reward"])
            turn = reply.json()["next"]
        result, page = client.get(path).json(), client.get("/").text
        assert client.get("/v1/runs/other").status_code == 404
    assert rewards[0] < 0.3
    assert rewards[1:] == [1.0] * 23
    assert (result["cost"], result["cumulative_reward"]) == (24, pytest.approx(sum(rewards), abs=0.01))
    assert [round(each["bleu"]) for each in result["held_out"]] == [0, 100]
    assert "&lt;b&gt;mine" in page


def test_a_failing_reward_tells_an_outside_learner_nothing_and_a_removed_key_stops_working(project, short, notes):
    def reward(source, translation, reference):
        return 1 / len(translation)

    workspace, key = Workspace(project.path, notes), project.keys.add("team", rights=["translate"]).key
    project.keys.add("other", rights=["admin"])
    options = SimulationOptions(path=short, reward=reward, settings={"oracle": "reference"})
    with services.running_app(workspace, bandit_task_application(workspace, options)) as client:
        client.headers["Authorization"] = f"Bearer {key}"
        path = f"/v1/runs/{client.post('/v1/runs', json={'name': 'mine'}).json()['id']}"
        failed = client.post(f"{path}/translations", json={"number": 0, "translation": ""})
        assert (failed.status_code, "du " in failed.text, "ZeroDivisionError" in notes) == (503, False, True)
        assert client.post(f"{path}/translations", json={"number": 0, "translation": "Ja"}).json()["reward"] == 0.5
        project.keys.remove("team")
        assert client.get(path).status_code == 401
