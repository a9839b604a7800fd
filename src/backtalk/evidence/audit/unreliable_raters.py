"""Finding the raters who answer at random, always give the same answer, or contradict the others.

A judgement is modelled as a + k(ρq + noise), where q is the item's quality. The rater's level a and spread k are
integrated out, so a strict rater is not penalised. An honest rater has about the same ρ as the others, a random rater
has ρ = 0, and a contrary rater has -ρ. The share of each type of rater is estimated too, so that a few unlucky raters
among thousands of honest ones are not flagged. `docs/audit.md` has the rates of misses and false alarms.
"""

import math

import numpy as np
from scipy.special import gammaln, logsumexp, ndtri, softmax
from scipy.stats import rankdata

from backtalk.evidence.audit.answers import UNNAMED, Answers
from backtalk.evidence.audit.coefficients import NO_SPREAD, Floats, Ints, codes, means, totals
from backtalk.results.audit import Fault

CERTAINTY = 0.9

_HONEST, _RANDOM, _CONTRARY, _CONSTANT = range(4)
_FAULTS: dict[int, Fault] = {_RANDOM: "random", _CONTRARY: "contrary", _CONSTANT: "constant"}
# The prior over the four types of rater, as pseudo-counts.
_PRIOR_COUNTS = np.array([8.0, 0.5, 0.15, 0.15])
# Honest raters differ in skill. The keys are multiples of the usual ρ, and the values are their probabilities.
_SKILLS = {1.1: 0.2, 1.0: 0.5, 0.85: 0.22, 0.7: 0.075, 0.5: 0.005}
_LOG_SPREADS = np.linspace(-1.5, 1.0, 21)
_SPREAD_PRIOR = -0.5 * (_LOG_SPREADS / 0.35) ** 2
_MIN_RHO, _MAX_RHO = 0.3, 0.95
# How often an honest rater uses a value is shrunk towards everyone's rate, with the weight of this many judgements.
_CONFORMITY = 10
_NEARLY_ALWAYS = 0.9
_ROUNDS = 12


def find_unreliable_raters(answers: Answers, shown: Floats, scale: Ints, raters: int) -> dict[int, Fault]:
    """Return the fault of each rater who very likely has one. `shown` has the values as the raters entered them."""
    if not len(answers.named) or np.ptp(answers.value) < NO_SPREAD:
        return {}
    # All unnamed raters count as one additional, trusted rater.
    size, rater = raters + 1, np.where(answers.rater == UNNAMED, raters, answers.rater)
    scores = ndtri(rankdata(answers.value) / (len(answers) + 1))
    scored = Answers(answers.row, answers.item, rater, (scores - scores.mean()) / scores.std())
    earliest = answers.repetition == 0
    first = scored.where(earliest)
    constancy, habitual = _constancy(first, shown[earliest], scale[earliest], size)
    base_evidence = _retest_evidence(scored.where(rater < raters), size)
    base_evidence[:, _CONSTANT] = constancy
    # The normal model does not apply to a rater whose judgements never vary.
    flat = totals(rater, (scores - means(rater, scores, size)[rater]) ** 2, size) < NO_SPREAD
    posterior, trust, has_consensus = _classify(first.where(totals(first.unit)[first.unit] > 1), base_evidence, flat)
    faults: dict[int, Fault] = {}
    for number in np.flatnonzero((posterior[:raters, _HONEST] < 1 - CERTAINTY) & (trust[:raters] < 0.5)).tolist():
        rater_type = int(posterior[number].argmax())
        if has_consensus or rater_type == _CONSTANT or base_evidence[number, _RANDOM] > -math.log(1 - CERTAINTY):
            faults[number] = "constant" if habitual[number] else _FAULTS.get(rater_type, "random")
    return faults


def _classify(shared: Answers, base_evidence: Floats, flat: np.ndarray) -> tuple[Floats, Floats, bool]:
    """Return [R, 4] posteriors of the types, [R] trust, and whether trusted raters agree enough to judge others."""
    size, rater, unit, value = len(base_evidence), shared.rater, shared.unit, shared.value
    count = totals(rater, size=size)
    trust, expected, shares = np.ones(size), np.zeros(len(shared)), _PRIOR_COUNTS / _PRIOR_COUNTS.sum()
    confirmed = np.ones(size, dtype=bool)
    for rounds_left in reversed(range(_ROUNDS)):
        standardised = value - (totals(rater, value - expected, size) / (count + 3))[rater]
        standardised /= np.sqrt((totals(rater, standardised**2, size) + 5) / (count + 5))[rater]
        correlation, has_consensus = _correlation(unit, standardised, trust[rater])
        rho = min(_MAX_RHO, max(_MIN_RHO, math.sqrt(max(0.0, correlation))))
        # The last round uses only raters whom others confirm. If two raters disagree alone, either may be wrong.
        loading = rho * (trust if rounds_left else trust * confirmed)[rater]
        weighted, precision = loading * standardised / (1 - loading**2), loading**2 / (1 - loading**2)
        others = 1 + totals(unit, precision)[unit] - precision
        quality = (totals(unit, weighted)[unit] - weighted) / others
        expected = rho * quality
        evidence = base_evidence.copy()
        evidence[:, :_CONSTANT] += _log_likelihood_ratios(rater, value, quality, 1 - 1 / others, rho, size)
        evidence[flat, :_CONSTANT] = 0.0
        # Always picking one side looks random, so agreeing with the others is also evidence against being constant.
        evidence[:, _CONSTANT] += evidence[:, _RANDOM].clip(max=0)
        evidence[-1] = 0.0
        posterior, shares = _posteriors(evidence, shares)
        confirmed[:-1] = evidence[:-1, _RANDOM] < -1
        # Move only half way, because full updates can oscillate.
        trust[:-1] = (trust[:-1] + posterior[:-1, _HONEST]) / 2
    return posterior, trust, has_consensus


