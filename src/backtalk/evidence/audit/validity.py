"""Whether the feedback measures translation quality: checks against experts, references, length and position.

See Kreutzer (2020, §4.1.1).
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import stats

from backtalk.evidence.audit.agreement import MAX_CATEGORIES, as_choices
from backtalk.evidence.audit.answers import Answers, unpair
from backtalk.evidence.audit.coefficients import NO_SPREAD, Floats, Ints, codes, fleiss_kappa, means, totals
from backtalk.evidence.audit.log import FeedbackLog, Numbering, normalise_text
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.metrics.correlation import spearman
from backtalk.feedback.campaign_tasks import TaskItem
from backtalk.feedback.record import Kind
from backtalk.results.audit import Correlation, ExpertChecks, Position, Scale

EXPERTS, REFERENCES = "experts", "chrF against references"
_MIN_ITEMS = 10
_MAX_SCORED = 2000

ItemScores = tuple[Ints, Floats]
"""Sorted item numbers, and the mean score of each item. Higher is better."""


def length_correlation(log: FeedbackLog, kind: Kind) -> float | None:
    """Return Spearman's ρ of the judgements with translation length or, for choices, with the length difference."""
    answers = log.answers[kind].first
    first, second = unpair(answers.item)
    lengths = log.lengths[first] - log.lengths[second] if kind == "preference" else log.lengths[second]
    return spearman(answers.value, lengths) if len(np.unique(lengths)) >= _MIN_ITEMS else None


def position_bias(log: FeedbackLog, choices: Answers) -> Position | None:
    shown = log.as_shown(choices)
    if not shown.any():
        return None
    test = stats.binomtest(int((shown > 0).sum()), int((shown != 0).sum()))
    swapped = means(choices.unit, log.coded["swapped"][choices.row].astype(float))
    low, high = test.proportion_ci(method="wilson")
    both = int(((swapped > 0) & (swapped < 1)).sum())
    return Position(float(test.statistic), (float(low), float(high)), float(test.pvalue), both)


def describe_scale(log: FeedbackLog, kind: Kind) -> Scale | None:
    values = log.answers[kind].value
    if kind == "preference" or not len(values):
        return None
    low, high = log.scales.most_common(1)[0][0] if kind == "rating" and len(log.scales) == 1 else (0, 1)
    given = values * (high - low)
    if kind == "rating" and high - low < MAX_CATEGORIES and np.allclose(given, given.round()):
        counts = np.bincount(given.round().astype(int), minlength=int(high - low) + 1)
        labels = [f"{low + step:g}" for step in range(len(counts))]
    else:
        counts = np.bincount((values * 10 + 1e-9).astype(int).clip(max=9), minlength=10)
        labels = [f"{low + (high - low) * tenth / 10:g}+" for tenth in range(10)]
    centred = values - values.mean()
    skewness = float((centred**3).mean() / values.std() ** 3) if values.var() > NO_SPREAD else None
    return Scale(
        counts.tolist(), labels, float(values.mean()), skewness, float(totals(codes(values)).max() / len(values))
    )


def validity_correlations(
    log: FeedbackLog, experts: Collection[int], references: Sequence[tuple[str, str]], language: str
) -> list[Correlation]:
    """Correlate each kind of feedback from each group of raters with all the others, and with chrF on references.

    The groups are the experts and the remaining raters. Without experts, records are grouped by their origin.
    """
    single: dict[str, ItemScores] = {}
    paired: dict[str, ItemScores] = {}
    for kind, answers in log.answers.items():
        for group, in_group in _groups(log, answers.first, experts):
            # Markings and corrections count wrong words, so lower is better.
            quality = -in_group.value if kind in log.wrong_words else in_group.value
            (paired if kind == "preference" else single)[f"{kind}{group}"] = _item_scores(
                replace(in_group, value=quality)
            )
            if kind == "rating" and "preference" in log.answers:
                paired[f"re-paired rating{group}"] = _item_scores(as_choices(log, in_group))
    correlations = [*_correlate(single), *_correlate(paired)]
    known = {source: list(dict.fromkeys(texts)) for source, texts in log.corrections.items()}
    given: dict[int, list[str]] = {}
    for source, reference in references:
        given.setdefault(log.sources.numbers.get(normalise_text(source), -1), []).append(reference)
    for name, scores in (single | paired).items():
        # A correction is not an independent reference for the translation that it corrects.
        texts = given if name.startswith("correction") else known | given
        if texts:
            scored = _chrf_scores(log, scores[0], texts, language, name in paired)
            correlations += _correlate({name: scores, REFERENCES: scored})
    return correlations


