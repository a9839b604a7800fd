"""What held-out weak feedback suggests about two versions. None of it promotes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from backtalk.evidence.metrics.correlation import area_under_curve, spearman
from backtalk.evidence.metrics.metric import Floats
from backtalk.evidence.verdict.guards import Outputs
from backtalk.feedback.queries import query_fault, query_recall
from backtalk.feedback.record import Record
from backtalk.results import Indication

_LEAST_SOURCES = 10
_RESAMPLES = 400


@dataclass(frozen=True)
class TokenScores:
    """The log-probability that a version gives each token of a text, and whether the token was marked."""

    log_probs: list[float]
    marked: list[bool]

    @property
    def total(self) -> float:
        return sum(self.log_probs)

    @property
    def mean(self) -> float:
        return self.total / len(self.log_probs)


@dataclass(frozen=True)
class HeldOutOutputs:
    """All that one version has to say about the held-out feedback.

    Attributes:
        readings: of each record's `translation` and `other`, by the record's number and that field's name.
        estimates: the estimated reward of its own translation of each source.
    """

    outputs: Outputs
    readings: Mapping[tuple[int, str], TokenScores]
    estimates: Mapping[str, float]


Statistic = Callable[[Floats], float | None]
Rows = Callable[[HeldOutOutputs], list[tuple[str, Sequence[float]]]]
"""A version's rows of numbers, each with its source. Both versions give rows for the same things."""


def indications(
    feedback: Mapping[int, Record], candidate: HeldOutOutputs, baseline: HeldOutOutputs
) -> list[Indication]:
    read = {n: r for n, r in feedback.items() if all((n, "translation") in w.readings for w in (candidate, baseline))}
    rated = {n: r for n, r in read.items() if r.rating is not None}
    sampled = {n: r for n, r in rated.items() if r.log_prob is not None}
    found = [
        _compare(name, rows, statistic, candidate, baseline)
        for name, rows, statistic in _measures(feedback, read, rated, candidate, baseline)
    ]

    def weighted(witness: HeldOutOutputs) -> list[tuple[str, Sequence[float]]]:
        """Without logged probabilities, a weight is the probability of a mean token, as in `dpm`."""
        readings = ((r, witness.readings[n, "translation"]) for n, r in (sampled or rated).items())
        return [
            (r.source, (each.total - (r.log_prob or 0) if sampled else each.mean, r.unit_rating or 0))
            for r, each in readings
        ]

    name = "off-policy rating, by " + ("SNIPS" if sampled else "DPM")
    found.append(_compare(name, weighted, _self_normalised, candidate, baseline, _effective_size))
    return [indication for indication in found if indication]


def _measures(
    feedback: Mapping[int, Record], read: Mapping[int, Record], rated: Mapping[int, Record], *both: HeldOutOutputs
) -> Iterator[tuple[str, Rows, Statistic]]:
    yield (
        "agreement with ratings (Spearman)",
        lambda w: [(r.source, (w.readings[n, "translation"].mean, r.unit_rating or 0)) for n, r in rated.items()],
        lambda rows: spearman(*rows.T),
    )
    chosen = {
        n: 1 if r.preferred == "translation" else -1
        for n, r in read.items()
        if r.preferred in ("translation", "other") and all((n, "other") in w.readings for w in both)
    }
    yield (
        "agreement with preferences (accuracy)",
        lambda w: [
            (read[n].source, (sign * (w.readings[n, "translation"].mean - w.readings[n, "other"].mean) > 0,))
            for n, sign in chosen.items()
        ],
        _mean,
    )
    yield (
        "agreement with markings (AUC)",
        lambda w: [
            (r.source, (-log_prob, marked))
            for n, r in read.items()
            if r.errors is not None
            for log_prob, marked in zip(
                w.readings[n, "translation"].log_probs, w.readings[n, "translation"].marked, strict=True
            )
        ],
        lambda rows: area_under_curve(*rows.T),
    )
    searches = [r for r in feedback.values() if r.query and not query_fault(r) and r.source in both[0].outputs]
    yield (
        "query recall",
        lambda w: [(r.source, (query_recall(r.query or "", w.outputs[r.source].text),)) for r in searches],
        _mean,
    )
    yield "estimated reward", lambda w: [(source, (value,)) for source, value in w.estimates.items()], _mean


def _mean(rows: Floats) -> float:
    return float(rows.mean())


def _weights(rows: Floats) -> Floats:
    weights: Floats = np.exp(rows[:, 0] - rows[:, 0].max())
    return weights / float(weights.sum())


def _self_normalised(rows: Floats) -> float:
    return float(_weights(rows) @ rows[:, 1])


def _effective_size(rows: Floats) -> float:
    return float(1 / (_weights(rows) ** 2).sum())


def _compare(
    name: str,
    rows_of: Rows,
    statistic: Statistic,
    candidate: HeldOutOutputs,
    baseline: HeldOutOutputs,
    size: Statistic | None = None,
) -> Indication | None:
    """Resample sources, the same ones for both versions. None if there is too little to go by."""
    rows = rows_of(candidate)
    by_source: dict[str, list[int]] = {}
    for index, (source, _) in enumerate(rows):
        by_source.setdefault(source, []).append(index)
    if len(by_source) < _LEAST_SOURCES:
        return None
    new, old = (np.array([values for _, values in each], dtype=np.float64) for each in (rows, rows_of(baseline)))
    value, before = statistic(new), statistic(old)
    if value is None or before is None:
        return None
    groups, rng = list(by_source.values()), np.random.default_rng(0)
    draws = (
        np.concatenate([groups[at] for at in rng.integers(len(groups), size=len(groups))]) for _ in range(_RESAMPLES)
    )
    both = np.array([(statistic(new[draw]), statistic(old[draw])) for draw in draws], dtype=np.float64)
    (low, high), (least, most) = np.nanpercentile([both[:, 0], both[:, 0] - both[:, 1]], [2.5, 97.5], axis=1).T.tolist()
    return Indication(name, len(groups), value, (low, high), before, (least, most), size(new) if size else None)
