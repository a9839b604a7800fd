"""The FastAPI application, and the one place that turns errors into HTTP responses."""

import re
from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from functools import partial
from importlib import metadata
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from backtalk import errors
from backtalk.server.monitor import TimingMiddleware
from backtalk.server.neighbours import pair_of
from backtalk.server.projects import LanguageError, Projects
from backtalk.server.routes import (
    admin,
    annotating,
    dashboard,
    documents,
    glossary,
    libretranslate,
    moderation,
    pages,
    translating,
    trials,
)
from backtalk.server.security import SecurityMiddleware, error_response, origin_pattern
from backtalk.workflows.workspace import Workspace

_WITHOUT_LANGUAGE = ("/v1/annotation", "/v1/documents/")
_STATUSES = {
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.LockedError: 409,
    errors.DamageError: 409,
    errors.InputError: 422,
}


def create_app(projects: Projects, hosts: Collection[str]) -> FastAPI:
    app = FastAPI(title="Backtalk", version=metadata.version("backtalk"), docs_url=None, redoc_url=None)
    app.state.projects, app.state.settings = projects, projects.settings
    api = (translating, documents, moderation, glossary, libretranslate, admin, trials, annotating)
    for routes in (*api, dashboard, pages):
        app.include_router(routes.router)
    app.include_router(admin.public_router)
    app.openapi = partial(_openapi, app.openapi, projects)  # type: ignore[method-assign]
    app.mount("/static", StaticFiles(packages=[("backtalk.server", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    add_error_handlers(app, projects.access.workspaces)
    app.add_middleware(SecurityMiddleware, settings=projects.settings, hosts=hosts)
    app.add_middleware(
        CORSMiddleware,
        allow_origin_regex=origin_pattern(projects.settings),
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        expose_headers=["Retry-After"],
    )
    app.add_middleware(TimingMiddleware, metrics=projects.metrics)
    return app


def _openapi(generate: Callable[[], dict[str, Any]], projects: Projects) -> dict[str, Any]:
    """Add what depends on the projects' languages."""
    schema = deepcopy(generate())
    sources, targets = zip(*(pair_of(each.workspace) for each in projects.services), strict=True)
    libretranslate.add_examples(schema["paths"], targets[0])
    choices = {"target": targets} | ({"source": sources} if len(set(targets)) < len(targets) else {})
    parameters = [
        {"name": name, "in": "query", "description": "Chooses the project.", "schema": {"enum": sorted(set(codes))}}
        for name, codes in choices.items()
    ]
    for path, operations in schema["paths"].items():
        if projects.several and path.startswith(("/v1/", "/health")) and not path.startswith(_WITHOUT_LANGUAGE):
            for operation in operations.values():
                operation["parameters"] = [*operation.get("parameters", ()), *parameters]
    return schema


def add_error_handlers(app: FastAPI, workspaces: Sequence[Workspace]) -> None:
    for error in (errors.BacktalkError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(error, partial(_handle_error, workspaces))


async def _handle_error(workspaces: Sequence[Workspace], request: Request, error: Exception) -> Response:
    if isinstance(error, LanguageError) and pages.is_page(request):
        return await pages.choose_language(request, error)
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        if "json" not in request.headers.get("content-type", "") and error.errors()[0]["loc"] == ("body",):
            return error_response(422, "Send a JSON object, with the header `Content-Type: application/json`.")
        return error_response(422, re.sub(r"`(body|path|query)\.", "`", errors.explain(error)) + ".")
    if isinstance(error, errors.BusyError):
        return error_response(429, str(error), {"Retry-After": "1"})
    if status := next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None):
        roots = sorted((re.escape(str(each.root)) for each in workspaces), key=len, reverse=True)
        return error_response(status, re.sub("|".join(roots), ".", str(error)))
    if isinstance(error, ClientDisconnect):
        return error_response(400, "The client disconnected before it had sent the whole request.")
    # The cause may name files and hosts, which only the operator should see.
    workspaces[0].progress.note(f"Error: {error}")
    if isinstance(error, errors.ServiceError):
        return error_response(502, f"{error.cause} The server's log has more.", {"Retry-After": "5"})
    return error_response(503, "The request failed. The server's log has the cause.", {"Retry-After": "5"})
