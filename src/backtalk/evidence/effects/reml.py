"""The REML criterion as penalised least squares (Bates et al., 2015, §3), for given relative covariances.

The model is y = Xβ + ZΛu + ε, with u and ε independent and of variance σ². θ holds the entries of Λ. The largest
grouping is eliminated level by level, which takes linear time. What is left is factored as one dense matrix.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from backtalk.errors import InputError
from backtalk.evidence.effects.design import Design, Floats, Grouping

MAX_DENSE_EFFECTS = 12_000


@dataclass(frozen=True)
class Solution:
    """`squares` is the penalised residual sum of squares. `covariance` is the covariance of `beta` for σ = 1."""

    log_determinant: float
    squares: float
    beta: Floats
    covariance: Floats
    modes: list[Floats]
    """For each grouping, [levels, K] conditional modes of its effects."""


class RemlProblem:
    def __init__(self, design: Design):
        self._groupings = first, *rest = design.groupings
        self._dense = sum(grouping.size for grouping in rest)
        if self._dense > MAX_DENSE_EFFECTS:
            raise InputError(
                f"Apart from `{first.name}` the model has {self._dense:,} random effects; the limit is "
                f"{MAX_DENSE_EFFECTS:,}. Fit it to a part of the data."
            )
        self.residual_df = len(design.response) - len(design.names)
        # Orthonormal columns and the residual of a plain regression keep the cross-products well conditioned.
        basis, self._triangle = _orthonormal(design)
        self._projection = basis.T @ design.response
        residual = design.response - basis @ self._projection
        if np.linalg.norm(residual) <= 1e-12 * np.linalg.norm(design.response):
            raise InputError("The response does not vary beyond the fixed effects, so there is nothing to model.")
        self._bases = list(map(_standardising, self._groupings))
        self._cells = [np.nonzero(linalg.block_diag(*map(np.tri, each.blocks))) for each in self._groupings]
        self.start = np.concatenate([(rows == columns).astype(float) for rows, columns in self._cells])
        others = sparse.hstack([*map(_indicators, rest), sparse.csr_array(np.column_stack([basis, residual]))]).tocsr()
        self._level_products = np.zeros((len(first.levels), len(first.names), len(first.names)))
        np.add.at(self._level_products, first.level, first.values[:, :, None] * first.values[:, None, :])
        self._cross, self._others = (_indicators(first).T @ others).tocsr(), others.T @ others

    def factors(self, theta: Floats) -> list[Floats]:
        """Return for each grouping the [K, K] factor T, whose TT'σ² is the covariance of a level's effects."""
        factors = []
        for basis, cells in zip(self._bases, self._cells, strict=True):
            factor = np.zeros(basis.shape)
            factor[cells], theta = theta[: len(cells[0])], theta[len(cells[0]) :]
            factors.append(basis @ factor)
        return factors

    def solve(self, theta: Floats) -> Solution:
        first, *factors = self.factors(theta)
        inner = first.T @ self._level_products @ first + np.eye(len(first))
        weights = first @ np.linalg.solve(inner, first.T)
        levels = np.arange(len(weights) + 1)
        weighted = sparse.bsr_array((weights, levels[:-1], levels)).tocsr() @ self._cross
        count, dense = len(self._projection), self._dense
        blocks = [
            sparse.kron(sparse.eye_array(len(grouping.levels)), factor)
            for grouping, factor in zip(self._groupings[1:], factors, strict=True)
        ]
        scaling = sparse.block_diag([*blocks, sparse.eye_array(count + 1)], format="csr")
        matrix = (scaling.T @ (self._others - self._cross.T @ weighted) @ scaling).toarray(order="F")
        matrix[range(dense), range(dense)] += 1
        # This floor keeps the matrix positive definite when a fit is so close that rounding leaves no residual.
        matrix[-1, -1] += 1e-12 * self._others[-1, -1]
        upper = linalg.cholesky(matrix, overwrite_a=True, check_finite=False)
        diagonal = upper.diagonal()
        last = np.zeros(len(upper))
        last[-1] = diagonal[-1]
        # The negated coefficients, and a 1 for the response: the combination of columns that is the residual.
        combination = scaling @ linalg.solve_triangular(upper, last, check_finite=False)
        sizes = np.cumsum([grouping.size for grouping in self._groupings[1:]], dtype=int)
        *rest, gamma = np.split(-combination[:-1], sizes)
        inverse = linalg.solve_triangular(upper[dense:-1, dense:-1] @ self._triangle, np.eye(count))
        determinants = np.log(np.abs([*diagonal[:-1], *self._triangle.diagonal()]))
        return Solution(
            log_determinant=float(np.linalg.slogdet(inner)[1].sum() + 2 * determinants.sum()),
            squares=float(diagonal[-1] ** 2),
            beta=linalg.solve_triangular(self._triangle, gamma + self._projection),
            covariance=inverse @ inverse.T,
            modes=[
                modes.reshape(len(grouping.levels), -1)
                for grouping, modes in zip(self._groupings, [weighted @ combination, *rest], strict=True)
            ],
        )

    def criterion(self, solution: Solution, variance: float | None = None) -> float:
        """Return -2 times the restricted log-likelihood at the residual `variance`, by default the optimal one."""
        variance = variance or solution.squares / self.residual_df
        return (
            solution.log_determinant + solution.squares / variance + self.residual_df * math.log(2 * math.pi * variance)
        )


def _orthonormal(design: Design) -> tuple[Floats, Floats]:
    if len(design.response) <= len(design.names):
        raise InputError(f"There are {len(design.names)} fixed effects for {len(design.response)} rows. Add rows.")
    return np.linalg.qr(design.fixed)


def _standardising(grouping: Grouping) -> Floats:
    """Return the [K, K] transform that makes each block's columns orthogonal, with a root mean square of 1."""
    blocks = np.split(grouping.values / math.sqrt(len(grouping.values)), np.cumsum(grouping.blocks)[:-1], axis=1)
    return np.asarray(linalg.block_diag(*(linalg.inv(np.linalg.qr(block, mode="r")) for block in blocks)))


def _indicators(grouping: Grouping) -> sparse.csr_array:
    """Return [N, levels * K]: the grouping's part of Z."""
    rows, width = grouping.values.shape
    columns = grouping.level[:, None] * width + np.arange(width)
    starts = np.arange(rows + 1) * width
    return sparse.csr_array((grouping.values.ravel(), columns.ravel(), starts), shape=(rows, grouping.size))
