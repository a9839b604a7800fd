"""The web pages, apart from the dashboard's."""

import re
from typing import get_args

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from backtalk.results.serving import Right
from backtalk.server.access import COOKIE, Caller
from backtalk.server.routes.common import CurrentCaller, read_form
from backtalk.server.routes.rendering import INLINE_STYLES, render_page, sign_in_redirect
from backtalk.server.service import CurrentService

router = APIRouter(include_in_schema=False)

_HOME_PAGES: dict[Right, str] = {"admin": "/dashboard", "translate": "/", "annotate": "/dashboard/review"}
_OWN_PAGE = re.compile(r"/(?:dashboard(?:/[\w-]+)*)?(?:\?[!-~]{0,2000})?", re.ASCII)


def _home(caller: Caller) -> str:
    return next((page for right, page in _HOME_PAGES.items() if right in caller.rights), "/sign-in")


@router.get("/")
async def translate(service: CurrentService, caller: CurrentCaller) -> Response:
    if "translate" not in caller.rights:
        return RedirectResponse(_home(caller), 303)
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
async def sign_in_form(request: Request, service: CurrentService, caller: CurrentCaller) -> Response:
    needs = _destination(request)[1]
    return render_page("sign_in", service, caller, needs=needs, problem=_lacking_right(caller, needs))


@router.post("/sign-in")
async def sign_in(request: Request, service: CurrentService) -> Response:
    key, (page, needs) = (await read_form(request)).get("key", ""), _destination(request)
    try:
        caller = await service.access.identify(request, key.strip() or "none")
    except HTTPException:
        caller = Caller()
    if caller.name is None:
        return render_page("sign_in", service, Caller(), 401, needs=needs, problem="That is not a key of this project.")
    if problem := _lacking_right(caller, needs):
        return render_page("sign_in", service, Caller(), 403, needs=needs, problem=problem)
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


def _destination(request: Request) -> tuple[str | None, list[str]]:
    """Return the page on this server to go to after signing in, and the rights of which that page needs one."""
    page, needs = request.query_params.get("next", ""), request.query_params.getlist("needs")
    return page if _OWN_PAGE.fullmatch(page) else None, [right for right in get_args(Right) if right in needs]


def _lacking_right(caller: Caller, needs: list[str]) -> str | None:
    if caller.name is None or not needs or not caller.rights.isdisjoint(needs):
        return None
    return f"That page needs a key with the right `{'` or `'.join(needs)}`, which the key “{caller.name}” lacks."
