"""Filters that set raters and items aside, and their effect on agreement (Kreutzer, 2020, Fig. 12 and 27)."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from backtalk.evidence.audit.answers import Answers, unpair
from backtalk.evidence.audit.coefficients import NO_SPREAD, Floats, alpha, means, totals
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.raters import RaterProfiles
from backtalk.results.audit import Cut, DisputedItem, FilterCurve
from backtalk.settings import LearnSettings

# The setting of each filter, and the reason that is stored for the records that the filter sets aside.
FILTERS = {
    "min_consistency": "is by a rater who is not consistent enough",
    "min_agreement": "is by a rater who agrees too little with the others",
    "max_item_variance": "is about a translation that raters dispute",
}
FLAGGED = "is by a rater whom the audit flags"
_THRESHOLDS = [step / 20 for step in range(21)]
# A threshold qualifies if it keeps `_MIN_KEPT` of the judgements and adds `_MIN_GAIN` to α. The mildest threshold whose
# gain is within `_NEAR_BEST` of the best gain is suggested.
_MIN_KEPT, _MIN_GAIN, _NEAR_BEST = 0.7, 0.05, 0.02
_LISTED = 5


def set_aside(log: FeedbackLog, profiles: list[RaterProfiles], settings: LearnSettings) -> dict[int, str]:
    """Return the numbers of the records that the settings filter out, each with the reason."""
    numbers, reasons = log.coded["number"], dict[int, str]()
    for setting, reason in reversed(FILTERS.items()):
        if (threshold := getattr(settings, setting)) is not None:
            for each in profiles:
                rows = each.answers.row[_fails(_measure(each, setting), setting, threshold)]
                reasons |= dict.fromkeys(numbers[rows].tolist(), reason)
    if settings.drop_flagged:
        flagged = np.isin(log.coded["rater"], [rater for each in profiles for rater in each.faults])
        reasons |= dict.fromkeys(numbers[flagged].tolist(), FLAGGED)
    return reasons


def filter_curves(profiles: RaterProfiles, kinds: Collection[RaterProfiles]) -> list[FilterCurve]:
    """Return α by threshold for each filter that has data. A suggested threshold must suit all `kinds`."""
    before, curves = profiles.answers.inter_alpha(), []
    for setting in FILTERS if before is not None else ():
        measure, cuts = _measure(profiles, setting), dict[float, Cut]()
        if np.isnan(measure).all():
            continue
        for threshold in _THRESHOLDS[:: -1 if setting.startswith("max") else 1]:
            cuts[threshold] = cut(profiles.answers, _fails(measure, setting, threshold), threshold)
        gains = {each: each.inter_alpha - (before or 0.0) for each in cuts.values() if each.inter_alpha is not None}
        measures = [_measure(kind, setting) for kind in kinds if len(kind.answers)]
        qualified = {
            each: gain
            for each, gain in gains.items()
            if gain >= _MIN_GAIN
            and all(_fails(values, setting, each.threshold).mean() <= 1 - _MIN_KEPT for values in measures)
        }
        suggested = next(
            (each for each, gain in qualified.items() if gain >= max(qualified.values()) - _NEAR_BEST), None
        )
        curves.append(FilterCurve(setting, [cuts[threshold] for threshold in _THRESHOLDS], suggested))
    return curves


def cut(answers: Answers, dropped: NDArray[np.bool_], threshold: float) -> Cut:
    # A filter drops all of a rater's judgements of an item together, so the earliest judgements stay the same.
    kept = answers.first.where(~dropped[answers.repetition == 0])
    return Cut(threshold, alpha(kept.item, kept.value, kept.level), float(1 - dropped.mean()))


def extreme_items(log: FeedbackLog, answers: Answers, choices: bool) -> tuple[list[DisputedItem], list[DisputedItem]]:
    """Return the items with the most variance between raters, and those with the least (Tables 42 and 43)."""
    shared = answers.shared
    variance, count = _variances(shared), totals(shared.unit)

    def describe(unit: int) -> DisputedItem:
        judged = shared.where(shared.unit == unit)
        first, second = unpair(int(judged.item[0]))
        source, text = log.texts(first if choices else second)
        other = log.texts(second)[1] if choices else None
        return DisputedItem(source, text, other, sorted(judged.value.tolist()), float(np.sqrt(variance[unit])))

    # Two raters can differ widely by chance, so an item with more raters gets more weight.
    most = [
        unit for unit in np.argsort(-variance * (1 - 1 / count), kind="stable")[:_LISTED] if variance[unit] > NO_SPREAD
    ]
    least = [unit for unit in np.lexsort((-count, variance.round(9)))[:_LISTED] if unit not in most]
    return list(map(describe, most)), list(map(describe, least))


def _fails(measure: Floats, setting: str, threshold: float) -> NDArray[np.bool_]:
    return measure.round(9) > threshold if setting.startswith("max") else measure.round(9) < threshold


def _measure(profiles: RaterProfiles, setting: str) -> Floats:
    """Return, for each judgement, the value that the filter compares with its threshold. NaN always passes."""
    answers = profiles.answers
    if setting == "max_item_variance":
        variance = _variances(answers.first)
        largest = np.nan_to_num(variance).max(initial=0.0)
        return variance[answers.unit] / (largest if largest > NO_SPREAD else np.nan)
    by_rater = profiles.consistency if setting == "min_consistency" else profiles.agreement
    return np.append(by_rater, np.nan)[answers.rater]


def _variances(answers: Answers) -> Floats:
    """Return the sample variance of each unit's values, or NaN for a unit with a single value."""
    count = totals(answers.unit)
    squares = totals(answers.unit, (answers.value - means(answers.unit, answers.value)[answers.unit]) ** 2)
    return np.where(count > 1, squares / (count - 1).clip(1), np.nan)
