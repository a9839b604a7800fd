"""The results of `audit`. A measure is None if it cannot be computed from the feedback."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from backtalk.results import Interval
from backtalk.results.effects import MixedModel

Reliability = Literal["reliable", "noisy", "unknown"]
Level = Literal["nominal", "ordinal", "interval"]
Fault = Literal["random", "constant", "contrary"]


@dataclass(frozen=True)
class Agreement:
    """Krippendorff's α for one reading of a kind of feedback (such as raw or normalised), with 95% intervals.

    Attributes:
        shared_items: how many items two or more raters judged.
        second_opinions: the number of judgements of the shared items, not counting the first of each item.
        inter_alpha: α between raters, over each rater's earliest judgement of each item.
        intra_alpha: the mean of the raters' intra-rater α, over the items that they judged repeatedly.
        intra_spread: the population standard deviation of the raters' intra-rater α.
        intra_raters: the number of raters who have an intra-rater α.
        retest_alpha: α over all raters' repeats together, given at least 20. `intra_alpha` is biased low on few
            repeats.
    """

    level: Level
    shared_items: int
    second_opinions: int
    inter_alpha: float | None
    inter_interval: Interval | None
    intra_alpha: float | None
    intra_interval: Interval | None
    intra_spread: float | None
    intra_raters: int
    retest_alpha: float | None
    retest_interval: Interval | None


@dataclass(frozen=True)
class Position:
    """Position bias: how often the translation that was shown first won, not counting ties."""

    first_share: float
    interval: Interval
    p: float
    pairs_in_both_orders: int


@dataclass(frozen=True)
class Scale:
    """The distribution of the judgements, scaled from 0 to 1. `histogram` counts each level, or else each tenth."""

    histogram: list[int]
    labels: list[str]
    mean: float
    skewness: float | None
    commonest_share: float


@dataclass(frozen=True)
class Cut:
    """The agreement that remains, and the share of the judgements that is kept, at one threshold of a filter."""

    threshold: float
    inter_alpha: float | None
    kept: float


@dataclass(frozen=True)
class FilterCurve:
    """The effect of the filter `setting` of `[learn]`. `suggested` is None if no threshold gains enough."""

    setting: str
    cuts: list[Cut]
    suggested: Cut | None


@dataclass(frozen=True)
class DisputedItem:
    """An item's judgements. `values` run from 0 to 1 or, for a choice, from -1 (`other` won) to 1 (it lost)."""

    source: str
    translation: str
    other: str | None
    values: list[float]
    deviation: float


@dataclass(frozen=True)
class KindAudit:
    """The audit of one kind of feedback.

    Attributes:
        readings: the agreement for each reading. `inter_alpha` and `intra_alpha` are those of the first reading.
        length_correlation: Spearman's correlation of the judgements with the length of the translation.
        unflagged: the agreement and the share of judgements that remain without the flagged raters, if any.
        undisputed: the items that raters agree on most.
    """

    verdict: Reliability
    reasons: list[str]
    next_step: str
    records: int
    items: int
    raters: int
    inter_alpha: float | None
    intra_alpha: float | None
    fleiss_kappa: float | None
    readings: dict[str, Agreement]
    position: Position | None
    scale: Scale | None
    length_correlation: float | None
    unflagged: Cut | None
    filters: list[FilterCurve]
    disputed: list[DisputedItem]
    undisputed: list[DisputedItem]


@dataclass(frozen=True)
class Habits:
    """How one rater behaves in one kind of feedback.

    Attributes:
        bias: how much higher than the other raters this rater judges the same items, as a share of the scale. For
            choices, the share that went to the translation shown first, minus 0.5.
        consistency: the intra-rater α, over the items that the rater judged repeatedly.
        agreement: Pearson's correlation with the mean of the other raters, over the `shared_items`.
        seconds: the median time for a judgement.
    """

    records: int
    shared_items: int
    bias: float | None
    consistency: float | None
    agreement: float | None
    seconds: float | None
    fault: Fault | None


@dataclass(frozen=True)
class RaterAudit:
    rater: str
    flagged: bool
    reason: str | None
    records: int
    kinds: dict[str, Habits]


@dataclass(frozen=True)
class Correlation:
    """Spearman's correlation of two sets of judgements, such as ratings and chrF, over their shared items."""

    first: str
    second: str
    items: int
    spearman: float
    interval: Interval


@dataclass(frozen=True)
class Sample:
    """A summary of the values of a measure. `quantiles` are at 5, 25, 50, 75 and 95%."""

    size: int
    mean: float
    quantiles: list[float]


@dataclass(frozen=True)
class Difference:
    """The mean in mode `first` minus the mean in mode `second`, with the p-values of Welch's and Tukey's tests."""

    first: str
    second: str
    difference: float
    welch_p: float
    tukey_p: float


@dataclass(frozen=True)
class Comparison:
    """One measure in each mode of feedback, with a one-way ANOVA if the values vary in at least two modes."""

    measure: str
    modes: dict[str, Sample]
    anova_f: float | None
    anova_p: float | None
    differences: list[Difference]


@dataclass(frozen=True)
class CorrectionRate:
    """How many words were marked or edited in one mode, and how many translations were left as they were."""

    wrong_words: int
    right_words: int
    rate: float
    untouched: int


@dataclass(frozen=True)
class ExpertChecks:
    """The number of ratings that experts checked, and the share that they upheld, overall and by 1 to 5 stars."""

    ratings: int
    experts: int
    upheld: float
    upheld_by_stars: dict[str, float]
    fleiss_kappa: float | None


@dataclass(frozen=True)
class Visitors:
    """The number of anonymous records, how they were moderated, and how many of them a version learned from.

    Attributes:
        version: the current version, or the newest while version 0 is current. None if there is only version 0.
        learned: how many records that version learned from; `learned_anonymous` of them are anonymous.
    """

    records: int
    awaiting_approval: int
    approved: int
    rejected: int
    version: int | None
    learned: int
    learned_anonymous: int

    @property
    def summary(self) -> str:
        counts = (
            f"{self.records:,} records are anonymous: {self.awaiting_approval:,} wait for approval, "
            f"{self.approved:,} are approved and {self.rejected:,} are rejected."
        )
        learned = f"learned from {self.learned:,} records, {self.learned_anonymous:,} of them anonymous."
        return f"{counts} Version {self.version} {learned}" if self.version else counts


@dataclass(frozen=True)
class Audit:
    """The result of `audit`. `raters` lists flagged raters first, and then the most active.

    `visitors` is None if no record is anonymous.
    """

    verdict: Reliability
    reasons: list[str]
    next_step: str
    records: int
    kinds: dict[str, KindAudit]
    raters: list[RaterAudit]
    validity: list[Correlation]
    expert_checks: ExpertChecks | None
    comparisons: list[Comparison]
    correction_rates: dict[str, CorrectionRate]
    models: dict[str, MixedModel]
    report: Path
    visitors: Visitors | None = None
