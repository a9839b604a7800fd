"""Each method's gradient, against the quantity that it is meant to follow, with every output enumerated."""

from itertools import product

import pytest
import torch
from tabular import OUTPUTS, TEXTS, Tabular, line, sentences
from torch.nn.functional import logsigmoid

from backtalk import Record
from backtalk.feedback.aggregation import RatedTranslation
from backtalk.learning.methods.counterfactual import RatedItem
from backtalk.learning.methods.pairs import PreferenceItem
from backtalk.learning.registry import METHODS
from backtalk.learning.training.step import Step
from backtalk.settings import LearnSettings

# The first output is empty.
REWARDS = torch.tensor([0.0, 0.9, 0.7, 0.8, 1.0, 0.6, 0.75], dtype=torch.float64)
LENGTHS = torch.tensor([len(ids) for ids in OUTPUTS])
EARLIER = 0.6
ALL = range(len(OUTPUTS))


def reward(goals, texts):
    return [REWARDS[TEXTS.index(text)].item() for text in texts]


def method(name, reward=reward, **settings):
    """Its running baseline has seen one reward."""
    made = METHODS[name](LearnSettings(**{"reward": "tests:reward"} | settings), "de", reward)
    made.load_state_dict({"baseline": {"name": settings.get("baseline", "running"), "total": EARLIER, "count": 1}})
    return made


def logged(index):
    return RatedItem(RatedTranslation("x", TEXTS[index], REWARDS[index].item(), (index,)), sentences(index), line())


def close(actual, expected):
    assert expected.abs().max() > 1e-4
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-6)


def moments(policy, chances, count, loss):
    """Return the exact mean and variance of the gradient, over all ways to draw `count` outputs."""
    mean, square = 0, 0
    for policy.drawn in product(ALL, repeat=count):
        gradient, chance = policy.gradient(loss()), chances[list(policy.drawn)].prod().detach()
        mean, square = mean + chance * gradient, square + chance * gradient**2
    return mean, (square - mean**2).sum()


def rl_moments(policy, baseline):
    def loss():
        return method("rl", samples=2, temperature=0.5, baseline=baseline).loss(Step(policy), [line()])

    return moments(policy, policy.log_probs(0.5).exp(), 2, loss)


def test_the_outputs_are_all_that_there_are():
    assert Tabular().log_probs(0.5).exp().sum().item() == pytest.approx(1)


@pytest.mark.parametrize("baseline", ["none", "running", "leave-one-out"])
def test_rl_is_unbiased_for_expected_reward_at_its_temperature(baseline):
    policy = Tabular()
    close(rl_moments(policy, baseline)[0], policy.gradient(-policy.log_probs(0.5).exp() @ REWARDS))


@pytest.mark.parametrize("baseline", ["running", "leave-one-out"])
def test_a_baseline_lowers_the_variance(baseline):
    assert rl_moments(Tabular(), baseline)[1] < 0.7 * rl_moments(Tabular(), "none")[1]


def test_the_group_baseline_follows_the_ranks_of_rewards():
    policy = Tabular()
    chance, wins = policy.log_probs(0.5).exp(), (REWARDS[:, None] - REWARDS).sign()
    close(rl_moments(policy, "group")[0], policy.gradient(-chance @ wins @ chance.detach() / 2**0.5))


def test_ips_is_unbiased_for_expected_reward_from_another_policys_log_and_its_baseline_lowers_the_variance():
    policy, logger = Tabular(), Tabular(phase=1.0).log_probs().detach()
    log = {n: Record(source="x", translation=TEXTS[n], rating=1, log_prob=logger[n].item()) for n in ALL}

    def loss(baseline, clip=1e6):
        ips = method("ips", baseline=baseline, clip=clip, self_normalise=False)
        ips.select("rating", log)
        return ips.loss(Step(policy), [logged(policy.drawn[0])])

    plain, centred = (moments(policy, logger.exp(), 1, lambda name=name: loss(name)) for name in ("none", "running"))
    for mean, _ in (plain, centred):
        close(mean, policy.gradient(-policy.log_probs().exp() @ REWARDS))
    assert centred[1] < plain[1]
    capped = torch.minimum(policy.log_probs().exp(), logger.exp())
    close(moments(policy, logger.exp(), 1, lambda: loss("none", clip=1))[0], policy.gradient(-capped @ REWARDS))


def test_dpm_on_a_log_of_every_output_follows_expected_reward_whatever_the_baseline():
    for baseline in ("none", "running"):
        policy, dpm = Tabular(), method("dpm", baseline=baseline, length_normalise=False)
        loss = dpm.loss(Step(policy), [logged(index) for index in ALL])
        close(policy.gradient(loss), policy.gradient(-policy.log_probs().exp() @ REWARDS))


@pytest.mark.parametrize("self_normalise", [True, False])
def test_dpm_weights_each_logged_output_by_the_probability_of_its_mean_token(self_normalise):
    policy, log = Tabular(), [1, 4, 5]
    loss = method("dpm", self_normalise=self_normalise).loss(Step(policy), [logged(index) for index in log])
    chance = (policy.log_probs() / LENGTHS).exp()[log]
    total = chance.sum().detach() if self_normalise else 3
    close(policy.gradient(loss), policy.gradient(-chance @ (REWARDS[log] - EARLIER) / total))


