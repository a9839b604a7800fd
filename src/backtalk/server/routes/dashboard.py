"""The dashboard's pages. They and their actions are not part of the public API."""

import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Annotated, Any, Literal
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.routing import APIRoute
from pydantic import BeforeValidator, Field

from backtalk.errors import DamageError, NotFoundError
from backtalk.feedback.record import KINDS, Kind
from backtalk.formats import READ_FORMATS
from backtalk.server.routes import dashboard_actions, uploads
from backtalk.server.routes.common import ADMIN_ONLY, CurrentCaller
from backtalk.server.routes.rendering import INLINE_STYLES, link_to, render_page, sign_in_redirect, templates
from backtalk.server.security import MAX_UPLOAD_BYTES
from backtalk.server.service import CurrentService, Service
from backtalk.server.views import charts, ratings
from backtalk.server.views.records import changed_pieces, marked_pieces
from backtalk.storage.database import campaigns, parts, records
from backtalk.storage.database.ratings import RatingTotals
from backtalk.storage.database.search import Group, Search, search_records
from backtalk.storage.model_directory import REPORT
from backtalk.storage.verdict_file import load_judgement
from backtalk.workflows.feedback.moderation import describe_fates
from backtalk.workflows.learn.run_plan import RunPlan
from backtalk.workflows.status import status_and_step
from backtalk.workflows.trials.running import headline, latest_trial
from backtalk.workflows.versions.outside import are_alike_without_feedback
from backtalk.workflows.versions.switching import list_versions
from backtalk.workflows.workspace import AUDIT_REPORT, Workspace

_VOLUME_DAYS, _PAGE_SIZE = 30, 25
_rating_totals: WeakKeyDictionary[Workspace, RatingTotals] = WeakKeyDictionary()

_BLANK_IS_NONE = BeforeValidator(lambda value: value or None)
Number = Annotated[Annotated[int, Field(ge=0, lt=2**31)] | None, _BLANK_IS_NONE]


