"""`audit` and `effects`, and the filters that `learn` and `reward train` apply."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evidence.audit.filters import FILTERS, FLAGGED, set_aside
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.mixed_models import tabulate
from backtalk.evidence.audit.raters import RaterProfiles
from backtalk.evidence.audit.summary import audit_warnings, run_audit
from backtalk.evidence.audit.validity import summarise_checks
from backtalk.evidence.audit.verdict import StepsDone
from backtalk.evidence.effects.fitting import fit_model
from backtalk.evidence.effects.formula import parse_formula
from backtalk.feedback.record import Record
from backtalk.formats.tables.measurements import read_columns
from backtalk.progress import Progress
from backtalk.reports.audit import write_audit_report
from backtalk.results.audit import Audit
from backtalk.results.effects import MixedModel
from backtalk.settings import LearnSettings
from backtalk.storage.database.campaigns import load_checks
from backtalk.storage.database.pages import Page
from backtalk.storage.database.records import active_records
from backtalk.workflows.feedback.moderation import describe_visitors
from backtalk.workflows.feedback.visitor_limits import exclude_visitor_records
from backtalk.workflows.workspace import AUDIT_REPORT, Workspace


def audit(workspace: Workspace, experts: Collection[str], references: Path | None) -> Audit:
    pairs = formats.read_references(references, workspace.read_options) if references else []
    log = _read_log(workspace)
    if unknown := [name for name in experts if name not in log.raters.numbers]:
        known = ", ".join(log.raters.distinct[:10]) or "none"
        raise InputError(
            f"No feedback is by the rater {unknown[0]!r}. Give --expert once for each expert. The raters are {known}."
        )
    numbers = _rater_numbers(log, [*experts, *workspace.settings.experts])
    with workspace.database.reading() as connection:
        checks = summarise_checks(load_checks(connection))
    done = _steps_done(workspace, int(log.coded["number"].max(initial=0)))
    result = run_audit(log, workspace.settings, numbers, pairs, checks, workspace.root / AUDIT_REPORT, done)
    result = replace(result, visitors=describe_visitors(workspace))
    if (experts or pairs) and not result.validity:
        workspace.progress.note("Fewer than 10 translations are shared with the experts or references: no comparison.")
    write_audit_report(result)
    return result


def _steps_done(workspace: Workspace, newest_record: int) -> StepsDone:
    done = StepsDone(workspace.settings.learn.drop_flagged)
    for version, manifest in workspace.versions.readable_manifests().items():
        # A run without the filter has learned from the flagged raters, so `learn` is still to be done.
        filtered_alike = manifest.settings.get("drop_flagged") == done.drop_flagged
        if manifest.learned_from == "log" and manifest.feedback.newest >= newest_record and filtered_alike:
            done = replace(done, version=version, controls=done.controls or manifest.controls is not None)
    return done


def effects_in_feedback(workspace: Workspace, formula_text: str) -> MixedModel:
    formula = parse_formula(formula_text)
    with workspace.database.reading() as connection:
        table = tabulate(active_records(connection), formula.columns, formula.labels)
    return fit_model(formula, table)


def effects_in_file(formula_text: str, path: Path, encoding: str | None, progress: Progress) -> MixedModel:
    formula = parse_formula(formula_text)
    table, notes = read_columns(path, formula.columns, formula.labels, encoding)
    for note in notes:
        progress.note(note)
    return fit_model(formula, table)


def filter_feedback(
    workspace: Workspace, settings: LearnSettings, page: Page, train: Mapping[int, Record]
) -> tuple[dict[int, Record], dict[int, str], list[str]]:
    """Return the usable records of `train`, the reason why each other record is set aside, and the audit's warnings.

    Every model that learns from the feedback log gets its records from this function. Raters and items are measured as
    `audit` measures them, on all of the page's feedback.
    """
    excluded = exclude_visitor_records(workspace, settings, page, train)
    log, reasons, experts = _read_log(workspace, page, excluded), {}, workspace.settings.experts
    if settings.drop_flagged or any(getattr(settings, name) is not None for name in FILTERS):
        reasons = _apply_filters(log, settings, experts)
        if anonymous := log.anonymous_numbers():
            # Filter trusted feedback separately, so that visitors cannot get a trusted rater or rating set aside.
            reasons = {number: reason for number, reason in reasons.items() if number in anonymous}
            reasons |= _apply_filters(_read_log(workspace, page, anonymous | excluded.keys()), settings, experts)
        # Measure without flagged raters only: the other filters raise agreement even among random raters.
        flagged = {number for number, reason in reasons.items() if reason == FLAGGED}
        log = _read_log(workspace, page, flagged | excluded.keys())
        reasons = {number: reason for number, reason in reasons.items() if number in train}
        if reasons and len(reasons) + len(excluded) == len(train):
            raise InputError("The filters set all of the feedback aside. Loosen them; `backtalk audit` shows how.")
        workspace.progress.note(f"The filters set aside {len(reasons):,} of {len(train):,} records.")
    reasons |= excluded
    warnings = audit_warnings(
        log, workspace.settings.model_copy(update={"learn": settings}), _rater_numbers(log, experts)
    )
    for warning in warnings * (page.index == 0):
        workspace.progress.note(f"Warning: {warning}")
    return {number: record for number, record in train.items() if number not in reasons}, reasons, warnings


def _apply_filters(log: FeedbackLog, settings: LearnSettings, experts: Collection[str]) -> dict[int, str]:
    return set_aside(log, [RaterProfiles(log, kind, _rater_numbers(log, experts)) for kind in log.answers], settings)


def _rater_numbers(log: FeedbackLog, raters: Collection[str]) -> set[int]:
    return {log.raters.numbers[name] for name in raters if name in log.raters.numbers}


def _read_log(workspace: Workspace, page: Page | None = None, without: Collection[int] = ()) -> FeedbackLog:
    with workspace.database.reading() as connection:
        found = active_records(connection, page.condition) if page else active_records(connection)
        return FeedbackLog(
            (number, record) for number, record in found if number not in without and record.moderation != "rejected"
        )
