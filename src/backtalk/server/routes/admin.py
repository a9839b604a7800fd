"""The routes for operators: health, metrics, versions, learning and the audit."""

import asyncio
import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from backtalk.errors import BacktalkError, InputError
from backtalk.results import Switch, VersionInfo
from backtalk.results.audit import Reliability
from backtalk.server.learning_process import LearnerState
from backtalk.server.monitor import without_folders
from backtalk.server.neighbours import pair_name
from backtalk.server.routes.common import ADMIN_ONLY, ERROR_RESPONSES, KEY_FIELD, CurrentProjects
from backtalk.server.service import CurrentService, Service
from backtalk.storage.database import records, version_history, visitors
from backtalk.storage.database.campaigns import load_checks
from backtalk.workflows.feedback.auditing import audit
from backtalk.workflows.versions import switching
from backtalk.workflows.workspace import AUDIT_REPORT, Workspace

# These routes are about the whole server.
public_router = APIRouter(tags=["Operations"], responses=ERROR_RESPONSES)
router = APIRouter(tags=["Operations"], responses=ERROR_RESPONSES, dependencies=[KEY_FIELD, ADMIN_ONLY])
_auditing = threading.Lock()

ExpectedVersion = Annotated[int | None, Query(description="Answer 409 unless this version is current.")]


@dataclass(frozen=True)
class Health:
    """`status` is `ok`, or `degraded` while there are `problems`. `version` is the version being served.

    A server with several projects has no `version`, unless the query's `target` names a project.
    """

    status: str
    version: int | None
    problems: list[str] | None = None


@dataclass(frozen=True)
class AuditSummary:
    verdict: Reliability
    reasons: list[str]
    next_step: str
    flagged_raters: int


@public_router.get("/health", response_model_exclude_none=True)
async def health(request: Request, projects: CurrentProjects) -> Health:
    """Report the server's health. Answers 503 if no project's database can be read. Needs no key."""
    if not projects.several or {"source", "target"} & request.query_params.keys():
        return await _health_of(projects.choose(request))
    results = await asyncio.gather(*map(_health_of, projects.services), return_exceptions=True)
    if len(failures := [each for each in results if isinstance(each, BaseException)]) == len(results):
        raise failures[0]
    problems = [
        f"{pair_name(service.workspace)}: {problem}"
        for service, each in zip(projects.services, results, strict=True)
        for problem in (each.problems or () if isinstance(each, Health) else ["The database cannot be read."])
    ]
    return Health("degraded" if problems else "ok", None, problems or None)


async def _health_of(service: Service) -> Health:
    # This avoids the routes' thread pool, whose threads may all be waiting for the database or an audit.
    await asyncio.to_thread(switching.current_version, service.workspace)
    problems = [
        without_folders(each)
        for each in (service.current.problem, *service.current.outages, *service.monitor.problems)
        if each
    ]
    return Health("degraded" if problems else "ok", service.current.version, problems or None)


@public_router.get("/metrics", response_class=Response, dependencies=[KEY_FIELD])
async def metrics(request: Request, projects: CurrentProjects) -> Response:
    """Return the Prometheus metrics of all projects. Needs the right `admin`."""
    (await projects.access.identify(request, None)).require("admin")
    return Response(await asyncio.to_thread(generate_latest, projects.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/versions")
def versions(service: CurrentService) -> list[VersionInfo]:
    """List the versions. Needs the right `admin`."""
    return [replace(version, path=None) for version in switching.list_versions(service.workspace)]


@router.post("/v1/versions/{version}/promote")
def promote(version: int, service: CurrentService, current: ExpectedVersion = None) -> Switch:
    """Make a version current, whatever its verdict, and answer once it is being served. Needs the right `admin`."""
    return _serve_after(service, switching.promote(service.workspace, version, current))


@router.post("/v1/rollback")
def rollback(service: CurrentService, current: ExpectedVersion = None) -> Switch:
    """Return to the previous current version, and pause automatic promotion. Needs the right `admin`."""
    return _serve_after(service, switching.rollback(service.workspace, current))


@router.post("/v1/learn", status_code=202)
def learn(service: CurrentService) -> LearnerState:
    """Start `learn` in a separate process. Needs the right `admin`."""
    service.learner.start("learn")
    return service.learner.state()


@router.post("/v1/versions/{version}/judge", status_code=202)
def judge(version: int, service: CurrentService) -> LearnerState:
    """Start `judge` in a separate process. Needs the right `admin`."""
    service.workspace.versions.require(version)
    if version == 0:
        raise InputError("Version 0 is the base model, which the others are judged against. Name a later version.")
    service.learner.start("judge", version)
    return service.learner.state()


@router.get("/v1/learn")
def learning(service: CurrentService) -> LearnerState:
    """Report which command a server is running, and how the last run ended. Needs the right `admin`."""
    return service.learner.state()


@router.get("/v1/audit")
def audit_summary(service: CurrentService) -> AuditSummary:
    """Audit the feedback if it has changed, and summarise the report at `/dashboard/audit`. Needs the right `admin`."""
    with service.workspace.database.reading() as connection:
        counts = records.newest_record(connection), records.count_records(connection, 0), len(load_checks(connection))
        moderation = tuple(sorted(visitors.count_statuses(connection).items()))
        current = version_history.load_history(connection).current
    with _auditing:
        if not (service.workspace.root / AUDIT_REPORT).exists():
            _cached_audit.cache_clear()
        return _cached_audit(service.workspace, (counts, moderation, current))


@lru_cache(maxsize=100)
def _cached_audit(workspace: Workspace, cache_key: object) -> AuditSummary:
    result = audit(workspace, (), None)
    return AuditSummary(result.verdict, result.reasons, result.next_step, sum(each.flagged for each in result.raters))


def _serve_after(service: Service, switch: Switch) -> Switch:
    service.current.reload_if_changed(retry_now=True)
    if service.current.problem:
        raise BacktalkError(service.current.problem)
    return switch
