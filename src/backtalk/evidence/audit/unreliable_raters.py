"""Which raters answer at random, always alike, or against the others.

A judgement is modelled as a + k(ρq + noise), where q is the item's quality. A rater's own level a and spread k are
integrated out, so strictness counts for nothing. An honest rater has about the ρ of the others, a random one 0, and a
contrary one its negative. How common each sort is, is estimated too: among thousands of honest raters, the few
unlucky ones are then not flagged. `docs/audit.md` has the rates of misses and false alarms.
"""

import math

import numpy as np
from scipy.special import gammaln, logsumexp, ndtri, softmax
from scipy.stats import rankdata

from backtalk.evidence.audit.answers import NOBODY, Answers
from backtalk.evidence.audit.coefficients import NO_SPREAD, Floats, Ints, codes, means, totals
from backtalk.results.audit import Fault

CERTAINTY = 0.9

_HONEST, _RANDOM, _CONTRARY, _CONSTANT = range(4)
_FAULTS: dict[int, Fault] = {_RANDOM: "random", _CONTRARY: "contrary", _CONSTANT: "constant"}
# The prior, as raters of each sort that were seen before.
_SEEN = np.array([8.0, 0.5, 0.15, 0.15])
# Honest raters differ in skill: multiples of the usual ρ, and how common each is.
_SKILLS = {1.1: 0.2, 1.0: 0.5, 0.85: 0.22, 0.7: 0.075, 0.5: 0.005}
_LOG_SPREADS = np.linspace(-1.5, 1.0, 21)
_SPREAD_PRIOR = -0.5 * (_LOG_SPREADS / 0.35) ** 2
_LEAST_RHO, _MOST_RHO = 0.3, 0.95
# An honest rater's use of a value is drawn towards everyone's as if by this many judgements.
_CONFORMITY = 10
_NEARLY_ALWAYS = 0.9
_ROUNDS = 12


def find_suspects(answers: Answers, shown: Floats, scale: Ints, raters: int) -> dict[int, Fault]:
    """Return the fault of each rater who very likely has one. `shown` has the answers as the raters gave them."""
    if not len(answers.named) or np.ptp(answers.value) < NO_SPREAD:
        return {}
    # Those without a name are one more rater, who is trusted.
    size, rater = raters + 1, np.where(answers.rater == NOBODY, raters, answers.rater)
    scores = ndtri(rankdata(answers.value) / (len(answers) + 1))
    scored = Answers(answers.row, answers.item, rater, (scores - scores.mean()) / scores.std())
    earliest = answers.showing == 0
    first = scored.where(earliest)
    constancy, habitual = _constancy(first, shown[earliest], scale[earliest], size)
    fixed = _self_evidence(scored.where(rater < raters), size)
    fixed[:, _CONSTANT] = constancy
    # Judgements that never vary are no sample of a normal distribution.
    flat = totals(rater, (scores - means(rater, scores, size)[rater]) ** 2, size) < NO_SPREAD
    belief, trust, settled = _weigh(first.where(totals(first.unit)[first.unit] > 1), fixed, flat)
    faults: dict[int, Fault] = {}
    for suspect in np.flatnonzero((belief[:raters, _HONEST] < 1 - CERTAINTY) & (trust[:raters] < 0.5)).tolist():
        sort = int(belief[suspect].argmax())
        if settled or sort == _CONSTANT or fixed[suspect, _RANDOM] > -math.log(1 - CERTAINTY):
            faults[suspect] = "constant" if habitual[suspect] else _FAULTS.get(sort, "random")
    return faults


def _weigh(shared: Answers, fixed: Floats, flat: np.ndarray) -> tuple[Floats, Floats, bool]:
    """Return [R, 4] beliefs, [R] trust, and whether the trusted raters agree enough to hold others against them."""
    size, rater, unit, value = len(fixed), shared.rater, shared.unit, shared.value
    count = totals(rater, size=size)
    trust, expected, shares = np.ones(size), np.zeros(len(shared)), _SEEN / _SEEN.sum()
    vouched = np.ones(size, dtype=bool)
    for left in reversed(range(_ROUNDS)):
        own = value - (totals(rater, value - expected, size) / (count + 3))[rater]
        own /= np.sqrt((totals(rater, own**2, size) + 5) / (count + 5))[rater]
        correlation, settled = _correlation(unit, own, trust[rater])
        rho = min(_MOST_RHO, max(_LEAST_RHO, math.sqrt(max(0.0, correlation))))
        # The last word is with raters whom others bear out. Of two who have only each other, either may be wrong.
        loading = rho * (trust if left else trust * vouched)[rater]
        pull, precision = loading * own / (1 - loading**2), loading**2 / (1 - loading**2)
        others = 1 + totals(unit, precision)[unit] - precision
        quality = (totals(unit, pull)[unit] - pull) / others
        expected = rho * quality
        evidence = fixed.copy()
        evidence[:, :_CONSTANT] += _evidence(rater, value, quality, 1 - 1 / others, rho, size)
        evidence[flat, :_CONSTANT] = 0.0
        # Always picking one side looks random, and so following the others speaks against it too.
        evidence[:, _CONSTANT] += evidence[:, _RANDOM].clip(max=0)
        evidence[-1] = 0.0
        belief, shares = _beliefs(evidence, shares)
        vouched[:-1] = evidence[:-1, _RANDOM] < -1
        # Half a step, since whole ones can swing to and fro.
        trust[:-1] = (trust[:-1] + belief[:-1, _HONEST]) / 2
    return belief, trust, settled