def _groups(log: FeedbackLog, answers: Answers, experts: Collection[int]) -> Iterator[tuple[str, Answers]]:
    if experts:
        expert = np.isin(answers.rater, list(experts))
        yield " by the others", answers.where(~expert)
        yield f" by {EXPERTS}", answers.where(expert)
        return
    origins = np.unique(log.coded["origin"]).tolist()
    for origin in origins:
        group = f" by {log.labels[origin]} raters" if len(origins) > 1 else ""
        yield group, answers.where(log.coded["origin"][answers.row] == origin)


def _item_scores(answers: Answers) -> ItemScores:
    return np.unique(answers.item), means(answers.unit, answers.value)


def _chrf_scores(
    log: FeedbackLog, items: Ints, references: Mapping[int, list[str]], language: str, paired: bool
) -> ItemScores:
    """Return the chrF of a sample of the items. For a pair, return the first item's chrF minus the second's."""
    items = items[[log.items[item][0] in references for item in unpair(items)[1].tolist()]] if len(items) else items
    items = np.sort(np.random.default_rng(0).permutation(items)[:_MAX_SCORED])
    if len(items) < _MIN_ITEMS:
        return items[:0], np.zeros(0)
    chrf = get_metric("chrF", language)

    def scores(numbers: Ints) -> Floats:
        sources, texts = zip(*map(log.items.__getitem__, numbers.tolist()), strict=True)
        return np.asarray(chrf.score(chrf.statistics(texts, [references[source][:4] for source in sources])))

    first, second = unpair(items)
    return items, scores(first) - scores(second) if paired else scores(second)


def _correlate(scorings: Mapping[str, ItemScores]) -> Iterator[Correlation]:
    for (first, (items, values)), (second, (other_items, other_values)) in combinations(scorings.items(), 2):
        shared, here, there = np.intersect1d(items, other_items, assume_unique=True, return_indices=True)
        if len(shared) >= _MIN_ITEMS and (rho := spearman(values[here], other_values[there])) is not None:
            # Fisher's z, with the variance that Bonett and Wright (2000) give for ranks.
            z, margin = math.atanh(rho * (1 - 1e-12)), 1.96 * math.sqrt((1 + rho**2 / 2) / (len(shared) - 3))
            yield Correlation(first, second, len(shared), rho, (math.tanh(z - margin), math.tanh(z + margin)))


def summarise_checks(checks: Sequence[tuple[str, TaskItem, bool]]) -> ExpertChecks | None:
    """Summarise experts' checks. Each expert's first check counts, and a rating is upheld if most experts agree."""
    ratings, first = Numbering[TaskItem](), dict[tuple[str, int], bool]()
    for expert, item, agrees in checks:
        first.setdefault((expert, ratings(item)), agrees)
    if not first:
        return None
    unit, value = np.array([rating for _, rating in first]), np.array(list(first.values()), dtype=float)
    upheld = means(unit, value) > 0.5
    stars = np.array(
        [1 + round(4 * ((r.rating or 0) - r.scale[0]) / (r.scale[1] - r.scale[0])) for r in ratings.distinct if r.scale]
    )
    return ExpertChecks(
        ratings=len(ratings),
        experts=len({expert for expert, _ in first}),
        upheld=float(upheld.mean()),
        upheld_by_stars={str(each): float(upheld[stars == each].mean()) for each in np.unique(stars)},
        fleiss_kappa=fleiss_kappa(unit, value),
    )


def explain_checks(checks: ExpertChecks) -> str:
    by_stars = ", ".join(f"{share:.0%} at {stars} of 5" for stars, share in checks.upheld_by_stars.items())
    kappa = "" if checks.fleiss_kappa is None else f" Among the experts, κ is {checks.fleiss_kappa:.2f}."
    upheld = f"Experts upheld {checks.upheld:.0%} of the {checks.ratings:,} ratings that they checked"
    return f"{upheld}; by stars, {by_stars}.{kappa}"
