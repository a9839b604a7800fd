"""Indirect evidence: comparing two versions on held-out weak feedback. This evidence never promotes a version."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from backtalk.evidence.metrics.correlation import area_under_curve, spearman
from backtalk.evidence.metrics.metric import Floats
from backtalk.evidence.verdict.guards import Outputs
from backtalk.feedback.queries import query_defect, query_recall
from backtalk.feedback.record import Record
from backtalk.results import Indication

_MIN_SOURCES = 10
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
    """One version's translations of the held-out sources, and its scores for the held-out feedback.

    Attributes:
        token_scores: the scores of each record's `translation` and `other`, by record number and field name.
        estimates: the estimated reward of the version's translation of each source.
        served: the translations of the judge part with the memory and the glossary, if the project has either.
        lost_terms: the sources whose served translation lacks a term, if the project has a glossary.
        trust: the trust in near matches that was chosen on the select part, if that is large enough.
        fetched: a sentence that says when the translations were fetched, if they are an outside engine's.
    """

    outputs: Outputs
    token_scores: Mapping[tuple[int, str], TokenScores]
    estimates: Mapping[str, float]
    served: Outputs | None = None
    lost_terms: Collection[str] | None = None
    trust: float | None = None
    fetched: str | None = None


Statistic = Callable[[Floats], float | None]
_Row = tuple[str, Sequence[float]]
Rows = Callable[[HeldOutOutputs], Iterator[_Row]]
"""Returns a version's rows of numbers, each with its source. The rows of both versions correspond."""


def indirect_evidence(
    feedback: Mapping[int, Record], candidate: HeldOutOutputs, baseline: HeldOutOutputs
) -> list[Indication]:
    """Return each measure for which there is enough held-out feedback."""
    both = candidate, baseline
    scored = {n: r for n, r in feedback.items() if all((n, "translation") in each.token_scores for each in both)}
    rated = {n: r for n, r in scored.items() if r.rating is not None}
    sampled = {n: r for n, r in rated.items() if r.log_prob is not None}
    searches = [r for r in feedback.values() if r.query and not query_defect(r) and r.source in candidate.outputs]

    def ratings(version: HeldOutOutputs) -> Iterator[_Row]:
        for number, record in rated.items():
            yield record.source, (version.token_scores[number, "translation"].mean, record.unit_rating or 0)

    def preferences(version: HeldOutOutputs) -> Iterator[_Row]:
        for number, record in scored.items():
            if record.preferred in ("translation", "other") and all((number, "other") in v.token_scores for v in both):
                lead = version.token_scores[number, "translation"].mean - version.token_scores[number, "other"].mean
                yield record.source, (lead > 0 if record.preferred == "translation" else lead < 0,)

    def markings(version: HeldOutOutputs) -> Iterator[_Row]:
        for number, record in scored.items():
            if record.errors is not None:
                tokens = version.token_scores[number, "translation"]
                for log_prob, marked in zip(tokens.log_probs, tokens.marked, strict=True):
                    yield record.source, (-log_prob, marked)

    def queries(version: HeldOutOutputs) -> Iterator[_Row]:
        for record in searches:
            yield record.source, (query_recall(record.query or "", version.outputs[record.source].text),)

    def estimates(version: HeldOutOutputs) -> Iterator[_Row]:
        return ((source, (value,)) for source, value in version.estimates.items())

    def weighted(version: HeldOutOutputs) -> Iterator[_Row]:
        """Yield log importance weights and ratings. Without logged probabilities, use the token mean, like `dpm`."""
        for number, record in (sampled or rated).items():
            tokens = version.token_scores[number, "translation"]
            log_weight = tokens.total - (record.log_prob or 0) if sampled else tokens.mean
            yield record.source, (log_weight, record.unit_rating or 0)

    off_policy = "off-policy rating, by " + ("SNIPS" if sampled else "DPM")
    found = [
        _compare("agreement with ratings (Spearman)", ratings, lambda rows: spearman(*rows.T), *both),
        _compare("agreement with preferences (accuracy)", preferences, _mean, *both),
        _compare("agreement with markings (AUC)", markings, lambda rows: area_under_curve(*rows.T), *both),
        _compare("query recall", queries, _mean, *both),
        _compare("estimated reward", estimates, _mean, *both),
        _compare(off_policy, weighted, _self_normalised, *both, _effective_size),
    ]
    return [indication for indication in found if indication]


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
    """Compute a statistic for both versions, with a paired bootstrap over sources. Return None with too few data."""
    rows = list(rows_of(candidate))
    by_source: dict[str, list[int]] = {}
    for index, (source, _) in enumerate(rows):
        by_source.setdefault(source, []).append(index)
    if len(by_source) < _MIN_SOURCES:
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
