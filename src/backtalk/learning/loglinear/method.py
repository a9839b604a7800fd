"""What a log-linear method is, and the simulated raters whom it may ask."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from backtalk.evidence.metrics.metric import Floats
from backtalk.evidence.metrics.rewards import MetricReward
from backtalk.feedback.rewards import RewardContext
from backtalk.learning.loglinear.space import Ints, Space
from backtalk.learning.simulation.raters import SimulatedRaters
from backtalk.settings import RaterSettings, RerankSettings

_REMEMBERED = 2_000_000


class Gradient(NamedTuple):
    """Of what is maximised, by the weights of some features."""

    columns: Ints
    values: Floats


class ReferenceRaters:
    """They hold the references, and a learner gets only their scores. `asked` counts those."""

    def __init__(self, references: Sequence[Sequence[str]], habits: RaterSettings, settings: RerankSettings, seed: int):
        self._fold = bool(settings.ignore_case)
        self._goals = [
            RewardContext("", tuple(each.lower() if self._fold else each for each in own)) for own in references
        ]
        self._metric = MetricReward.named(habits.metric, settings.language)
        self._panel = SimulatedRaters("score", habits, settings.language, seed)
        self._known: dict[tuple[int, str], float] = {}
        self.asked = 0

    def quality(self, sentence: int, text: str) -> float:
        """Return the metric itself, from 0 to 1."""
        if (sentence, text) not in self._known:
            if len(self._known) == _REMEMBERED:
                self._known.clear()
            [self._known[sentence, text]] = self._metric(
                [self._goals[sentence]], [text.lower() if self._fold else text]
            )
        return self._known[sentence, text]

    def rate(self, sentence: int, text: str) -> float:
        """Return it as one of them perceives it."""
        self.asked += 1
        return self._panel.perceive(self.quality(sentence, text))


class LinearMethod(ABC):
    """`units` [D] are the features', and `rate_factor` scales the optimiser's usual rate."""

    rate_factor: ClassVar[float] = 1.0
    regularisation = 0.0
    """How strongly it is pulled back to the starting weights, unless the settings say."""

    def __init__(self, spaces: Sequence[Space], settings: RerankSettings, units: Floats, seed: int):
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
        """How many ratings or choices it has had."""
