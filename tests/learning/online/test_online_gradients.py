"""Each online method's gradient, against the quantity that it is meant to follow, with every output enumerated."""

from copy import deepcopy
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tabular import OUTPUTS, TEXTS, Tabular, line

from backtalk import Record
from backtalk.evidence.metrics.convergence import estimate_convergence
from backtalk.feedback.teachers import Question, Reply
from backtalk.learning.methods.baselines import FittedBaseline
from backtalk.learning.objectives.bandit import regulator_loss
from backtalk.learning.online.bandits import CrossEntropy, ExpectedReward, SeveralSamples
from backtalk.learning.online.method import StepContext, rewards_of
from backtalk.learning.online.monitoring import Diagnostics
from backtalk.learning.online.pairwise import PairwiseRanking
from backtalk.learning.training.step import Step
from backtalk.settings import LearnSettings, OnlineSettings

# The first output is empty.
REWARDS = torch.tensor([0.0, 0.9, 0.7, 0.8, 1.0, 0.6, 0.75], dtype=torch.float64)
ALL = range(len(OUTPUTS))
WARMTH = 0.5


def turn(policy, updates=0):
    return StepContext(Step(policy), WARMTH, updates, lines=1)


def answered(question):
    if question.action == "none":
        return Reply(question, Record(source="x"))
    reward = REWARDS[TEXTS.index(question.translation)].item()
    return Reply(question, Record(source="x", translation=question.translation, rating=reward, scale=(0, 1)))


def gradient(method, replies, updates=0):
    table = method.policy.table
    table.grad = None
    loss = method.loss(turn(method.policy, updates), [replies])
    method.backward(loss, SimpleNamespace(weights={"table": table}, backward=torch.Tensor.backward))
    return table.grad


def moments(kind, policy, state=None, drawn_by=None, **settings):
    """Return the exact mean and variance of the gradient. `drawn_by` is an earlier model that drew the samples."""
    logp, mean, square = (drawn_by or policy).log_probs(WARMTH).detach(), 0, 0
    for policy.drawn in product(ALL, repeat=settings.get("samples", 1)):
        method = kind(policy, OnlineSettings(**settings), LearnSettings())
        method.load_state_dict(method.state_dict() | deepcopy(state or {}))
        asked = zip(method.questions(turn(policy), {0: line().split}), policy.drawn, strict=True)
        replies = [answered(question.model_copy(update={"log_prob": logp[at].item()})) for question, at in asked]
        estimate, chance = gradient(method, replies, updates=int(bool(drawn_by))), logp[list(policy.drawn)].sum().exp()
        mean, square = mean + chance * estimate, square + chance * estimate**2
    return mean, (square - mean**2).sum()


def exact(policy):
    return policy.gradient(-policy.log_probs(WARMTH).exp() @ REWARDS)


def close(actual, expected):
    assert expected.abs().max() > 1e-4
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("variate", "state"),
    [
        ("average", {"baseline": {"name": "leave-one-out", "total": 1.2, "count": 2}}),
        ("score-function", {"variate": {"products": {0: 1.2}, "squares": {0: 2.0}}}),
    ],
)
def test_each_control_variate_leaves_er_unbiased_and_lowers_its_variance(variate, state):
    policy = Tabular()
    plain, spread = moments(ExpectedReward, policy, control_variate="none")
    mean, variance = moments(ExpectedReward, policy, state, control_variate=variate)
    close(plain, exact(policy))
    close(mean, exact(policy))
    assert variance < 0.7 * spread


def test_the_score_function_variate_learns_a_constant_reward_and_then_cancels_it():
    policy = Tabular()
    method = ExpectedReward(policy, OnlineSettings(control_variate="score-function"), LearnSettings())
    sizes = []
    for policy.drawn in ([2], [4]):
        [question] = method.questions(turn(policy), {0: line().split})
        reply = Reply(question, Record(source="x", translation="a", rating=4))
        sizes.append(gradient(method, [reply]).abs().max().item())
    assert sizes[0] > 0.1
    assert sizes[1] < 1e-9


def test_rl_is_unbiased():
    policy = Tabular()
    close(moments(SeveralSamples, policy, samples=2)[0], exact(policy))


def test_a_late_reward_is_weighted_back_to_the_present_model():
    policy = Tabular()
    close(moments(ExpectedReward, policy, drawn_by=Tabular(0.1), control_variate="none")[0], exact(policy))


def test_ce_follows_the_cross_entropy_from_the_rewards_and_clipped_throughout_is_er():
    policy = Tabular()
    least = policy.log_probs(WARMTH).exp().min().item() / 2
    close(
        moments(CrossEntropy, policy, min_probability=least)[0] / least,
        policy.gradient(-policy.log_probs(WARMTH) @ REWARDS),
    )
    close(moments(CrossEntropy, policy, min_probability=1)[0], exact(policy))


def chosen(question, margin):
    """The page shows the pair the other way round."""
    preferred = "other" if margin > 0 else "translation" if margin else "tie"
    shown = {"translation": question.other, "other": question.translation}
    return Reply(question, Record(source="x", preferred=preferred, **shown))


def mean_pr_gradient(policy, preference, rewards):
    method, mean = PairwiseRanking(policy, OnlineSettings(preference=preference), LearnSettings()), 0
    for policy.drawn in product(ALL, repeat=2):
        margin = rewards[policy.drawn[0]] - rewards[policy.drawn[1]]
        asked = method.questions(turn(policy), {0: line().split})
        replies = [chosen(each, margin) if each.action == "preference" else answered(each) for each in asked]
        if (loss := method.loss(turn(policy), [replies])) is not None:
            mean += policy.log_probs(WARMTH)[list(policy.drawn)].sum().exp().detach() * policy.gradient(loss)
    return mean


