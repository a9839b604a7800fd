"""The web pages."""

import time
from datetime import date, timedelta
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from backtalk.errors import NotFoundError
from backtalk.server.access import COOKIE, Caller
from backtalk.server.routes.common import CurrentCaller, read_form
from backtalk.server.routes.rendering import INLINE_STYLES, render_page
from backtalk.server.service import CurrentService
from backtalk.storage.database import campaigns, records
from backtalk.storage.model_directory import REPORT
from backtalk.workflows.feedback import moderation
from backtalk.workflows.status import status
from backtalk.workflows.versions import switching
from backtalk.workflows.workspace import AUDIT_REPORT

router = APIRouter(include_in_schema=False)

_CHART_DAYS, _LATEST_RECORDS = 30, 12


@router.get("/")
async def translate(service: CurrentService, caller: CurrentCaller) -> Response:
    if "translate" not in caller.rights:
        return RedirectResponse("/dashboard" if "admin" in caller.rights else "/sign-in", 303)
    return render_page("translate", service, caller, limit=service.settings.max_text_length)


@router.get("/annotate")
async def annotate(service: CurrentService) -> Response:
    return render_page("annotate", service, Caller())


@router.get("/docs")
async def docs(service: CurrentService, caller: CurrentCaller) -> Response:
    page = render_page("docs", service, caller)
    page.headers.update(INLINE_STYLES)
    return page


@router.get("/sign-in")
async def sign_in_form(service: CurrentService, caller: CurrentCaller) -> Response:
    return render_page("sign_in", service, caller, problem=None)


@router.post("/sign-in")
async def sign_in(request: Request, service: CurrentService) -> Response:
    key = (await read_form(request)).get("key", "")
    try:
        caller = await service.access.identify(request, key.strip() or "none")
    except HTTPException:
        caller = Caller()
    if caller.name is None or caller.rights.isdisjoint(("translate", "admin")):
        problem = "That is not a key with the right `translate` or `admin`."
        return render_page("sign_in", service, Caller(), 401, problem=problem)
    response = RedirectResponse("/dashboard" if "admin" in caller.rights else "/", 303)
    response.set_cookie(COOKIE, key.strip(), httponly=True, samesite="strict", secure=request.url.scheme == "https")
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/dashboard")
def dashboard(service: CurrentService, caller: CurrentCaller) -> Response:
    if "admin" not in caller.rights:
        return RedirectResponse("/sign-in", 303)
    workspace, today = service.workspace, int(time.time() // 86_400)
    first_day = today - _CHART_DAYS + 1
    with workspace.database.reading() as connection:
        by_day = records.count_by_day(connection, first_day)
        latest = records.latest_records(connection, _LATEST_RECORDS)
        all_campaigns = campaigns.list_campaigns(connection)
    days = {date(1970, 1, 1) + timedelta(day): dict(by_day.get(day, {})) for day in range(first_day, today + 1)}
    return render_page(
        "dashboard",
        service,
        caller,
        status=status(workspace),
        versions=switching.list_versions(workspace)[::-1],
        learner=service.learner.state(),
        problem=service.current.problem,
        days=days,
        busiest=max(sum(counts.values()) for counts in days.values()),
        latest=list(zip(latest, moderation.describe_fates(workspace, latest), strict=True)),
        campaigns=all_campaigns,
    )


@router.get("/dashboard/glossary")
async def glossary(service: CurrentService, caller: CurrentCaller) -> Response:
    if caller.rights.isdisjoint(("annotate", "admin")):
        return RedirectResponse("/sign-in", 303)
    return render_page("glossary", service, caller, limit=service.settings.max_body_bytes)


@router.get("/dashboard/audit")
def audit_report(service: CurrentService, caller: CurrentCaller) -> Response:
    return _report(caller, service.workspace.root / AUDIT_REPORT)


@router.get("/dashboard/versions/{version}")
def version_report(version: int, service: CurrentService, caller: CurrentCaller) -> Response:
    caller.require("admin")
    service.workspace.versions.require(version)
    return _report(caller, service.workspace.versions.path(version) / REPORT)


def _report(caller: Caller, path: Path) -> Response:
    caller.require("admin")
    if not path.is_file():
        raise NotFoundError("There is no such report yet.")
    return FileResponse(path, headers=INLINE_STYLES)
