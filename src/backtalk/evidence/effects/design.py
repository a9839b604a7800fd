"""Building a mixed model's design matrices from a formula and a table. Factors are coded as in R."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from backtalk.errors import InputError
from backtalk.evidence.effects.formula import Formula, Term

Cell = float | str | None
Columns = Mapping[str, Sequence[Cell]]
"""A table. None is a missing value, and a column with any text is a factor."""
Floats = NDArray[np.float64]

MAX_FIXED, MAX_SLOPES = 200, 6


@dataclass(frozen=True)
class Grouping:
    """The random effects of one grouping factor.

    Attributes:
        level: [N] the index into `levels` of each row.
        values: [N, K] the covariate of each of the K effects in `names`.
        blocks: the sizes of the consecutive blocks of effects. Only effects in one block may be correlated.
    """

    name: str
    levels: list[str]
    level: NDArray[np.intp]
    names: list[str]
    values: Floats
    blocks: list[int]

    @property
    def size(self) -> int:
        return len(self.levels) * len(self.names)


@dataclass(frozen=True)
class Design:
    """A mixed model's matrices. `response` is [N] and `fixed` is [N, P]. The largest grouping comes first."""

    response: Floats
    names: list[str]
    fixed: Floats
    groupings: list[Grouping]
    dropped: int
    """The number of rows that were left out because of a missing value."""
    redundant: list[str]
    """The effects that were left out because they are linear combinations of earlier effects."""
    baselines: dict[str, str]
    """For each factor among the fixed effects, the level that the others are measured against."""


def build_design(formula: Formula, table: Columns) -> Design:
    if missing := [name for name in formula.columns if name not in table]:
        raise InputError(f"There is no column `{missing[0]}`. Choose from {', '.join(table)}.")
    rows = [row for row in zip(*(table[name] for name in formula.columns), strict=True) if None not in row]
    if not rows:
        empty = [name for name in formula.columns if all(cell is None for cell in table[name])]
        raise InputError(f"No row has a value for {'' if empty else 'each of '}{', '.join(empty or formula.columns)}.")
    columns = dict(zip(formula.columns, zip(*rows, strict=True), strict=True))
    if text := next((cell for cell in columns[formula.response] if isinstance(cell, str)), None):
        raise InputError(f"`{formula.response}` must hold numbers, but holds {text[:60]!r}.")
    blocks: dict[Term, list[dict[str, Floats]]] = {}
    for each in formula.random:
        blocks.setdefault(each.group, []).append(_expand(each.terms, columns, MAX_SLOPES))
    groupings = [_grouping(group, of_group, columns) for group, of_group in blocks.items()]
    fixed = _expand(formula.fixed, columns, MAX_FIXED)
    factors = [term[0] for term in formula.fixed if len(term) == 1 and _is_factor(columns[term[0]])]
    firsts = {name: _factor(list(map(_label, columns[name])))[0][0] for name in factors}
    redundant = _redundant(fixed)
    fixed = {name: column for name, column in fixed.items() if name not in redundant}
    if not fixed:
        raise InputError("The fixed effects are 0 in every row. Keep the intercept in the formula.")
    return Design(
        np.array(columns[formula.response], dtype=float),
        list(fixed),
        np.column_stack(list(fixed.values())),
        sorted(groupings, key=lambda grouping: -grouping.size),
        len(table[formula.response]) - len(rows),
        redundant,
        {name: level for name, level in firsts.items() if f"{name}[{level}]" not in fixed},
    )


def _redundant(columns: dict[str, Floats]) -> list[str]:
    """Return the names of the columns that are linear combinations of earlier columns."""
    basis, names = np.zeros((len(next(iter(columns.values()))), 0)), []
    for name, column in columns.items():
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if np.linalg.norm(rest) <= 1e-8 * np.linalg.norm(column):
            names.append(name)
        else:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return names


def _is_factor(column: Sequence[Cell]) -> bool:
    return any(isinstance(cell, str) for cell in column)


def _label(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def _factor(labels: Sequence[str]) -> tuple[list[str], NDArray[np.intp]]:
    levels = sorted(set(labels), key=lambda label: (label.casefold(), label))
    index = {label: at for at, label in enumerate(levels)}
    return levels, np.array([index[label] for label in labels])


def _grouping(group: Term, blocks: list[dict[str, Floats]], columns: Columns) -> Grouping:
    name = ":".join(group)
    cells = zip(*(columns[part] for part in group), strict=True)
    levels, level = _factor(["\0".join(map(_label, row)) for row in cells])
    names = [effect for block in blocks for effect in block]
    if len(levels) < 2:
        raise InputError(f"`{name}` has only one level, so it has no variance. Remove it from the formula.")
    if len(levels) * len(names) >= len(level):
        raise InputError(
            f"`{name}` has {len(levels) * len(names):,} random effects for {len(level):,} rows, which cannot be told "
            "apart from noise. Remove this group from the formula, or remove its slopes."
        )
    if redundant := [effect for block in blocks for effect in _redundant(block)]:
        raise InputError(f"The random effect `{redundant[0]}` of `{name}` is redundant. Remove it from the formula.")
    values = np.column_stack([column for block in blocks for column in block.values()])
    return Grouping(name, [each.replace("\0", ":") for each in levels], level, names, values, list(map(len, blocks)))


def _expand(terms: Sequence[Term], columns: Columns, limit: int) -> dict[str, Floats]:
    """Return the named columns of the terms. A factor's first level is left out if the model spans it already."""
    ones = np.ones(len(next(iter(columns.values()))))
    spanned: set[frozenset[str]] = set()
    expanded: dict[str, Floats] = {}
    for term in terms:
        parts = []
        for name in term:
            rest = frozenset(term) - {name}
            if not _is_factor(columns[name]):
                parts.append({name: np.array(columns[name], dtype=float)})
                continue
            levels, level = _factor(list(map(_label, columns[name])))
            if len(levels) < 2:
                raise InputError(f"`{name}` is always {levels[0][:60]!r}, so it has no effect. Remove it.")
            kept = range(rest in spanned, min(len(levels), limit + 2))
            parts.append({f"{name}[{levels[at]}]": (level == at).astype(float) for at in kept})
            spanned.add(rest)
        if len(expanded) + math.prod(map(len, parts)) > limit:
            raise InputError(
                f"With `{':'.join(term)}` there are over {limit} effects in one part of the formula. "
                "A factor with many levels belongs after the bar, as in (1 | name)."
            )
        for chosen in product(*(part.items() for part in parts)):
            label = ":".join(name for name, _ in chosen) or "intercept"
            expanded[label] = math.prod((column for _, column in chosen), start=ones)
        spanned.add(frozenset(term))
    return expanded
