"""Fitting a mixed model by REML, and testing its fixed effects as lmerTest does."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import optimize, stats

from backtalk.evidence.effects.design import Columns, Floats, Grouping, build_design
from backtalk.evidence.effects.formula import Formula
from backtalk.evidence.effects.reml import RemlProblem, Solution
from backtalk.results.effects import FixedEffect, MixedModel, RandomEffect

_EXTREMES = 5
# A random effect counts as 0 if its standard deviation is below this share of the residual's.
_SINGULAR = 1e-3
_LARGEST_THETA = 1e4
_STEP = 1e-3


def fit_model(formula: Formula, table: Columns) -> MixedModel:
    design = build_design(formula, table)
    problem = RemlProblem(design)
    # The criterion does not depend on the sign of a column of Λ, so the search needs no bound at 0.
    search = optimize.minimize(
        lambda theta: problem.criterion(problem.solve(theta)) / problem.residual_df,
        problem.start,
        method="SLSQP",
        jac="3-point",
        bounds=optimize.Bounds(-_LARGEST_THETA, _LARGEST_THETA),
        options={"ftol": 1e-14, "maxiter": 200},
    )
    solution = problem.solve(search.x)
    variance = solution.squares / problem.residual_df
    errors = np.sqrt(variance * solution.covariance.diagonal())
    freedom = _satterthwaite(problem, search.x, variance)
    p = 2 * stats.t.sf(np.abs(solution.beta / errors), freedom)
    notes = [f"Left out {design.dropped:,} rows with a missing value."] if design.dropped else []
    notes += [f"Left out {name}, which is a combination of the other effects." for name in design.redundant]
    notes += [f"Each {name} is measured against {level}." for name, level in design.baselines.items()]
    if np.abs(search.x[problem.start == 1]).min() < _SINGULAR:
        notes.append("The fit is singular: a variance is 0 or a correlation is ±1. Try a simpler model.")
    if search.nit >= 200 or np.abs(search.x).max() > _LARGEST_THETA / 10:
        notes.append("The fit did not converge, or no residual variance is left. Do not rely on the p-values.")
    return MixedModel(
        formula=formula.text,
        observations=len(design.response),
        fixed=[
            FixedEffect(name, *map(float, numbers))
            for name, *numbers in zip(design.names, solution.beta, errors, freedom, p, strict=True)
        ],
        random=[
            effect
            for grouping, factor, modes in zip(design.groupings, problem.factors(search.x), solution.modes, strict=True)
            for effect in _random_effects(grouping, variance * factor @ factor.T, modes, variance)
        ],
        residual_variance=variance,
        reml=problem.criterion(solution),
        notes=notes,
    )


def _satterthwaite(problem: RemlProblem, theta: Floats, variance: float) -> Floats:
    """Return [P] degrees of freedom: 2 v² / Var(v) for each effect's variance v, by the delta method."""
    steps = _STEP * np.maximum(np.abs(theta), 0.1)

    @cache
    def solved(move: tuple[float, ...]) -> Solution:
        return problem.solve(theta + steps * move)

    def at(move: Floats) -> Floats:
        """Return the criterion and the effects' variances after `move` steps along the axes of θ and log σ²."""
        solution, moved = solved(tuple(move[:-1])), variance * math.exp(_STEP * move[-1])
        return np.append(problem.criterion(solution, moved), moved * solution.covariance.diagonal())

    axes = np.eye(len(theta) + 1)
    hessian = np.array([[(at(a + b) - at(a - b) - at(b - a) + at(-a - b))[0] / 4 for a in axes] for b in axes])
    slopes = np.array([(at(axis) - at(-axis))[1:] / 2 for axis in axes])
    curvatures, directions = np.linalg.eigh(hessian)
    curved = curvatures > 1e-10 * curvatures.max()
    spread = 2 * ((directions.T @ slopes)[curved] ** 2 / curvatures[curved, None]).sum(axis=0)
    freedom: Floats = (2 * at(0 * axes[0])[1:] ** 2 / spread).clip(max=problem.residual_df)
    return freedom


def _random_effects(grouping: Grouping, covariance: Floats, modes: Floats, noise: float) -> Iterator[RandomEffect]:
    block = np.repeat(range(len(grouping.blocks)), grouping.blocks)
    deviations = np.sqrt(covariance.diagonal())
    varies = deviations * np.sqrt((grouping.values**2).mean(axis=0)) > _SINGULAR * math.sqrt(noise)
    for at, name in enumerate(grouping.names):
        order = np.argsort(modes[:, at], kind="stable") if varies[at] else np.arange(0)
        lowest, highest = (
            [(grouping.levels[level], float(modes[level, at])) for level in levels if sign * modes[level, at] > 0]
            for sign, levels in ((-1, order[:_EXTREMES]), (1, order[::-1][:_EXTREMES]))
        )
        correlations = {
            grouping.names[other]: float(covariance[at, other] / (deviations[at] * deviations[other]))
            for other in range(at)
            if block[other] == block[at] and varies[at] and varies[other]
        }
        variance = float(covariance[at, at])
        yield RandomEffect(grouping.name, name, len(grouping.levels), variance, correlations, lowest, highest)