class PageRoute(APIRoute):
    """Answers a browser with the sign-in form or a page, where a program gets an error as JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_for_browser(request: Request) -> Response:
            is_browser = "text/html" in request.headers.get("accept", "")
            try:
                return await handle(request)
            except HTTPException as error:
                if error.status_code in (401, 403) and (is_browser or request.url.path == "/dashboard"):
                    return sign_in_redirect(request, "admin")
                raise
            except (NotFoundError, DamageError) as error:
                if not is_browser:
                    raise
                service = request.app.state.projects.choose(request)
                caller = await service.access.identify(request, service.workspace)
                message = str(error).replace(str(service.workspace.root), ".")
                status = 404 if isinstance(error, NotFoundError) else 409
                return render_page("dashboard/missing", service, caller, status, message=message)

        return handle_for_browser


_pages = APIRouter(prefix="/dashboard", route_class=PageRoute, dependencies=[ADMIN_ONLY])


def _run(service: Service) -> dict[str, Any]:
    """Return what the card about the last run shows."""
    run, learner = service.learner.last_run(), service.learner
    resumable = RunPlan.exists(service.workspace.run_folder)
    log = learner.log() if run and run.state != "finished" else ""
    return {"run": run, "log": log, "can_stop": learner.can_stop, "resumable": resumable, "now": time.time()}


@_pages.get("")
def overview(
    service: CurrentService, caller: CurrentCaller, days: Number = None, x_refresh: Annotated[bool, Header()] = False
) -> Response:
    """With the header `X-Refresh`, the charts are left out. The page then only asks for the parts that it updates."""
    workspace, today, history = service.workspace, int(time.time() // 86_400), None
    status, step = status_and_step(workspace)
    if not x_refresh:
        with workspace.database.reading() as connection:
            totals = _rating_totals.setdefault(workspace, RatingTotals()).read(connection)
            by_day = records.count_by_day(connection, today - _VOLUME_DAYS + 1)
        volume = {
            ratings.day_name(day): dict(by_day.get(day, {})) for day in range(today - _VOLUME_DAYS + 1, today + 1)
        }
        history = {
            "ratings": ratings.ratings_chart(totals, today, days),
            "periods": ratings.PERIODS,
            "volume": volume,
            "busiest": max(sum(counts.values()) for counts in volume.values()),
        }
    return render_page(
        "dashboard/overview",
        service,
        caller,
        status=status,
        step=step,
        learner=service.learner.state(),
        model=next((each.base_model for each in list_versions(workspace) if each.current), status.model),
        problems=[service.current.problem, *service.current.outages],
        trial=latest_trial(workspace) if step.action == "watch" else None,
        history=history,
        **_run(service),
    )


@_pages.get("/feedback")
def feedback(
    request: Request,
    service: CurrentService,
    caller: CurrentCaller,
    q: Annotated[str, Query(max_length=1000)] = "",
    kind: Annotated[Kind | None, _BLANK_IS_NONE] = None,
    group: Annotated[Group | None, _BLANK_IS_NONE] = None,
    version: Number = None,
    upload: Number = None,
    before: Number = None,
    after: Number = None,
) -> Response:
    workspace, search = service.workspace, Search(q, kind, group, version, upload)
    with workspace.database.reading() as connection:
        found = search_records(connection, search, _PAGE_SIZE, before, after)
    first_page = request.url.remove_query_params(["before", "after"])
    return render_page(
        "dashboard/feedback",
        service,
        caller,
        search=search,
        found=found,
        fates=describe_fates(workspace, found.records),
        kinds=KINDS,
        versions=[0, *workspace.versions.numbers()],
        query=f"?{first_page.query}&" if first_page.query else "?",
        marked_pieces=marked_pieces,
        changed_pieces=changed_pieces,
    )


@_pages.get("/import")
def imports(service: CurrentService, caller: CurrentCaller) -> Response:
    roles: tuple[Literal["dev", "keep"], ...] = ("dev", "keep")
    with service.workspace.database.reading() as connection:
        listed = records.list_imports(connection)[::-1]
        references = {role: len(parts.load_test_set(connection, role)) for role in roles}
    return render_page(
        "dashboard/import",
        service,
        caller,
        imports=listed,
        references=references,
        limit=MAX_UPLOAD_BYTES,
        formats=READ_FORMATS,
    )


@_pages.get("/versions")
def versions(service: CurrentService, caller: CurrentCaller) -> Response:
    workspace = service.workspace
    listed, history, learner = list_versions(workspace)[::-1], workspace.history(), service.learner.state()
    values = {"versions": listed, "current": history.current, "paused": history.paused, "learner": learner}
    return render_page("dashboard/versions", service, caller, 200, **values, **_run(service))


@_pages.get("/versions/{version}/verdict")
def verdict(version: int, service: CurrentService, caller: CurrentCaller) -> Response:
    workspace = service.workspace
    workspace.versions.require(version)
    if version:
        workspace.versions.manifest(version)
    folder = workspace.versions.path(version)
    with workspace.database.reading() as connection:
        known = campaigns.list_campaigns(connection)
    return render_page(
        "dashboard/verdict",
        service,
        caller,
        can_compare=not are_alike_without_feedback(workspace, version, workspace.history().current),
        version=next(each for each in list_versions(workspace) if each.version == version),
        current=workspace.history().current,
        judgement=load_judgement(folder),
        has_report=(folder / REPORT).is_file(),
        has_sheet=_sheet(folder) is not None,
        comparisons=[each for each in known if each.mode == "ab" and version in each.versions[:1]],
        limit=MAX_UPLOAD_BYTES,
        **_run(service),
    )


@_pages.get("/versions/{version}/sheet")
def choice_sheet(version: int, service: CurrentService) -> Response:
    service.workspace.versions.require(version)
    if (sheet := _sheet(service.workspace.versions.path(version))) is None:
        raise NotFoundError(f"Version {version} has no sheet of choices. Only an inconclusive verdict writes one.")
    return FileResponse(sheet, media_type="text/csv", filename=f"version-{version}-{sheet.name}")


def _sheet(folder: Path) -> Path | None:
    """Return the sheet that the last verdict names. For a verdict by an earlier release, return the newest sheet."""
    if judgement := load_judgement(folder):
        return judgement.sheet if judgement.sheet and judgement.sheet.is_file() else None
    return max(folder.glob("*-choices-against-*.csv"), key=lambda path: path.stat().st_mtime, default=None)


@_pages.get("/trial")
def trial(service: CurrentService, caller: CurrentCaller) -> Response:
    latest, listed = latest_trial(service.workspace), list_versions(service.workspace)[::-1]
    return render_page(
        "dashboard/trial",
        service,
        caller,
        trial=latest,
        headline=latest and headline(latest),
        chart=latest and charts.interval_chart(latest),
        candidates=[each for each in listed if not each.current],
        current=service.workspace.history().current,
    )


@_pages.get("/campaigns")
def campaign_list(service: CurrentService, caller: CurrentCaller) -> Response:
    with service.workspace.database.reading() as connection:
        listed = campaigns.list_campaigns(connection)[::-1]
    return render_page("dashboard/campaigns", service, caller, 200, campaigns=listed, **_run(service))


@_pages.get("/audit")
def audit_report(service: CurrentService) -> Response:
    return _report(service.workspace.root / AUDIT_REPORT, link_to(service, "/dashboard"))


@_pages.get("/versions/{version}")
def version_report(version: int, service: CurrentService) -> Response:
    service.workspace.versions.require(version)
    return _report(
        service.workspace.versions.path(version) / REPORT, link_to(service, f"/dashboard/versions/{version}/verdict")
    )


def _report(path: Path, back: str) -> Response:
    """Serve a stored report, with a bar on top that leads back to the dashboard."""
    if not path.is_file():
        raise NotFoundError("There is no such report yet.")
    bar = templates.get_template("dashboard/report_bar.html").render(back=back)
    return HTMLResponse(path.read_bytes().replace(b"<body>", b"<body>" + bar.encode(), 1), headers=INLINE_STYLES)


router = APIRouter(include_in_schema=False)
for _each in (_pages, dashboard_actions.router, uploads.router):
    router.include_router(_each)
