"""Putting an audit together."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from backtalk.audit import validity
from backtalk.audit.alpha import NO_SPREAD, fleiss_kappa
from backtalk.audit.answers import Answers
from backtalk.audit.checks import explain_checks
from backtalk.audit.filters import cut, extreme_items, trace_filters
from backtalk.audit.log import Log
from backtalk.audit.modes import compare_modes, correction_rates
from backtalk.audit.raters import Profiles, list_raters
from backtalk.audit.readings import is_categorical, list_readings, measure_agreement
from backtalk.audit.studies import fit_studies
from backtalk.audit.suspects import CERTAINTY
from backtalk.audit.verdict import Signs, judge_all, judge_kind
from backtalk.feedback.record import Kind
from backtalk.results.audit import Audit, Correlation, ExpertChecks, KindAudit
from backtalk.settings import Settings


def examine(
    log: Log,
    settings: Settings,
    experts: Collection[int],
    references: Sequence[tuple[str, str]],
    checks: ExpertChecks | None,
    report: Path,
) -> Audit:
    correlations = validity.correlate_voices(log, experts, references, settings.target_language)
    profiles = {kind: Profiles(log, kind, experts) for kind in log.answers}
    kinds: dict[str, KindAudit] = {}
    modes: dict[str, Answers] = {}
    for kind, own in profiles.items():
        readings = list_readings(log, kind, settings.learn.normalise_ratings)
        kinds[kind] = _examine_kind(log, kind, profiles, readings, correlations)
        modes[kind] = own.answers
        modes |= {f"{name} rating": readings[name] for name in ("normalised", "re-paired") if name in readings}
    verdict, reasons, next_step = judge_all(kinds)
    return Audit(
        verdict=verdict,
        reasons=reasons + ([explain_checks(checks)] if checks else []),
        next_step=next_step,
        expert_checks=checks,
        records=len(log),
        kinds=kinds,
        raters=list_raters(log, profiles),
        validity=correlations,
        comparisons=compare_modes(log, modes),
        correction_rates=correction_rates(log),
        models=fit_studies(log),
        report=report,
    )


def screen(log: Log, settings: Settings, experts: Collection[int]) -> list[str]:
    """Return a warning for each kind that is noisy or has flagged raters. This is the quick part of an audit."""
    warnings = []
    correlations = validity.correlate_voices(log, experts, (), settings.target_language) if experts else []
    for kind in log.answers:
        readings = list_readings(log, kind, settings.learn.normalise_ratings, all_of_them=False)
        signs = _signs(log, kind, Profiles(log, kind, experts), readings, correlations)
        verdict, reasons, step = judge_kind(signs)
        if verdict == "noisy":
            warnings.append(f"The {kind} feedback is noisy. {reasons[0]} {step}")
        elif signs.flagged:
            warnings.append(f"`backtalk audit` flags {signs.flagged:,} of those who gave {kind} feedback. {step}")
    return warnings


def _signs(
    log: Log, kind: Kind, profiles: Profiles, readings: dict[str, Answers], correlations: Sequence[Correlation]
) -> Signs:
    answers = profiles.answers
    flagged = np.isin(answers.rater, list(profiles.faults))
    return Signs(
        kind=kind,
        judgements=len(answers),
        raters=len(np.unique(answers.named.rater)),
        flagged=len(profiles.faults),
        varies=len(answers) > 0 and bool(np.ptp(answers.value) > NO_SPREAD),
        readings={name: measure_agreement(log, name, each) for name, each in readings.items()},
        position=validity.position_bias(log, answers) if kind == "preference" else None,
        scale=validity.describe_scale(log, kind),
        length=validity.length_correlation(log, kind),
        unflagged=cut(answers, flagged, CERTAINTY) if profiles.faults else None,
        validity=correlations,
    )


def _examine_kind(
    log: Log, kind: Kind, every: dict[Kind, Profiles], readings: dict[str, Answers], correlations: Sequence[Correlation]
) -> KindAudit:
    profiles = every[kind]
    answers, signs = profiles.answers, _signs(log, kind, profiles, readings, correlations)
    verdict, reasons, next_step = judge_kind(signs)
    plain = next(iter(signs.readings.values()))
    categories = readings.get("word by word", answers)
    filters = trace_filters(profiles, every.values())
    if not plain.inter_interval or plain.inter_interval[0] <= 0:
        # Dropping what raters dispute raises α even if they answer at random.
        filters = [replace(curve, suggested=None) for curve in filters]
    disputed, undisputed = extreme_items(log, answers, kind == "preference")
    return KindAudit(
        verdict=verdict,
        reasons=reasons,
        next_step=next_step,
        records=log.counts[kind],
        items=len(np.unique(answers.item)),
        raters=signs.raters,
        inter_alpha=plain.inter_alpha,
        intra_alpha=plain.intra_alpha,
        fleiss_kappa=fleiss_kappa(categories.shared.unit, categories.shared.value)
        if is_categorical(categories)
        else None,
        readings=dict(signs.readings),
        position=signs.position,
        scale=signs.scale,
        length_correlation=signs.length,
        unflagged=signs.unflagged,
        filters=filters,
        disputed=disputed,
        undisputed=undisputed,
    )
