"""The web pages, apart from the dashboard's."""

import re
from contextlib import suppress
from functools import partial
from typing import get_args
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from backtalk.results.serving import Right
from backtalk.server.access import COOKIE, OTHER_PROJECTS_KEY, Caller
from backtalk.server.projects import LanguageError, Projects
from backtalk.server.routes.common import CurrentCaller, CurrentProjects, projects_of, read_form
from backtalk.server.routes.rendering import INLINE_STYLES, link_to, render_page, sign_in_redirect
from backtalk.server.service import CurrentService, Service
from backtalk.translation.documents.registry import EXTENSIONS, TABLE_EXTENSIONS

router = APIRouter(include_in_schema=False)

_HOME_PAGES: dict[Right, str] = {"admin": "/dashboard", "translate": "/", "annotate": "/dashboard/review"}
_OWN_PAGE = re.compile(r"/(?:dashboard(?:/[\w-]+)*)?(?:\?[!-~]{0,2000})?", re.ASCII)


def _home(caller: Caller) -> str:
    return next((page for right, page in _HOME_PAGES.items() if right in caller.rights), "/sign-in")


def is_page(request: Request) -> bool:
    return request.method == "GET" and bool(_OWN_PAGE.fullmatch(request.url.path))


async def choose_language(request: Request, error: LanguageError) -> Response:
    """Open a page in the first project that fits and in which the caller has rights, or else list the projects."""
    projects = await projects_of(request)
    if not (found := projects.matching(*(request.query_params.get(side) or None for side in ("source", "target")))):
        return render_page("languages", projects.services[0], Caller(), 404, message=str(error))
    with suppress(HTTPException):
        found = [each for each in found if (await projects.access.identify(request, each.workspace)).rights] or found
    url = request.url.include_query_params(**dict(parse_qsl(projects.query_of(found[0]))))
    return RedirectResponse(f"{url.path}?{url.query}", 303)


@router.get("/")
async def translate(service: CurrentService, caller: CurrentCaller) -> Response:
    if "translate" not in caller.rights:
        home = _home(caller)
        if service.projects.several and not caller.rights:
            return RedirectResponse(f"{home}?{urlencode({'next': link_to(service, '/')})}", 303)
        return RedirectResponse(link_to(service, home), 303)
    documents = {"limit": service.projects.settings.max_document_bytes, "types": EXTENSIONS, "tables": TABLE_EXTENSIONS}
    return render_page("translate", service, caller, limit=service.settings.max_text_length, documents=documents)


@router.get("/annotate")
async def annotate(projects: CurrentProjects) -> Response:
    return render_page("annotate", projects.services[0], Caller())


@router.get("/docs")
async def docs(projects: CurrentProjects) -> Response:
    page = render_page("docs", projects.services[0], Caller())
    page.headers.update(INLINE_STYLES)
    return page


@router.get("/sign-in")
async def sign_in_form(request: Request, projects: CurrentProjects) -> Response:
    _, needs, service = _destination(request, projects)
    caller = await projects.access.identify(request, service.workspace if service else None)
    problem = _lacking_right(caller, needs)
    return render_page("sign_in", service or projects.services[0], caller, needs=needs, problem=problem)


@router.post("/sign-in")
async def sign_in(request: Request, projects: CurrentProjects) -> Response:
    key, (page, needs, service) = (await read_form(request)).get("key", ""), _destination(request, projects)
    try:
        caller = await projects.access.identify(request, service.workspace if service else None, key.strip() or "none")
        if caller.name and not caller.rights and not needs:
            # A reviewer who comes by the start page goes on to the project that made the key.
            page, caller = None, await projects.access.identify(request, None, key.strip())
    except HTTPException:
        caller = Caller()
    refuse = partial(render_page, "sign_in", service or projects.services[0], Caller(), needs=needs)
    if caller.name is None:
        return refuse(401, problem=f"That is not a key of this {'server' if projects.several else 'project'}.")
    if problem := _lacking_right(caller, needs):
        return refuse(403, problem=problem)
    response = RedirectResponse(page or _home(caller), 303)
    response.set_cookie(COOKIE, key.strip(), httponly=True, samesite="strict", secure=request.url.scheme == "https")
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/dashboard/glossary")
async def glossary(request: Request, service: CurrentService, caller: CurrentCaller) -> Response:
    if caller.rights.isdisjoint(("annotate", "admin")):
        return sign_in_redirect(request, "annotate", "admin")
    return render_page("glossary", service, caller, limit=service.settings.max_body_bytes)


def _destination(request: Request, projects: Projects) -> tuple[str | None, list[str], Service | None]:
    """Return the page to go to after signing in, the rights of which that page needs one, and the page's project."""
    page, needs = request.query_params.get("next", ""), request.query_params.getlist("needs")
    query = dict(parse_qsl(page.partition("?")[2][:2000]))
    found = projects.matching(query.get("source"), query.get("target"))
    rights: list[str] = [right for right in get_args(Right) if right in needs]
    return page if _OWN_PAGE.fullmatch(page) else None, rights, found[0] if len(found) == 1 else None


def _lacking_right(caller: Caller, needs: list[str]) -> str | None:
    if caller.name is not None and not caller.rights:
        return OTHER_PROJECTS_KEY
    if caller.name is None or not needs or not caller.rights.isdisjoint(needs):
        return None
    return f"That page needs a key with the right `{'` or `'.join(needs)}`, which the key “{caller.name}” lacks."
