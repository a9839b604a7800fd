"""The geometry of small SVG plots. `templates/plots.html` draws them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean
from typing import Any

WIDTH, HEIGHT = 420, 210
LEFT, RIGHT, TOP, BOTTOM = 44, 402, 10, 172


@dataclass(frozen=True)
class Axis:
    """Maps values to pixels. `ticks` are round numbers that span the values."""

    ticks: list[float]
    first_pixel: float
    last_pixel: float

    @classmethod
    def around(cls, values: Collection[float], first_pixel: float, last_pixel: float, finest: float) -> "Axis":
        low, high = min(values), max(values)
        rough = max((high - low) / 5, finest)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(low / step)
        last = max(first + 1, math.ceil(high / step))
        return cls([round(step * index, 10) for index in range(first, last + 1)], first_pixel, last_pixel)

    def pixel(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.first_pixel + share * (self.last_pixel - self.first_pixel), 1)


@dataclass(frozen=True)
class LinePlot:
    points: Mapping[Any, float]
    x: Axis
    y: Axis
    width: int = WIDTH
    height: int = HEIGHT


def line_plot(points: Mapping[int, float], steps: int) -> LinePlot | None:
    if not points:
        return None
    return LinePlot(points, Axis.around([0, steps], LEFT, RIGHT, 1), Axis.around(points.values(), BOTTOM, TOP, 0.01))


Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Band:
    """The mean curve of several runs, and the outline of the area between their minimum and maximum."""

    middle: Points
    outline: Points

    @classmethod
    def of(cls, curves: Sequence[Points]) -> "Band":
        """Combine the curves point by point. A curve that ends early is left out from there on."""
        groups = [[point for point in group if point] for group in zip_longest(*curves)]
        places = [(fmean(x for x, _ in group), [y for _, y in group]) for group in groups]
        outline = [(x, min(ys)) for x, ys in places] + [(x, max(ys)) for x, ys in reversed(places)]
        return cls([(x, fmean(ys)) for x, ys in places], outline)


@dataclass(frozen=True)
class BandPlot:
    bands: Mapping[str, Band]
    x: Axis
    y: Axis
    width: int = WIDTH
    height: int = HEIGHT

    def path(self, points: Points) -> str:
        return " ".join(f"{self.x.pixel(x)},{self.y.pixel(y)}" for x, y in points)


def band_plot(bands: Mapping[str, Band]) -> BandPlot | None:
    if not (points := [point for band in bands.values() for point in band.outline]):
        return None
    xs, ys = zip(*points, strict=True)
    return BandPlot(bands, Axis.around([0, *xs], LEFT, RIGHT, 1), Axis.around(ys, BOTTOM, TOP, 0.01))
