"""Each rater's bias, consistency and agreement in one kind of feedback, and the list of all raters."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from backtalk.evidence.audit.agreement import consistencies
from backtalk.evidence.audit.answers import UNNAMED
from backtalk.evidence.audit.coefficients import NO_SPREAD, Floats, Ints, means, totals
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.unreliable_raters import find_unreliable_raters
from backtalk.feedback.record import Kind
from backtalk.results.audit import Fault, Habits, RaterAudit

_MIN_SHARED = 5


class RaterProfiles:
    """Measures of all raters in one kind of feedback. Each array has an entry per rater, which is NaN if unknown."""

    def __init__(self, log: FeedbackLog, kind: Kind, experts: Collection[int] = ()):
        self._experts = experts
        self._log, self._kind, self._size = log, kind, len(log.raters)
        self.answers = log.answers[kind]

    @cached_property
    def faults(self) -> dict[int, Fault]:
        if self._kind == "query":
            # A rater who searches for other words than most people is not unreliable.
            return {}
        shown = self._log.as_shown(self.answers) if self._kind == "preference" else self.answers.value
        found = find_unreliable_raters(self.answers, shown, self._log.coded["scale"][self.answers.row], self._size)
        return {rater: fault for rater, fault in found.items() if rater not in self._experts}

    @cached_property
    def consistency(self) -> Floats:
        return consistencies(self.answers, self._size)

    @cached_property
    def agreement(self) -> Floats:
        rater, values, consensus = self._against_others
        values, consensus = (each - means(rater, each, self._size)[rater] for each in (values, consensus))
        spread = np.sqrt(totals(rater, values**2, self._size) * totals(rater, consensus**2, self._size))
        known = (spread > NO_SPREAD) & (totals(rater, size=self._size) >= _MIN_SHARED)
        return np.where(known, totals(rater, values * consensus, self._size) / spread.clip(NO_SPREAD), np.nan).clip(
            -1, 1
        )

    def habits(self) -> dict[int, Habits]:
        named, (rater, values, consensus) = self.answers.named, self._against_others
        records, shared = totals(named.rater, size=self._size), totals(rater, size=self._size)
        if self._kind == "preference":
            bias = means(named.rater, self._log.as_shown(named), self._size) / 2
        else:
            bias = np.where(shared > 0, means(rater, values - consensus, self._size), np.nan)
        seconds = _medians(named.rater, self._log.measured["seconds"][named.row], self._size)
        return {
            each: Habits(
                records=int(records[each]),
                shared_items=int(shared[each]),
                bias=_known(bias[each]),
                consistency=_known(self.consistency[each]),
                agreement=_known(self.agreement[each]),
                seconds=_known(seconds[each]),
                fault=self.faults.get(each),
            )
            for each in np.flatnonzero(records).tolist()
        }

    @cached_property
    def _against_others(self) -> tuple[Ints, Floats, Floats]:
        """Return each shared judgement's rater and value, and the mean of the other unflagged raters' values."""
        shared = self.answers.shared
        unit, unflagged = shared.unit, ~np.isin(shared.rater, list(self.faults))
        others = totals(unit, unflagged)[unit] - unflagged
        consensus = (totals(unit, shared.value * unflagged)[unit] - shared.value * unflagged) / others.clip(1)
        known = (others > 0) & (shared.rater != UNNAMED)
        return shared.rater[known], shared.value[known], consensus[known]


def list_raters(log: FeedbackLog, profiles: Mapping[Kind, RaterProfiles]) -> list[RaterAudit]:
    habits = {kind: each.habits() for kind, each in profiles.items()}
    records = totals(log.coded["rater"] + 1)[1:]
    raters = []
    for number, name in enumerate(log.raters.distinct):
        kinds: dict[str, Habits] = {kind: by_rater[number] for kind, by_rater in habits.items() if number in by_rater}
        reason = " ".join(_reason(kind, each) for kind, each in kinds.items() if each.fault)
        raters.append(RaterAudit(name, bool(reason), reason or None, int(records[number]), kinds))
    return sorted(raters, key=lambda each: (not each.flagged, -each.records, each.rater))


def _reason(kind: str, habits: Habits) -> str:
    judged = f"{habits.records:,} {kind}s"
    if habits.fault == "constant":
        return f"Constant: gives the same answer in all or nearly all of {judged}."
    measures = []
    if habits.agreement is not None:
        measures.append(f"correlation with the others {habits.agreement:.2f}")
    if habits.consistency is not None:
        measures.append(f"intra-rater α {habits.consistency:.2f}")
    details = f" ({', '.join(measures)})" if measures else ""
    if habits.fault == "random":
        return f"Random: this rater's {judged} are unrelated to the quality of the translations{details}."
    return f"Contrary: this rater's {judged} tend to be the opposite of the other raters'{details}."


def _known(measure: float) -> float | None:
    return None if math.isnan(measure) else float(measure)


def _medians(index: Ints, values: Floats, size: int) -> Floats:
    index, values = index[~np.isnan(values)], values[~np.isnan(values)]
    ordered, counts = np.append(values[np.lexsort((values, index))], np.nan), np.bincount(index, minlength=size)
    starts = counts.cumsum() - counts
    return np.where(counts > 0, (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2, np.nan)
