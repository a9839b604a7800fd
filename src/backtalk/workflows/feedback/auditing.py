"""`audit` and `effects`, and the filters that `learn` and `reward train` apply."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evidence.audit.filters import FILTERS, FLAGGED, set_aside
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.mixed_models import tabulate
from backtalk.evidence.audit.raters import Profiles
from backtalk.evidence.audit.summary import examine, screen
from backtalk.evidence.audit.validity import sum_up_checks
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
from backtalk.workflows.feedback.visitor_limits import refuse_visitors
from backtalk.workflows.workspace import AUDIT_REPORT, Workspace


def audit(workspace: Workspace, experts: Collection[str], references: Path | None) -> Audit:
    pairs = formats.read_references(references, workspace.read_options) if references else []
    log = _read_log(workspace)
    if unknown := [name for name in experts if name not in log.raters.numbers]:
        known = ", ".join(log.raters.things[:10]) or "none"
        raise InputError(
            f"No feedback is by the rater {unknown[0]!r}. Give --expert once for each; raters are {known}."
        )
    numbers = _numbers(log, [*experts, *workspace.settings.experts])
    with workspace.database.reading() as connection:
        checks = sum_up_checks(load_checks(connection))
    result = examine(log, workspace.settings, numbers, pairs, checks, workspace.root / AUDIT_REPORT)
    result = replace(result, visitors=describe_visitors(workspace))
    if (experts or pairs) and not result.validity:
        workspace.progress.note("Fewer than 10 translations are shared with the experts or references: no comparison.")
    write_audit_report(result)
    return result


def effects_in_feedback(workspace: Workspace, text: str) -> MixedModel:
    formula = parse_formula(text)
    with workspace.database.reading() as connection:
        table = tabulate(active_records(connection), formula.columns, formula.labels)
    return fit_model(formula, table)


def effects_in_file(text: str, path: Path, encoding: str | None, progress: Progress) -> MixedModel:
    formula = parse_formula(text)
    table, notes = read_columns(path, formula.columns, formula.labels, encoding)
    for note in notes:
        progress.note(note)
    return fit_model(formula, table)


def filter_feedback(
    workspace: Workspace, settings: LearnSettings, page: Page, train: Mapping[int, Record]
) -> tuple[dict[int, Record], dict[int, str], list[str]]:
    """Return the records of `train` that may be learned from, the reason for each other one, and warnings on the rest.

    Every model that learns from the log gets its records through this. Raters and items are measured as `audit`
    measures them, on all of the page's feedback.
    """
    refused = refuse_visitors(workspace, settings, page, train)
    log, reasons, experts = _read_log(workspace, page, refused), {}, workspace.settings.experts
    if settings.drop_flagged or any(getattr(settings, name) is not None for name in FILTERS):
        reasons = _filter(log, settings, experts)
        if votes := log.anonymous_numbers():
            # Visitors must not get a trusted rater flagged, or a trusted rating disputed.
            reasons = {number: reason for number, reason in reasons.items() if number in votes}
            reasons |= _filter(_read_log(workspace, page, votes | refused.keys()), settings, experts)
        # The other filters raise agreement even among random raters, so they must not silence the warning.
        flagged = {number for number, reason in reasons.items() if reason == FLAGGED}
        log = _read_log(workspace, page, flagged | refused.keys())
        reasons = {number: reason for number, reason in reasons.items() if number in train}
        if reasons and len(reasons) + len(refused) == len(train):
            raise InputError("The filters set all of the feedback aside. Loosen them; `backtalk audit` shows how.")
        workspace.progress.note(f"The filters set aside {len(reasons):,} of {len(train):,} records.")
    reasons |= refused
    warnings = screen(log, workspace.settings.model_copy(update={"learn": settings}), _numbers(log, experts))
    for warning in warnings * (page.index == 0):
        workspace.progress.note(f"Warning: {warning}")
    return {number: record for number, record in train.items() if number not in reasons}, reasons, warnings


def _filter(log: FeedbackLog, settings: LearnSettings, experts: Collection[str]) -> dict[int, str]:
    return set_aside(log, [Profiles(log, kind, _numbers(log, experts)) for kind in log.answers], settings)


def _numbers(log: FeedbackLog, raters: Collection[str]) -> set[int]:
    return {log.raters.numbers[name] for name in raters if name in log.raters.numbers}


def _read_log(workspace: Workspace, page: Page | None = None, without: Collection[int] = ()) -> FeedbackLog:
    with workspace.database.reading() as connection:
        found = active_records(connection, page.condition) if page else active_records(connection)
        return FeedbackLog(
            (number, record) for number, record in found if number not in without and record.moderation != "rejected"
        )
