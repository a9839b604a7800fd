"""Each rater's habits in one kind of feedback, and the list of raters over all kinds."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from backtalk.evidence.audit.agreement import consistencies
from backtalk.evidence.audit.answers import NOBODY
from backtalk.evidence.audit.coefficients import NO_SPREAD, Floats, Ints, means, totals
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.unreliable_raters import find_suspects
from backtalk.feedback.record import Kind
from backtalk.results.audit import Fault, Habits, RaterAudit

_LEAST_SHARED = 5


class Profiles:
    """Arrays with an entry for each rater of the log, NaN where the feedback does not say."""

    def __init__(self, log: FeedbackLog, kind: Kind, experts: Collection[int] = ()):
        self._experts = experts
        self._log, self._kind, self._size = log, kind, len(log.raters)
        self.answers = log.answers[kind]

    @cached_property
    def faults(self) -> dict[int, Fault]:
        if self._kind == "query":
            # People who search for other words than the rest are not at fault.
            return {}
        shown = self._log.as_shown(self.answers) if self._kind == "preference" else self.answers.value
        found = find_suspects(self.answers, shown, self._log.coded["scale"][self.answers.row], self._size)
        return {rater: fault for rater, fault in found.items() if rater not in self._experts}

    @cached_property
    def consistency(self) -> Floats:
        return consistencies(self.answers, self._size)

    @cached_property
    def agreement(self) -> Floats:
        rater, own, rest = self._against_the_rest
        own, rest = (each - means(rater, each, self._size)[rater] for each in (own, rest))
        spread = np.sqrt(totals(rater, own**2, self._size) * totals(rater, rest**2, self._size))
        known = (spread > NO_SPREAD) & (totals(rater, size=self._size) >= _LEAST_SHARED)
        return np.where(known, totals(rater, own * rest, self._size) / spread.clip(NO_SPREAD), np.nan).clip(-1, 1)

    def habits(self) -> dict[int, Habits]:
        named, (rater, own, rest) = self.answers.named, self._against_the_rest
        records, shared = totals(named.rater, size=self._size), totals(rater, size=self._size)
        if self._kind == "preference":
            bias = means(named.rater, self._log.as_shown(named), self._size) / 2
        else:
            bias = np.where(shared > 0, means(rater, own - rest, self._size), np.nan)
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
    def _against_the_rest(self) -> tuple[Ints, Floats, Floats]:
        """Return the raters, their values, and the mean of the unflagged others' on the same item."""
        shared = self.answers.shared
        unit, heard = shared.unit, ~np.isin(shared.rater, list(self.faults))
        others = totals(unit, heard)[unit] - heard
        rest = (totals(unit, shared.value * heard)[unit] - shared.value * heard) / others.clip(1)
        known = (others > 0) & (shared.rater != NOBODY)
        return shared.rater[known], shared.value[known], rest[known]


def list_raters(log: FeedbackLog, profiles: Mapping[Kind, Profiles]) -> list[RaterAudit]:
    habits = {kind: each.habits() for kind, each in profiles.items()}
    records = totals(log.coded["rater"] + 1)[1:]
    raters = []
    for number, name in enumerate(log.raters.things):
        kinds: dict[str, Habits] = {kind: own[number] for kind, own in habits.items() if number in own}
        reason = " ".join(_reason(kind, own) for kind, own in kinds.items() if own.fault)
        raters.append(RaterAudit(name, bool(reason), reason or None, int(records[number]), kinds))
    return sorted(raters, key=lambda each: (not each.flagged, -each.records, each.rater))


def _reason(kind: str, habits: Habits) -> str:
    judged = f"{habits.records:,} {kind}s"
    if habits.fault == "constant":
        return f"Constant: gives the same answer in all or nearly all of {judged}."
    signs = []
    if habits.agreement is not None:
        signs.append(f"correlation with the others {habits.agreement:.2f}")
    if habits.consistency is not None:
        signs.append(f"own α {habits.consistency:.2f}")
    does = (
        "Random: {} do not follow the translations" if habits.fault == "random" else "Contrary: {} oppose the others'"
    )
    return does.format(judged) + (f" ({', '.join(signs)})." if signs else ".")


def _known(measure: float) -> float | None:
    return None if math.isnan(measure) else float(measure)


def _medians(index: Ints, values: Floats, size: int) -> Floats:
    index, values = index[~np.isnan(values)], values[~np.isnan(values)]
    ordered, counts = np.append(values[np.lexsort((values, index))], np.nan), np.bincount(index, minlength=size)
    starts = counts.cumsum() - counts
    return np.where(counts > 0, (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2, np.nan)
