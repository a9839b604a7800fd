"""The base class of log-linear methods, and the simulated raters that the bandit methods ask."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from backtalk.evidence.metrics.metric import Floats
from backtalk.evidence.metrics.rewards import MetricReward
from backtalk.feedback.teachers import RewardContext
from backtalk.learning.loglinear.space import Ints, OutputSpace
from backtalk.learning.simulation.raters import SimulatedRaters
from backtalk.settings import RaterSettings, RerankSettings

_CACHE_SIZE = 2_000_000


class Gradient(NamedTuple):
    """The gradient of the objective, which is maximised, with respect to the weights in `columns`."""

    columns: Ints
    values: Floats


class ReferenceRaters:
    """Simulated raters, who score outputs against references that the learner never sees. `asked` counts scores."""

    def __init__(self, references: Sequence[Sequence[str]], habits: RaterSettings, settings: RerankSettings, seed: int):
        self._fold = bool(settings.ignore_case)
        self._contexts = [
            RewardContext("", tuple(each.lower() if self._fold else each for each in texts)) for texts in references
        ]
        self._metric = MetricReward.named(habits.metric, settings.language)
        self._raters = SimulatedRaters("score", habits, settings.language, seed)
        self._cache: dict[tuple[int, str], float] = {}
        self.asked = 0

    def quality(self, sentence: int, text: str) -> float:
        """Return the sentence metric from 0 to 1, without any rater's noise or bias."""
        if (sentence, text) not in self._cache:
            if len(self._cache) == _CACHE_SIZE:
                self._cache.clear()
            context = self._contexts[sentence]
            [self._cache[sentence, text]] = self._metric([context], [text.lower() if self._fold else text])
        return self._cache[sentence, text]

    def rate(self, sentence: int, text: str) -> float:
        """Return the quality as a simulated rater perceives it."""
        self.asked += 1
        return self._raters.perceive(self.quality(sentence, text))


class LinearMethod(ABC):
    """`units` [D] gives the step size of each feature, and `rate_factor` scales the optimiser's default rate."""

    rate_factor: ClassVar[float] = 1.0
    regularisation = 0.0
    """The default strength of the penalty that keeps the weights near the starting weights."""

    def __init__(self, spaces: Sequence[OutputSpace], settings: RerankSettings, units: Floats, seed: int):
        self.spaces, self.settings, self.units, self.rng = spaces, settings, units, np.random.default_rng(seed)

    @abstractmethod
    def epoch(self, weights: Floats) -> Iterator[Gradient]:
        """Yield the gradients of one pass. The caller changes `weights` in place after each."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of gradients in a pass."""

    @property
    @abstractmethod
    def judgements(self) -> int:
        """The number of ratings or choices that the method has received."""
