"""Setting aside raters and items, and what that does to agreement (Kreutzer, 2020, Fig. 12 and 27)."""

from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from backtalk.evidence.audit.answers import Answers, unpair
from backtalk.evidence.audit.coefficients import NO_SPREAD, Floats, alpha, means, totals
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.raters import Profiles
from backtalk.results.audit import Cut, DisputedItem, FilterCurve
from backtalk.settings import LearnSettings

# Each filter's setting, and the reason that it gives.
FILTERS = {
    "min_consistency": "is by a rater who is not consistent enough",
    "min_agreement": "is by a rater who agrees too little with the others",
    "max_item_variance": "is about a translation that raters dispute",
}
FLAGGED = "is by a rater whom the audit flags"
_THRESHOLDS = [step / 20 for step in range(21)]
# A threshold is suggested if it keeps this much, and adds this much to α. Of those near the best, the mildest is.
_LEAST_KEPT, _LEAST_GAIN, _NEAR = 0.7, 0.05, 0.02
_LISTED = 5


def set_aside(log: FeedbackLog, profiles: list[Profiles], settings: LearnSettings) -> dict[int, str]:
    """Return the numbers of the records that the settings filter out, each with the reason."""

    def by_reason() -> Iterator[tuple[str, NDArray[np.int64]]]:
        for setting, reason in reversed(FILTERS.items()):
            if (threshold := getattr(settings, setting)) is not None:
                yield from ((reason, each.answers.row[_fails(each, setting, threshold)]) for each in profiles)
        if settings.drop_flagged:
            flagged = [rater for each in profiles for rater in each.faults]
            yield FLAGGED, np.flatnonzero(np.isin(log.coded["rater"], flagged))

    return {number: reason for reason, rows in by_reason() for number in log.coded["number"][rows].tolist()}


def trace_filters(profiles: Profiles, kinds: Collection[Profiles]) -> list[FilterCurve]:
    """Return the curve of each filter that has anything to go by. A setting holds for all `kinds`."""
    before, curves = profiles.answers.inter_alpha(), []
    for setting in FILTERS if before is not None else ():
        measure, cuts = _measure(profiles, setting), dict[float, Cut]()
        if np.isnan(measure).all():
            continue
        for threshold in _THRESHOLDS[:: -1 if setting.startswith("max") else 1]:
            cuts[threshold] = cut(profiles.answers, _beyond(measure, setting, threshold), threshold)
        gains = {each: each.inter_alpha - (before or 0.0) for each in cuts.values() if each.inter_alpha is not None}
        measures = [_measure(kind, setting) for kind in kinds if len(kind.answers)]
        worthy = {
            each: gain
            for each, gain in gains.items()
            if gain >= _LEAST_GAIN
            and all(_beyond(own, setting, each.threshold).mean() <= 1 - _LEAST_KEPT for own in measures)
        }
        suggested = next((each for each, gain in worthy.items() if gain >= max(worthy.values()) - _NEAR), None)
        curves.append(FilterCurve(setting, [cuts[threshold] for threshold in _THRESHOLDS], suggested))
    return curves


def cut(answers: Answers, dropped: NDArray[np.bool_], threshold: float) -> Cut:
    # All showings of an item by a rater go together, so the earliest stay the earliest.
    kept = answers.first.where(~dropped[answers.showing == 0])
    return Cut(threshold, alpha(kept.item, kept.value, kept.level), float(1 - dropped.mean()))


def extreme_items(log: FeedbackLog, answers: Answers, choices: bool) -> tuple[list[DisputedItem], list[DisputedItem]]:
    """Return the items with the most variance between raters, and those with the least (Tables 42 and 43)."""
    shared = answers.shared
    variance, count = _variances(shared), totals(shared.unit)

    def describe(unit: int) -> DisputedItem:
        own = shared.where(shared.unit == unit)
        first, second = unpair(int(own.item[0]))
        source, text = log.texts(first if choices else second)
        other = log.texts(second)[1] if choices else None
        return DisputedItem(source, text, other, sorted(own.value.tolist()), float(np.sqrt(variance[unit])))

    # Two raters differ widely by chance, so an item with more of them counts for more.
    most = [
        unit for unit in np.argsort(-variance * (1 - 1 / count), kind="stable")[:_LISTED] if variance[unit] > NO_SPREAD
    ]
    least = [unit for unit in np.lexsort((-count, variance.round(9)))[:_LISTED] if unit not in most]
    return list(map(describe, most)), list(map(describe, least))


def _fails(profiles: Profiles, setting: str, threshold: float) -> NDArray[np.bool_]:
    return _beyond(_measure(profiles, setting), setting, threshold)


def _beyond(measure: Floats, setting: str, threshold: float) -> NDArray[np.bool_]:
    return measure.round(9) > threshold if setting.startswith("max") else measure.round(9) < threshold


def _measure(profiles: Profiles, setting: str) -> Floats:
    """Return what the filter goes by for each answer. NaN passes every threshold."""
    answers = profiles.answers
    if setting == "max_item_variance":
        variance = _variances(answers.first)
        largest = np.nan_to_num(variance).max(initial=0.0)
        return variance[answers.unit] / (largest if largest > NO_SPREAD else np.nan)
    by_rater = profiles.consistency if setting == "min_consistency" else profiles.agreement
    return np.append(by_rater, np.nan)[answers.rater]


def _variances(answers: Answers) -> Floats:
    """Return the sample variance of each unit's values, NaN if it has only one."""
    count = totals(answers.unit)
    squares = totals(answers.unit, (answers.value - means(answers.unit, answers.value)[answers.unit]) ** 2)
    return np.where(count > 1, squares / (count - 1).clip(1), np.nan)
