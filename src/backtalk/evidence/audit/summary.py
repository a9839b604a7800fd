"""Running an audit: measuring each kind of feedback, and collecting the results."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from backtalk.evidence.audit import validity
from backtalk.evidence.audit.agreement import BY_WORD, build_readings, is_categorical, measure_agreement
from backtalk.evidence.audit.answers import Answers
from backtalk.evidence.audit.coefficients import NO_SPREAD, fleiss_kappa
from backtalk.evidence.audit.filters import cut, extreme_items, filter_curves
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.mixed_models import fit_standard_models
from backtalk.evidence.audit.modes import compare_modes, correction_rates
from backtalk.evidence.audit.raters import RaterProfiles, list_raters
from backtalk.evidence.audit.unreliable_raters import CERTAINTY
from backtalk.evidence.audit.verdict import ReliabilityMeasures, StepsDone, judge_all, judge_kind
from backtalk.feedback.record import Kind
from backtalk.results.audit import Audit, Correlation, ExpertChecks, KindAudit
from backtalk.settings import Settings


def run_audit(
    log: FeedbackLog,
    settings: Settings,
    experts: Collection[int],
    references: Sequence[tuple[str, str]],
    checks: ExpertChecks | None,
    report: Path,
    done: StepsDone,
) -> Audit:
    correlations = validity.validity_correlations(log, experts, references, settings.target_language)
    profiles = {kind: RaterProfiles(log, kind, experts) for kind in log.answers}
    kinds: dict[str, KindAudit] = {}
    modes: dict[str, Answers] = {}
    for kind, of_kind in profiles.items():
        readings = build_readings(log, kind, settings.learn.normalise_ratings)
        kinds[kind] = _audit_kind(log, kind, profiles, readings, correlations, done)
        modes[kind] = of_kind.answers
        modes |= {f"{name} rating": readings[name] for name in ("normalised", "re-paired") if name in readings}
    verdict, reasons, next_step = judge_all(kinds)
    return Audit(
        verdict=verdict,
        reasons=reasons + ([validity.explain_checks(checks)] if checks else []),
        next_step=next_step,
        expert_checks=checks,
        records=len(log),
        kinds=kinds,
        raters=list_raters(log, profiles),
        validity=correlations,
        comparisons=compare_modes(log, modes),
        correction_rates=correction_rates(log),
        models=fit_standard_models(log),
        report=report,
    )


def audit_warnings(log: FeedbackLog, settings: Settings, experts: Collection[int]) -> list[str]:
    """Run only the quick part of an audit. Return a warning for each kind that is noisy or has flagged raters."""
    warnings, done = [], StepsDone(settings.learn.drop_flagged)
    correlations = validity.validity_correlations(log, experts, (), settings.target_language) if experts else []
    for kind in log.answers:
        readings = build_readings(log, kind, settings.learn.normalise_ratings, complete=False)
        measures = _measure_kind(log, kind, RaterProfiles(log, kind, experts), readings, correlations, done)
        verdict, reasons, step = judge_kind(measures)
        if verdict == "noisy":
            warnings.append(f"The {kind} feedback is noisy. {reasons[0]} {step}")
        elif measures.flagged:
            warnings.append(
                f"`backtalk audit` flags {measures.flagged:,} of the raters who gave {kind} feedback. {step}"
            )
    return warnings


def _measure_kind(
    log: FeedbackLog,
    kind: Kind,
    profiles: RaterProfiles,
    readings: dict[str, Answers],
    correlations: Sequence[Correlation],
    done: StepsDone,
) -> ReliabilityMeasures:
    answers = profiles.answers
    flagged = np.isin(answers.rater, list(profiles.faults))
    return ReliabilityMeasures(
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
        done=done,
    )


def _audit_kind(
    log: FeedbackLog,
    kind: Kind,
    all_profiles: dict[Kind, RaterProfiles],
    readings: dict[str, Answers],
    correlations: Sequence[Correlation],
    done: StepsDone,
) -> KindAudit:
    profiles = all_profiles[kind]
    answers, measures = profiles.answers, _measure_kind(log, kind, profiles, readings, correlations, done)
    verdict, reasons, next_step = judge_kind(measures)
    basic = next(iter(measures.readings.values()))
    categories = readings.get(BY_WORD, answers)
    shared = categories.shared
    filters = filter_curves(profiles, all_profiles.values())
    if not basic.inter_interval or basic.inter_interval[0] <= 0:
        # Dropping disputed items raises α even if raters answer at random, so no threshold is suggested.
        filters = [replace(curve, suggested=None) for curve in filters]
    disputed, undisputed = extreme_items(log, answers, kind == "preference")
    return KindAudit(
        verdict=verdict,
        reasons=reasons,
        next_step=next_step,
        records=log.counts[kind],
        items=len(np.unique(answers.item)),
        raters=measures.raters,
        inter_alpha=basic.inter_alpha,
        intra_alpha=basic.intra_alpha,
        fleiss_kappa=fleiss_kappa(shared.unit, shared.value) if is_categorical(categories) else None,
        readings=dict(measures.readings),
        position=measures.position,
        scale=measures.scale,
        length_correlation=measures.length,
        unflagged=measures.unflagged,
        filters=filters,
        disputed=disputed,
        undisputed=undisputed,
    )
