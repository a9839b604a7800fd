"""The output space of a sentence: all translations that a log-linear model can choose from.

An output consists of rows: one row in an n-best list, or the edges of a derivation in a forest. Its features are the
sum of those rows' features. In shapes, R counts a space's rows, C the features that occur in it, and D all features.
"""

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


class FeatureIndex:
    """Numbers the feature names. A name with a colon is an indicator: a sparse count that most outputs lack."""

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
    """The distribution over outputs (eq. 31): p(y) = exp(the sum of the scores of y's rows - `log_total`)."""

    log_total: float
    marginals: Floats
    """[R] the expected count of each row in an output."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Output: ...

    @abstractmethod
    def covariance(self, values: Floats) -> Floats:
        """Return the [R] gradient, with respect to the scores, of the expected sum of an output's [R] `values`."""

    def log_prob_gradient(self, output: Output) -> Floats:
        """Return the [R] gradient of the output's log-probability with respect to the scores."""
        return np.bincount(output, minlength=len(self.marginals)) - self.marginals


class OutputSpace(ABC):
    """The possible outputs for one sentence. `matrix` [R, C] has only the feature `columns` that occur in them."""

    def __init__(self, rows: Sequence[Row]):
        numbers, values = array("q"), array("d")
        for features, given in rows:
            numbers.extend(features)
            values.extend(given)
        self.columns, local = np.unique(np.asarray(numbers), return_inverse=True)
        starts = np.cumsum([0, *(len(features) for features, _ in rows)], dtype=np.int32)
        sparse = csr_array((np.asarray(values), local.astype(np.int32), starts), (len(rows), len(self.columns)))
        self.matrix: Any = sparse.toarray() if len(rows) * len(self.columns) <= 4 * len(values) else sparse

    @abstractmethod
    def gibbs(self, scores: Floats) -> Gibbs: ...

    @abstractmethod
    def best(self, scores: Floats) -> Output:
        """Return the output with the highest score. The first output wins a tie."""

    @abstractmethod
    def text(self, output: Output) -> str: ...

    def scores(self, weights: Floats) -> Floats:
        """Return the [R] row scores under the [D] weights."""
        scores: Floats = self.matrix @ weights[self.columns]
        return scores

    def gradient(self, score_gradient: Floats) -> Floats:
        """Turn a gradient with respect to the [R] scores into a gradient for the weights of the [C] `columns`."""
        gradient: Floats = self._transposed @ score_gradient
        return gradient

    def translate(self, weights: Floats) -> str:
        return self.text(self.best(self.scores(weights)))

    @cached_property
    def _transposed(self) -> Any:
        return self.matrix.T


MAX_CANDIDATES = 100_000


class Candidates(OutputSpace):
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
