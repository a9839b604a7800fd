"""A sentence's possible outputs. An output is made of rows, and its features are the sum of those rows' features."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from backtalk.evidence.metrics.metric import Floats

Ints = NDArray[np.int64]
Output = Sequence[int]
"""The rows of an output: one candidate of a list, or the edges of a derivation in preorder."""
Row = tuple[Sequence[int], Sequence[float]]
"""The numbers of some features, and their values."""


class Features:
    """Numbers the features' names. One with a colon is an indicator: a count that most outputs lack."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    def row(self, values: Mapping[str, float]) -> Row:
        numbers = self.numbers
        return [numbers.setdefault(name, len(numbers)) for name in values], list(values.values())

    def vector(self, values: Mapping[str, float]) -> Floats:
        return np.array([values.get(name, 0.0) for name in self.numbers], dtype=float)


class Gibbs(ABC):
    """p(y) = exp(the sum of its rows' scores - `log_total`), which is eq. 31."""

    log_total: float
    marginals: Floats
    """[R] how often each row is expected in an output."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Output: ...

    @abstractmethod
    def covariance(self, values: Floats) -> Floats:
        """Return the [R] gradient, by the scores, of the expected sum of an output's [R] `values`."""

    def slope(self, output: Output) -> Floats:
        """Return the [R] gradient of the output's log-probability, by the scores."""
        return np.bincount(output, minlength=len(self.marginals)) - self.marginals


class Space(ABC):
    """The outputs for one sentence. Its `matrix` [R, C] has only the `columns` of the features that occur in it."""

    def __init__(self, rows: Sequence[Row]):
        numbers, values = array("q"), array("d")
        for own, given in rows:
            numbers.extend(own)
            values.extend(given)
        self.columns, local = np.unique(np.asarray(numbers), return_inverse=True)
        starts = np.cumsum([0, *(len(own) for own, _ in rows)], dtype=np.int32)
        sparse = csr_array((np.asarray(values), local.astype(np.int32), starts), (len(rows), len(self.columns)))
        self.matrix: Any = sparse.toarray() if len(rows) * len(self.columns) <= 4 * len(values) else sparse

    @abstractmethod
    def gibbs(self, scores: Floats) -> Gibbs: ...

    @abstractmethod
    def best(self, scores: Floats) -> Output:
        """Return the output with the highest score: of equal ones, the first."""

    @abstractmethod
    def text(self, output: Output) -> str: ...

    def scores(self, weights: Floats) -> Floats:
        """Return the [R] scores under the weights of all features."""
        scores: Floats = self.matrix @ weights[self.columns]
        return scores

    def gradient(self, slope: Floats) -> Floats:
        """Turn a gradient by the [R] scores into one by the weights of the [C] `columns`."""
        gradient: Floats = self._transposed @ slope
        return gradient

    def translate(self, weights: Floats) -> str:
        return self.text(self.best(self.scores(weights)))

    @cached_property
    def _transposed(self) -> Any:
        return self.matrix.T


MAX_CANDIDATES = 100_000


class Candidates(Space):
    def __init__(self, texts: Sequence[str], rows: Sequence[Row], source: str | None = None):
        super().__init__(rows)
        self.texts, self.source = texts, source

    def gibbs(self, scores: Floats) -> Gibbs:
        return _Softmax(scores)

    def best(self, scores: Floats) -> Output:
        return [int(scores.argmax())]

    def text(self, output: Output) -> str:
        return self.texts[output[0]]


class _Softmax(Gibbs):
    def __init__(self, scores: Floats):
        top = scores.max()
        masses = np.exp(scores - top)
        self._sums = masses.cumsum()
        self.log_total, self.marginals = float(top + np.log(self._sums[-1])), masses / self._sums[-1]

    def sample(self, rng: np.random.Generator) -> Output:
        return [int(self._sums.searchsorted((1 - rng.random()) * self._sums[-1]))]

    def covariance(self, values: Floats) -> Floats:
        return self.marginals * (values - float(self.marginals @ values))