def test_continuous_pr_is_unbiased_for_expected_reward():
    policy = Tabular()
    close(mean_pr_gradient(policy, "continuous", REWARDS), exact(policy))


def test_binary_pr_follows_the_chance_to_beat_another_sample_and_learns_nothing_from_a_tie():
    policy, rewards = Tabular(), (2 * REWARDS).round()
    chance, wins = policy.log_probs(WARMTH).exp(), (rewards[:, None] - rewards).sign()
    close(mean_pr_gradient(policy, "binary", rewards), policy.gradient(-chance @ wins @ chance.detach()))


@pytest.mark.parametrize(("pairs", "sign"), [("perturbed", 1), ("sampled", -1)])
def test_the_opposite_taste_reverses_the_gradient_of_pr_but_not_that_of_the_printed_objective(pairs, sign):
    """The rater judges the first word, and the unlikely token comes after it."""
    policy = Tabular()
    method = PairwiseRanking(policy, OnlineSettings(pairs=pairs), LearnSettings())
    chance, means = (policy.table[0] / WARMTH).softmax(dim=0).detach(), []
    for taste in (1, -1):
        mean = 0
        for first, second in product((1, 2), repeat=2):
            memo = {"prompts": [[1]], "first": [[first, 0]], "second": [[second, 0]]}
            memo |= {"greedy": [[1, 0]], "flip": (0, 1)} if pairs == "perturbed" else {}
            question = Question(line=0, action="preference", source="x", translation="one", other="two", memo=memo)
            if (loss := method.loss(turn(policy), [[chosen(question, taste * (first - second))]])) is not None:
                mean += chance[first] * chance[second] * policy.gradient(loss)[0]
        means.append(mean)
    close(means[0], sign * means[1])


@pytest.mark.parametrize("preference", ["binary", "continuous"])
def test_perturbed_pr_is_unbiased_for_the_expected_lead_of_the_first_over_the_second(preference):
    policy = Tabular()
    # The settings name the other kind of pair, as when a campaign of the first release is resumed.
    method = PairwiseRanking(policy, OnlineSettings(preference=preference), LearnSettings())
    plus, minus = ((sign * policy.table[0] / WARMTH).softmax(dim=0) for sign in (1, -1))
    value, mean = torch.tensor([0.2, 0.9, 0.5], dtype=torch.float64), 0
    for first, second in product(range(3), repeat=2):
        memo = {"prompts": [[1]], "greedy": [[0]], "first": [[first]], "second": [[second]], "flip": (0, 0)}
        question = Question(line=0, action="score", source="x", translation="one", memo=memo)
        # The page shows the pair the other way round.
        preferred = "other" if value[first] > value[second] else "translation"
        chosen = [Record(source="x", translation="two", other="one", preferred=preferred)]
        rated = [Record(source="x", translation="t", rating=value[at].item(), scale=(0, 1)) for at in (first, second)]
        loss = method.loss(
            turn(policy), [[Reply(question, each) for each in (chosen if preference == "binary" else rated)]]
        )
        mean += 0 if loss is None else (plus[first] * minus[second]).detach() * policy.gradient(loss)
    lead = (value[:, None] - value).clamp(min=0)
    close(mean, policy.gradient(-plus @ (lead.ceil() if preference == "binary" else lead) @ minus))


def test_an_empty_sample_is_not_asked_about_and_gets_the_lowest_reward():
    policy = Tabular()
    policy.drawn = [0]
    [empty] = ExpectedReward(policy, OnlineSettings(), LearnSettings()).questions(turn(policy), {0: line().split})
    poor = Record(source="x", translation="a", rating=0, scale=(0, 1), extra={"reward": -3.0})
    assert empty.action == "none"
    assert rewards_of([[answered(empty)], [Reply(empty, poor)]]) == [[-3.0], [-3.0]]


def test_the_regulators_gradient_is_unbiased_for_gain_over_cost():
    logits = torch.tensor([0.3, -0.2, 0.1], dtype=torch.float64, requires_grad=True)
    logq, cost = logits.log_softmax(dim=0), torch.tensor([40.0, 4.0, 0.0], dtype=torch.float64)
    expected = sum(logq[at].exp().detach() * regulator_loss(logq[[at]], cost[[at]], 0.5, 1.0) for at in range(3))
    wanted = -logq.exp() @ (0.5 / (cost + 1))
    close(*(torch.autograd.grad(each, logits, retain_graph=True)[0] for each in (expected, wanted)))


def test_diagnostics_from_sketches_match_those_from_whole_vectors():
    generator = torch.Generator().manual_seed(0)
    weight, curvature = torch.randn(300, 100, generator=generator), 3.0
    diagnostics, updates, places = Diagnostics([weight], seed=0), [], []
    for _ in range(8):
        weight.grad = curvature * weight
        diagnostics.note(0.1)
        updates.append(0.1 * weight.grad.flatten().numpy())
        places.append(weight.flatten().numpy().copy())
        weight -= 0.1 * weight.grad
    whole = estimate_convergence(updates, places, seed=0)
    assert whole.lipschitz == pytest.approx(0.1 * curvature, rel=1e-4)
    assert whole.squared_norm == pytest.approx(np.square(updates[-1]).sum(), rel=1e-4)
    assert vars(diagnostics.estimates()) == pytest.approx(vars(whole), rel=0.06)


def test_the_fitted_baseline_takes_out_what_confidence_explains_of_earlier_rewards():
    baseline, known = FittedBaseline(), torch.linspace(0, 1, 40)[:, None]
    assert torch.equal(baseline.advantage(0.2 + 0.5 * known, known), 0.2 + 0.5 * known)
    assert baseline.advantage(torch.tensor([[0.9]]), torch.tensor([[0.8]])).item() == pytest.approx(0.3, abs=0.01)
