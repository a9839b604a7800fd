"""Comparing the modes of feedback: reliability (Kreutzer, 2020, §5.2.1), effort (Fig. 15) and rates (Table 28)."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy import stats

from backtalk.evidence.audit.agreement import consistencies
from backtalk.evidence.audit.answers import Answers
from backtalk.evidence.audit.coefficients import NO_SPREAD, Floats, alphas, totals
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.results.audit import Comparison, CorrectionRate, Difference, Sample

_MAX_COMPARED_RATERS, _MIN_SHARED = 25, 5
_MAX_MODES = 8


def compare_modes(log: FeedbackLog, modes: Mapping[str, Answers]) -> list[Comparison]:
    """Compare the reliability of the readings in `modes`, and the effort of each combination of feedback kinds."""
    mode = log.coded["mode"]
    used = np.argsort(-totals(mode), kind="stable")[: min(_MAX_MODES, len(np.unique(mode)))].tolist()
    reliability = {
        "α of two raters": {name: _pair_alphas(answers) for name, answers in modes.items()},
        "own α of a rater": {
            name: consistencies(answers, len(log.raters)) for name, answers in modes.items() if "normalised" not in name
        },
    }
    others = {
        "seconds": {log.labels[each]: log.measured["seconds"][mode == each] for each in used},
        "KSMR": {log.labels[each]: log.measured["ksmr"][mode == each] for each in used},
        "correction rate": {str(kind): log.answers[kind].value for kind in log.wrong_words if kind in log.answers},
    }
    found = [compare(measure, samples) for measure, samples in (reliability | others).items()]
    return [each for each in found if len(each.modes) > (each.measure not in ("seconds", "KSMR"))]


def compare(measure: str, samples: Mapping[str, Floats]) -> Comparison:
    """Summarise a measure in each mode, and test the differences of the samples that vary. NaN is ignored."""
    samples = {mode: known for mode, values in samples.items() if len(known := values[~np.isnan(values)])}
    modes = {
        mode: Sample(len(values), float(values.mean()), np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95]).tolist())
        for mode, values in samples.items()
    }
    varied = {mode: values for mode, values in samples.items() if values.var() > NO_SPREAD}
    if len(varied) < 2:
        return Comparison(measure, modes, None, None, [])
    anova, tukey = stats.f_oneway(*varied.values()), stats.tukey_hsd(*varied.values())
    differences = [
        Difference(
            first,
            second,
            float(tukey.statistic[here, there]),
            float(stats.ttest_ind(varied[first], varied[second], equal_var=False).pvalue),
            float(tukey.pvalue[here, there]),
        )
        for (here, first), (there, second) in combinations(enumerate(varied), 2)
    ]
    return Comparison(measure, modes, float(anova.statistic), float(anova.pvalue), differences)


def correction_rates(log: FeedbackLog) -> dict[str, CorrectionRate]:
    rates = {}
    for kind, by_row in log.wrong_words.items():
        if words := sum(map(len, by_row.values())):
            wrong = [sum(flags) for flags in by_row.values()]
            rates[str(kind)] = CorrectionRate(sum(wrong), words - sum(wrong), sum(wrong) / words, wrong.count(0))
    return rates


def _pair_alphas(answers: Answers) -> Floats:
    """Return α for each pair of the most active raters who share enough items."""
    shared = answers.shared.named
    most_active = np.argsort(-totals(shared.rater), kind="stable")[:_MAX_COMPARED_RATERS]
    by_rater = [shared.where(shared.rater == rater) for rater in most_active]
    found = []
    for first, second in combinations(by_rater, 2):
        items, here, there = np.intersect1d(first.item, second.item, assume_unique=True, return_indices=True)
        if len(items) >= _MIN_SHARED:
            units, values = np.tile(items, 2), np.concatenate([first.value[here], second.value[there]])
            found.append(alphas(np.zeros_like(units), units, values, answers.level, 1)[0])
    return np.array(found, dtype=float)
