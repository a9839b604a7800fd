"""Health, metrics, versions, learning and the audit."""

import asyncio
import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from backtalk.errors import BacktalkError, InputError
from backtalk.results import Switch, VersionInfo
from backtalk.results.audit import Reliability
from backtalk.server.learning_process import LearnerState
from backtalk.server.monitor import without_folders
from backtalk.server.routes.common import ERRORS, KEY, Who
from backtalk.server.service import Server, Service
from backtalk.storage.database import records, version_history, visitors
from backtalk.storage.database.campaigns import load_checks
from backtalk.workflows.feedback.auditing import audit
from backtalk.workflows.versions import switching
from backtalk.workflows.workspace import AUDIT_REPORT, Workspace


async def _admin(caller: Who) -> None:
    caller.require("admin")


public = APIRouter(tags=["Operations"], responses=ERRORS)
router = APIRouter(tags=["Operations"], responses=ERRORS, dependencies=[KEY, Depends(_admin)])
_auditing = threading.Lock()

Current = Annotated[int | None, Query(description="The version that you take to be current. If it is not: 409.")]


@dataclass(frozen=True)
class Health:
    """`status` is `ok`, or `degraded` while there are `problems`. `version` is the one being served."""

    status: str
    version: int
    problems: list[str] | None = None


@dataclass(frozen=True)
class AuditSummary:
    verdict: Reliability
    reasons: list[str]
    next_step: str
    flagged_raters: int


@public.get("/health", response_model_exclude_none=True)
async def health(service: Server) -> Health:
    """Answers 503 if the database cannot be read."""
    # Not in the routes' shared threads, all of which may be waiting for the database or an audit.
    await asyncio.to_thread(switching.current_version, service.workspace)
    problems = [without_folders(each) for each in (service.current.problem, *service.monitor.problems) if each]
    return Health("degraded" if problems else "ok", service.current.version, problems or None)


@router.get("/metrics", response_class=Response)
def metrics(service: Server) -> Response:
    """Prometheus metrics. This and the routes below need the right `admin`."""
    return Response(generate_latest(service.meters.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/versions")
def versions(service: Server) -> list[VersionInfo]:
    return [replace(version, path=None) for version in switching.list_versions(service.workspace)]


@router.post("/v1/versions/{version}/promote")
def promote(version: int, service: Server, current: Current = None) -> Switch:
    """Make a version current, whatever its verdict. The answer comes once this server is serving it."""
    return _follow(service, switching.promote(service.workspace, version, current))


@router.post("/v1/rollback")
def rollback(service: Server, current: Current = None) -> Switch:
    """Return to the version that was current before, and pause automatic promotion."""
    return _follow(service, switching.rollback(service.workspace, current))


@router.post("/v1/learn", status_code=202)
def learn(service: Server) -> LearnerState:
    """Start `learn` in a process of its own."""
    service.learner.start("learn")
    return service.learner.state()


@router.post("/v1/versions/{version}/judge", status_code=202)
def judge(version: int, service: Server) -> LearnerState:
    """Start `judge` in a process of its own."""
    service.workspace.versions.require(version)
    if version == 0:
        raise InputError("Version 0 is what the others are judged against.")
    service.learner.start("judge", str(version))
    return service.learner.state()


@router.get("/v1/learn")
def learning(service: Server) -> LearnerState:
    """Say what this server is running, and how its last run ended."""
    return service.learner.state()


@router.get("/v1/audit")
def audit_summary(service: Server) -> AuditSummary:
    """Audit the feedback, unless it is as it was the last time. The report is at `/dashboard/audit`."""
    with service.workspace.database.reading() as connection:
        state = records.newest_record(connection), records.count_records(connection, 0), len(load_checks(connection))
        decisions = (
            sorted(visitors.count_statuses(connection).items()),
            version_history.load_history(connection).current,
        )
    with _auditing:
        if not (service.workspace.root / AUDIT_REPORT).exists():
            _audit.cache_clear()
        return _audit(service.workspace, (state, str(decisions)))


@lru_cache(maxsize=1)
def _audit(workspace: Workspace, state: object) -> AuditSummary:
    result = audit(workspace, (), None)
    return AuditSummary(result.verdict, result.reasons, result.next_step, sum(each.flagged for each in result.raters))


def _follow(service: Service, switch: Switch) -> Switch:
    service.current.follow(at_once=True)
    if service.current.problem:
        raise BacktalkError(service.current.problem)
    return switch
