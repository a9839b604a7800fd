"""Users' ratings over time and by version, on one scale of 1 to 5 stars."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from backtalk.results import Interval
from backtalk.server.views.charts import Axis, Tick
from backtalk.storage.database.ratings import DayAndSystem, RatingSums

PERIODS = {30: ("30 days", 1), 182: ("6 months", 7), 1800: ("5 years", 30)}
"""The label of each period, and the days that one point covers, by the period's length in days."""
_MAX_VERSIONS, _MIN_FOR_INTERVAL = 5, 10


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Series:
    """The ratings of one version, or of a group of systems. `interval` is the 95% interval of `mean`."""

    name: str
    version: int | None
    sums: RatingSums
    mean: float
    interval: Interval | None
    dots: list[Dot]


@dataclass(frozen=True)
class RatingsChart:
    days: int
    total: RatingSums
    series: list[Series]
    y_ticks: list[Tick]
    x_ticks: list[Tick]


def day_name(day: int, year: bool = False) -> str:
    when = date(1970, 1, 1) + timedelta(day)
    return f"{when.day} {when:%b}" + f" {when.year}" * year


def ratings_chart(totals: Mapping[DayAndSystem, RatingSums], today: int, days: int | None) -> RatingsChart:
    """Chart the last `days` days. By default, take the shortest period that has most of the ratings."""
    if days is None or days not in PERIODS:
        counts = {n: sum(sums.count for (day, _), sums in totals.items() if 0 <= today - day < n) for n in PERIODS}
        days = next(n for n in PERIODS if 2 * counts[n] >= max(counts.values()))
    width = PERIODS[days][1]
    shown = {key: sums for key, sums in totals.items() if 0 <= today - key[0] < days}
    versions = {system: _version_of(system) for _, system in shown}
    newest = sorted({number for number in versions.values() if number is not None}, reverse=True)[:_MAX_VERSIONS]
    # Each group's sums, by the age of the point.
    groups: dict[int | None, dict[int, RatingSums]] = {number: defaultdict(RatingSums) for number in (*newest, None)}
    for (day, system), sums in shown.items():
        groups.get(versions[system], groups[None])[(today - day) // width] += sums
    means = [sums.stars / sums.count for points in groups.values() for sums in points.values()]
    middle = sum(means) / len(means) if means else 3
    low, high = max(1, min([middle - 0.5, *means])), min(5, max([middle + 0.5, *means]))
    axis, oldest = Axis.around(low, high, (0.5, 1)), days // width - 1
    series = []
    for number, points in groups.items():
        if not points:
            continue
        name = f"Version {number}" if number is not None else "Others" if newest else "All ratings"
        dots = []
        for age, sums in sorted(points.items(), reverse=True):
            when = f"{width} days to " * (width > 1) + day_name(today - age * width, year=True)
            label = f"{name}, {when}: {sums.stars / sums.count:.2f} stars from {sums.count:,}"
            dots.append(Dot(round(100 - 100 * age / oldest, 2), axis.y(sums.stars / sums.count), label))
        total = sum(points.values(), RatingSums())
        series.append(Series(name, number, total, total.stars / total.count, _interval(total), dots))
    ages = oldest, oldest // 2, 0
    x_ticks = [(round(100 - 100 * age / oldest, 2), day_name(today - age * width, days > 365)) for age in ages]
    return RatingsChart(days, sum(shown.values(), RatingSums()), series, axis.ticks("g"), x_ticks)


def _version_of(system: str | None) -> int | None:
    found = re.fullmatch(r"version (\d{1,9})(?:, sampled)?", str(system))
    return int(found[1]) if found else None


def _interval(sums: RatingSums) -> Interval | None:
    if sums.count < _MIN_FOR_INTERVAL:
        return None
    mean = sums.stars / sums.count
    margin = 1.96 * math.sqrt(max(0, sums.squares / sums.count - mean * mean) / (sums.count - 1))
    return max(1, mean - margin), min(5, mean + margin)