def _posteriors(evidence: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Return the posterior of each rater's type, and the share of each type, by expectation maximisation."""
    likelihood = softmax(evidence, axis=1)
    informative = likelihood[np.abs(evidence[:, :_CONSTANT]).sum(axis=1) + evidence[:, _CONSTANT].clip(0) > 0]
    for _ in range(30):
        shares = shares * (informative.T @ (1 / (informative @ shares))) + _PRIOR_COUNTS
        shares /= shares.sum()
    return likelihood * shares / (likelihood @ shares)[:, None], shares


def _correlation(unit: Ints, value: Floats, weight: Floats) -> tuple[float, bool]:
    """Return the weighted correlation of the values of a unit, and whether it is clearly above 0."""
    count = totals(unit)[unit]
    # An item is weighted by its number of judgements, up to 20, and not by its number of pairs.
    share = weight * (20 / count).clip(max=1) / (count - 1).clip(1)
    partners = totals(unit, weight)[unit] - weight
    products = (share * value * (totals(unit, weight * value)[unit] - weight * value)).sum()
    correlation = float(products / max(NO_SPREAD, (share * partners * value**2).sum()))
    pairs = (share * partners).sum() / 2
    return correlation, correlation > _MIN_RHO**2 and correlation * math.sqrt(pairs) > 3


def _log_likelihood_ratios(
    rater: Ints, value: Floats, quality: Floats, certainty: Floats, rho: float, size: int
) -> Floats:
    """Return [R, 3]: the log-likelihoods of being honest, random and contrary, minus that of being honest.

    `quality` estimates each judged item's quality. `certainty` is the share of variance that the estimate explains.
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

    by_skill = [likelihoods(min(_MAX_RHO, skill * rho)) + math.log(share) for skill, share in _SKILLS.items()]
    honest, contrary = logsumexp(by_skill, axis=0)
    evidence = np.column_stack([honest, likelihoods(0.0)[0], contrary]) - honest[:, None]
    return np.where(count[:, None] > 1, evidence, 0.0)


def _retest_evidence(answers: Answers, size: int) -> Floats:
    """Return [R, 4] evidence from how well raters repeat their judgements. Only random raters fail to do so."""
    evidence = np.zeros((size, 4))
    key = codes(answers.unit, answers.rater)
    earlier = totals(key, answers.value * (answers.repetition == 0))[key]
    again = answers.repetition == 1
    rater, now, before = answers.rater[again], answers.value[again], earlier[again]
    level = (totals(answers.rater, answers.value, size) / (totals(answers.rater, size=size) + 3))[rater]
    both = np.concatenate([now - level, before - level])
    correlation, clear = _correlation(np.tile(np.arange(len(now)), 2), both, np.ones(len(both)))
    if clear:
        # An equal repeat may be a double click, so it is no evidence of honesty.
        evidence[:, _RANDOM] = _log_likelihood_ratios(rater, now, before, np.ones(len(now)), correlation, size)[
            :, _RANDOM
        ].clip(0)
    return evidence


def _constancy(answers: Answers, shown: Floats, scale: Ints, size: int) -> tuple[Floats, np.ndarray]:
    """Return the log-likelihood ratio of constant to honest, and which raters nearly always give the same value."""

    def alike(*columns: np.ndarray) -> Floats:
        cell = codes(*columns)
        return totals(cell)[cell]

    rater, count, most = answers.rater, totals(answers.rater, size=size), np.zeros(size)
    np.maximum.at(most, rater, alike(rater, shown))
    # The chance that an honest rater gives each value, estimated from the others on that item and on that scale.
    common = (alike(scale, shown) - alike(rater, scale, shown) + 0.5) / (alike(scale) - alike(rater, scale) + 1)
    others = alike(answers.unit, scale) - 1
    usual = means(rater, (alike(answers.unit, scale, answers.value) - 1 + common) / (others + 1), size)
    # Some people rate only what annoys them, so an item that nobody else judged counts half.
    constant, count = (most == count) & (count < len(rater)), totals(rater, np.where(others > 0, 1.0, 0.5), size)
    habitual = most >= _NEARLY_ALWAYS * totals(rater, size=size)
    # The beta-binomial chance that all of an honest rater's later answers equal the first.
    prior, count = _CONFORMITY * usual.clip(0.05, 1), count.clip(1)
    chance = gammaln(prior + count) - gammaln(prior + 1) - gammaln(_CONFORMITY + count) + gammaln(_CONFORMITY + 1)
    return np.where(constant, -chance, -np.inf), habitual
