"""The FastAPI application, and the one place that turns errors into HTTP responses."""

import re
from collections.abc import Callable, Collection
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
from backtalk.server.routes import (
    admin,
    annotating,
    dashboard,
    glossary,
    libretranslate,
    moderation,
    pages,
    translating,
    trials,
)
from backtalk.server.security import SecurityMiddleware, error_response
from backtalk.server.service import Service
from backtalk.workflows.workspace import Workspace

_STATUSES = {
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.LockedError: 409,
    errors.DamageError: 409,
    errors.InputError: 422,
}


def create_app(service: Service, hosts: Collection[str]) -> FastAPI:
    app = FastAPI(title="Backtalk", version=metadata.version("backtalk"), docs_url=None, redoc_url=None)
    app.state.service, app.state.settings = service, service.settings
    for routes in (translating, moderation, glossary, libretranslate, admin, trials, annotating, dashboard, pages):
        app.include_router(routes.router)
    app.include_router(admin.public_router)
    app.openapi = partial(_openapi, app.openapi, service.workspace)  # type: ignore[method-assign]
    app.mount("/static", StaticFiles(packages=[("backtalk.server", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    add_error_handlers(app, service.workspace)
    app.add_middleware(SecurityMiddleware, settings=service.settings, hosts=hosts)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=service.settings.cors_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        expose_headers=["Retry-After"],
    )
    app.add_middleware(TimingMiddleware, metrics=service.metrics)
    return app


def _openapi(generate: Callable[[], dict[str, Any]], workspace: Workspace) -> dict[str, Any]:
    schema = generate()
    libretranslate.add_examples(schema["paths"], workspace.settings.target_language)
    return schema


def add_error_handlers(app: FastAPI, workspace: Workspace) -> None:
    for error in (errors.BacktalkError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(error, partial(_handle_error, workspace))


async def _handle_error(workspace: Workspace, request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        if "json" not in request.headers.get("content-type", "") and error.errors()[0]["loc"] == ("body",):
            return error_response(422, "Send a JSON object, with the header `Content-Type: application/json`.")
        return error_response(422, re.sub(r"`(body|path|query)\.", "`", errors.explain(error)) + ".")
    if isinstance(error, errors.BusyError):
        return error_response(429, str(error), {"Retry-After": "1"})
    if status := next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None):
        return error_response(status, str(error).replace(str(workspace.root), "."))
    if isinstance(error, ClientDisconnect):
        return error_response(400, "The client disconnected before it had sent the whole request.")
    # The cause may name files and hosts, which only the operator should see.
    workspace.progress.note(f"Error: {error}")
    return error_response(503, "The request failed. The server's log has the cause.", {"Retry-After": "5"})