def test_dc_follows_estimated_reward_corrected_by_the_logged_error():
    policy, estimates = Tabular(), REWARDS / 2
    settings = {"samples": 1, "temperature": 1, "length_normalise": False, "self_normalise": False}

    def loss():
        dc = method("dc", lambda goals, texts: [each / 2 for each in reward(goals, texts)], **settings)
        return dc.loss(Step(policy), [logged(4)])

    chance = policy.log_probs().exp()
    exact = chance @ estimates + chance[4] * (REWARDS[4] - estimates[4])
    close(moments(policy, chance, 1, loss)[0], policy.gradient(-exact))


def test_dc_with_the_logged_baseline_compares_a_rating_with_the_earlier_ratings_also_after_a_restart():
    policy, estimates = Tabular(), REWARDS / 2
    settings = {"samples": 2, "temperature": 1, "length_normalise": False, "self_normalise": False}

    def dc():
        return method("dc", lambda *asked: [each / 2 for each in reward(*asked)], baseline="logged", **settings)

    def loss():
        resumed = dc()
        resumed.load_state_dict(earlier.state_dict())
        return resumed.loss(Step(policy), [logged(4)])

    earlier, policy.drawn = dc(), [1, 2]
    for index in (1, 5):
        earlier.loss(Step(policy), [logged(index)])
    chance = policy.log_probs().exp()
    exact = chance @ estimates + chance[4] * (REWARDS[4] - REWARDS[[1, 5]].mean())
    close(moments(policy, chance, 2, loss)[0], policy.gradient(-exact))


def test_mrt_over_every_output_follows_expected_reward_and_counts_a_repeated_sample_once():
    policy = Tabular()
    policy.drawn = [*ALL, 3, 3]
    loss = method("mrt", samples=9, sharpness=1).loss(Step(policy), [line()])
    close(policy.gradient(loss), policy.gradient(-policy.log_probs().exp() @ REWARDS))


def test_mix_adds_likelihood_to_the_sharpened_risk():
    policy = Tabular()
    policy.drawn = [1, 4, 5]
    loss = method("mix", samples=3, sharpness=0.3, mle_weight=0.2).loss(Step(policy), [line(sentences(6))])
    logp = policy.log_probs()
    exact = (0.3 * logp[policy.drawn]).softmax(dim=0) @ REWARDS[policy.drawn] + 0.2 * logp[6]
    close(policy.gradient(loss), policy.gradient(-exact))


@pytest.mark.parametrize(("name", "mle_weight"), [("token-mrt", 0.0), ("token-mix", 0.2)])
def test_token_mrt_credits_the_first_token_that_matches_the_query(name, mle_weight):
    policy = Tabular()
    policy.drawn = list(ALL)
    tokens = method(name, samples=7, sharpness=1, mle_weight=0.2)
    tokens.select("query", {})
    loss = tokens.loss(Step(policy), [line(sentences(6) if mle_weight else (), queries=("B",))])
    exact = mle_weight * policy.log_probs()[6]
    for index, ids in enumerate(OUTPUTS):
        for at, logp in enumerate(policy.token_log_probs(index)):
            matches = ids[at] == 2 and 2 not in ids[:at]
            exact = exact + policy.log_probs()[index].exp().detach() * (matches - EARLIER) * logp
    close(policy.gradient(loss), policy.gradient(-exact))


def test_dpo_and_cpo_follow_their_formulas_for_a_split_vote():
    policy, start = Tabular(), Tabular(phase=1.0)
    pair, settings = PreferenceItem((1,), sentences(4), sentences(2), share=0.75), LearnSettings(beta=0.4)

    def chosen(logp):
        return 0.75 * logsigmoid(0.4 * (logp[4] - logp[2])) + 0.25 * logsigmoid(0.4 * (logp[2] - logp[4]))

    dpo, cpo = (METHODS[name](settings, "de").loss(Step(policy, start), [pair]) for name in ("dpo", "cpo"))
    close(policy.gradient(dpo), policy.gradient(-chosen(policy.log_probs() - start.log_probs().detach())))
    close(policy.gradient(cpo), policy.gradient(-chosen(policy.log_probs()) - policy.log_probs()[4] / 3))


def test_self_training_follows_the_starting_models_output_and_not_its_own():
    policy, start = Tabular(), Tabular()
    policy.drawn, start.drawn = [1], [5]
    loss = METHODS["self"](LearnSettings(), "de").loss(Step(policy, start), [line()])
    close(policy.gradient(loss), policy.gradient(-policy.log_probs()[5] / 3))


def test_the_anchor_is_the_exact_divergence_at_each_position_scored():
    policy, start = Tabular(), Tabular(phase=1.0)
    step = Step(policy, start, kl=0.5)
    step.lines([sentences(5)])
    current, other = policy.table.log_softmax(dim=1), start.table.detach().log_softmax(dim=1)
    close(
        policy.gradient(step.kl_penalty()), policy.gradient(0.5 * (current.exp() * (current - other))[[0, 2]].sum() / 3)
    )


def test_an_empty_sample_gets_the_lowest_reward_and_a_finite_loss():
    policy = Tabular()
    policy.drawn = [0, 1, 2]
    rl = method("rl", lambda goals, texts: [{"": 9.0, "a": -2.0, "b": 1.0}[text] for text in texts], samples=3)
    assert rl.sample(Step(policy), [line()])[2].tolist() == [[-2, -2, 1]]
    policy.drawn = [0, 0, 0]
    assert policy.gradient(rl.loss(Step(policy), [line()])).isfinite().all()
