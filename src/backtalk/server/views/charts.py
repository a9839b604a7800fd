"""The coordinates of the dashboard's charts, in percent of the plot, so that their labels keep their size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from backtalk.results.trials import Trial, TrialPoint

Point = tuple[float, float]
Tick = tuple[float, str]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, low: float, high: float, steps: Sequence[float]) -> "Axis":
        """Return an axis that holds the range, with the first of `steps` that gives at most five intervals."""
        step = next((each for each in steps if math.ceil(high / each) - math.floor(low / each) <= 5), steps[-1])
        first, last = math.floor(low / step), math.ceil(high / step)
        return cls(step * min(first, last - 1), step * last, step)

    def y(self, value: float) -> float:
        """Return the distance from the top. A value outside the axis is drawn at its edge."""
        return round(min(100, max(0, 100 * (self.high - value) / (self.high - self.low))), 2)

    def ticks(self, spec: str) -> list[Tick]:
        values = (round(self.low + self.step * n, 6) for n in range(round((self.high - self.low) / self.step) + 1))
        return [(self.y(value), format(value, spec).replace("-", "−") if value else "0") for value in values]


@dataclass(frozen=True)
class IntervalChart:
    """A trial's interval by the number of votes. `zero` is the height of no difference."""

    band: list[Point]
    zero: float
    y_ticks: list[Tick]
    x_ticks: list[Tick]


def interval_chart(trial: Trial) -> IntervalChart | None:
    points = [each for each in trial.history if 0 < each.votes < trial.votes]
    points = [*points, TrialPoint(trial.votes, trial.interval)]
    if len(points) < 2:
        return None
    # The first intervals span the whole scale, and would squeeze the later ones into a line.
    reach = min(4, max(0.1, 1.5 * (trial.interval[1] - trial.interval[0]), *(1.1 * abs(end) for end in trial.interval)))
    axis = Axis.around(-reach, reach, (0.05, 0.1, 0.25, 0.5, 1, 2))
    xs = [round(100 * each.votes / trial.votes, 2) for each in points]
    lower, upper = ([(x, axis.y(each.interval[end])) for x, each in zip(xs, points, strict=True)] for end in (0, 1))
    x_ticks: list[Tick] = [(0, "0"), (50, f"{trial.votes // 2:,}"), (100, f"{trial.votes:,} votes")]
    return IntervalChart([*upper, *reversed(lower)], axis.y(0), axis.ticks("+g"), x_ticks)
