"""What `audit` returns. None stands for a measure that the feedback cannot give."""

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
    """Krippendorff's α for one way of reading a kind of feedback, with 95% bootstrap intervals.

    Attributes:
        shared_items: how many items two or more raters judged.
        second_opinions: how many judgements those have beyond their first.
        inter_alpha: between raters, over each one's earliest judgement of an item.
        intra_alpha: the mean of each rater's own α over the items that they judged again.
        intra_spread: the population standard deviation of these.
        intra_raters: how many raters have one.
        retest_alpha: one α over all raters' repeats, if there are 20. A mean of many small ones is biased downward.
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
    """How often the translation shown first won, among the choices that were no tie."""

    first_share: float
    interval: Interval
    p: float
    pairs_in_both_orders: int


@dataclass(frozen=True)
class Scale:
    """How the judgements lie, from 0 to 1. `histogram` has a count for each level, or else for each tenth."""

    histogram: list[int]
    labels: list[str]
    mean: float
    skewness: float | None
    commonest_share: float


@dataclass(frozen=True)
class Cut:
    """The agreement and the share of the judgements that a filter leaves at one threshold."""

    threshold: float
    inter_alpha: float | None
    kept: float


@dataclass(frozen=True)
class FilterCurve:
    """`setting` names the filter in `[learn]`. `suggested` is None if no threshold is worth its cost."""

    setting: str
    cuts: list[Cut]
    suggested: Cut | None


@dataclass(frozen=True)
class DisputedItem:
    """`values` run from 0 to 1; for a choice, from -1 if `other` won to 1 if `translation` did."""

    source: str
    translation: str
    other: str | None
    values: list[float]
    deviation: float


@dataclass(frozen=True)
class KindAudit:
    """One kind of feedback.

    Attributes:
        readings: agreement by each way of reading it. The first gives `inter_alpha` and `intra_alpha`.
        length_correlation: Spearman's, of the judgements with the translation's length.
        unflagged: what is left without the flagged raters, if there are any.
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
    """One rater in one kind of feedback.

    Attributes:
        bias: how far above the others they judge the same items, as a share of the scale. For choices, the share
            that went to the translation shown first, less a half.
        consistency: their own α, over the items that they judged again.
        agreement: Pearson's correlation with the mean of the others, over `shared_items`.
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
    """Spearman's correlation of two sources of judgement over the items that they share."""

    first: str
    second: str
    items: int
    spearman: float
    interval: Interval


@dataclass(frozen=True)
class Sample:
    """`quantiles` are those at 5, 25, 50, 75 and 95%."""

    size: int
    mean: float
    quantiles: list[float]


@dataclass(frozen=True)
class Difference:
    """The mean of `first` less that of `second`, with Welch's test and Tukey's."""

    first: str
    second: str
    difference: float
    welch_p: float
    tukey_p: float


@dataclass(frozen=True)
class Comparison:
    """One measure in each mode of feedback, with a one-way ANOVA if two modes vary."""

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
    """How many users' ratings experts checked, and the share that they upheld: in all, and from 1 to 5 stars."""

    ratings: int
    experts: int
    upheld: float
    upheld_by_stars: dict[str, float]
    fleiss_kappa: float | None


@dataclass(frozen=True)
class Visitors:
    """How many records are anonymous, what was decided on them, and how much a version learned from them.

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
    """`raters` has the flagged ones first, and then the busiest. `visitors` is None if no record is anonymous."""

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
