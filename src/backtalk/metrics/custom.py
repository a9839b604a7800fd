"""A metric made from a user's function of one translation and one reference."""

from collections.abc import Callable, Sequence

from backtalk.metrics.metric import Floats, Metric, ratio
from backtalk.metrics.plugins import call_for_number


class CustomMetric(Metric):
    """The mean of `function(translation, reference)`, on the function's own scale.

    Higher is better, unless the function has the attribute `higher_is_better = False`.
    Statistics: the value for the best reference, and 1.
    """

    width = 2

    def __init__(self, name: str, function: Callable[[str, str], float]) -> None:
        super().__init__(f"function:{name}")
        self.name = name
        self.higher_is_better = bool(getattr(function, "higher_is_better", True))
        self._function = function

    def _count(self, translation: str, references: Sequence[str]) -> Sequence[float]:
        best = max if self.higher_is_better else min
        return best(call_for_number(self.name, self._function, translation, each) for each in references), 1

    def score(self, totals: Floats) -> Floats:
        return ratio(totals[..., 0], totals[..., 1])