def _beliefs(evidence: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Return the posterior of each rater's sort, and the shares of the sorts, by expectation maximisation."""
    likelihood = softmax(evidence, axis=1)
    telling = likelihood[np.abs(evidence[:, :_CONSTANT]).sum(axis=1) + evidence[:, _CONSTANT].clip(0) > 0]
    for _ in range(30):
        shares = shares * (telling.T @ (1 / (telling @ shares))) + _SEEN
        shares /= shares.sum()
    return likelihood * shares / (likelihood @ shares)[:, None], shares


def _correlation(unit: Ints, value: Floats, weight: Floats) -> tuple[float, bool]:
    """Return the weighted correlation of the values of a unit, and whether it is clearly above 0."""
    count = totals(unit)[unit]
    # An item counts by its number of judgements, up to 20, and not by its number of pairs.
    share = weight * (20 / count).clip(max=1) / (count - 1).clip(1)
    partners = totals(unit, weight)[unit] - weight
    products = (share * value * (totals(unit, weight * value)[unit] - weight * value)).sum()
    correlation = float(products / max(NO_SPREAD, (share * partners * value**2).sum()))
    pairs = (share * partners).sum() / 2
    return correlation, correlation > _LEAST_RHO**2 and correlation * math.sqrt(pairs) > 3


def _evidence(rater: Ints, value: Floats, quality: Floats, certainty: Floats, rho: float, size: int) -> Floats:
    """Return [R, 3]: the log-likelihood of being honest, random and contrary, less that of being honest.

    `quality` is the best guess of each judged item's, and `certainty` the share of its variance that this explains.
    """
    count = totals(rater, size=size)

    def likelihoods(rho: float) -> Floats:
        """Return [2, R], for this correlation and for its negative."""
        weight = 1 / (1 - rho**2 * certainty)
        mass = totals(rater, weight, size).clip(NO_SPREAD)
        x, q = (each - (totals(rater, weight * each, size) / mass)[rater] for each in (value, quality))
        xx, xq, qq = (totals(rater, weight * product, size)[:, None] for product in (x * x, x * q, q * q))
        k = np.exp(_LOG_SPREADS)
        even = _SPREAD_PRIOR - (count - 1).clip(0)[:, None] * _LOG_SPREADS - (xx / k**2 + rho**2 * qq) / 2
        by_spread = np.stack([even + rho * xq / k, even - rho * xq / k])
        return np.asarray(logsumexp(by_spread, axis=2) + (totals(rater, np.log(weight), size) - np.log(mass)) / 2)

    by_skill = [likelihoods(min(_MOST_RHO, skill * rho)) + math.log(share) for skill, share in _SKILLS.items()]
    honest, contrary = logsumexp(by_skill, axis=0)
    evidence = np.column_stack([honest, likelihoods(0.0)[0], contrary]) - honest[:, None]
    return np.where(count[:, None] > 1, evidence, 0.0)


def _self_evidence(answers: Answers, size: int) -> Floats:
    """Return [R, 4]: what it says that raters do or do not repeat their own judgements. A contrary one does."""
    evidence = np.zeros((size, 4))
    key = codes(answers.unit, answers.rater)
    earlier = totals(key, answers.value * (answers.showing == 0))[key]
    again = answers.showing == 1
    rater, now, before = answers.rater[again], answers.value[again], earlier[again]
    level = (totals(answers.rater, answers.value, size) / (totals(answers.rater, size=size) + 3))[rater]
    both = np.concatenate([now - level, before - level])
    correlation, clear = _correlation(np.tile(np.arange(len(now)), 2), both, np.ones(len(both)))
    if clear:
        # A repeat may be a double click, so it clears nobody.
        evidence[:, _RANDOM] = _evidence(rater, now, before, np.ones(len(now)), correlation, size)[:, _RANDOM].clip(0)
    return evidence


def _constancy(answers: Answers, shown: Floats, scale: Ints, size: int) -> tuple[Floats, np.ndarray]:
    """Return the log-likelihood ratio of being constant to being honest, and who nearly always answers alike."""

    def alike(*columns: np.ndarray) -> Floats:
        cell = codes(*columns)
        return totals(cell)[cell]

    rater, count, most = answers.rater, totals(answers.rater, size=size), np.zeros(size)
    np.maximum.at(most, rater, alike(rater, shown))
    # How likely each answer is from an honest rater: by the others on that item, and else on that scale.
    common = (alike(scale, shown) - alike(rater, scale, shown) + 0.5) / (alike(scale) - alike(rater, scale) + 1)
    others = alike(answers.unit, scale) - 1
    usual = means(rater, (alike(answers.unit, scale, answers.value) - 1 + common) / (others + 1), size)
    # Someone may only ever rate what annoys them, so an item that nobody else judged says less.
    constant, count = (most == count) & (count < len(rater)), totals(rater, np.where(others > 0, 1.0, 0.5), size)
    habitual = most >= _NEARLY_ALWAYS * totals(rater, size=size)
    # The beta-binomial chance that all of an honest rater's later answers equal the first.
    prior, count = _CONFORMITY * usual.clip(0.05, 1), count.clip(1)
    chance = gammaln(prior + count) - gammaln(prior + 1) - gammaln(_CONFORMITY + count) + gammaln(_CONFORMITY + 1)
    return np.where(constant, -chance, -np.inf), habitual
