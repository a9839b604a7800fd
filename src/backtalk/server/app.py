"""The application, and the one place that turns errors into answers."""

import re
from collections.abc import Collection
from functools import partial
from importlib import metadata

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from backtalk.errors import (
    BacktalkError,
    BusyError,
    ConflictError,
    DamageError,
    InputError,
    LockedError,
    NotFoundError,
    explain,
)
from backtalk.server.prometheus import TimingMiddleware
from backtalk.server.routes import admin, annotating, libretranslate, moderation, pages, translating
from backtalk.server.security import SecurityMiddleware, refusal
from backtalk.server.service import Service
from backtalk.workflows.workspace import Workspace

_STATUSES = {NotFoundError: 404, ConflictError: 409, LockedError: 409, DamageError: 409, InputError: 422}


def create_app(service: Service, hosts: Collection[str]) -> FastAPI:
    app = FastAPI(title="Backtalk", version=metadata.version("backtalk"), docs_url=None, redoc_url=None)
    app.state.service, app.state.settings = service, service.settings
    for router in (
        translating.router,
        moderation.router,
        libretranslate.router,
        admin.public,
        admin.router,
        annotating.router,
        pages.router,
    ):
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("backtalk.server", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    answer_errors(app, service.workspace)
    app.add_middleware(SecurityMiddleware, settings=service.settings, hosts=hosts)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=service.settings.cors_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        expose_headers=["Retry-After"],
    )
    app.add_middleware(TimingMiddleware, meters=service.meters)
    return app


def answer_errors(app: FastAPI, workspace: Workspace) -> None:
    for error in (BacktalkError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(error, partial(_answer, workspace))


async def _answer(workspace: Workspace, request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        if "json" not in request.headers.get("content-type", "") and error.errors()[0]["loc"] == ("body",):
            return refusal(422, "Send a JSON object, with the header `Content-Type: application/json`.")
        return refusal(422, re.sub(r"`(body|path|query)\.", "`", explain(error)) + ".")
    if isinstance(error, BusyError):
        return refusal(429, str(error), {"Retry-After": "1"})
    if status := next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None):
        return refusal(status, str(error).replace(str(workspace.root), "."))
    if isinstance(error, ClientDisconnect):
        return refusal(400, "The request broke off.")
    # The cause names files and hosts, which are the operator's business.
    workspace.progress.note(f"Error: {error}")
    return refusal(503, "The server could not do that. Its log has the cause.", {"Retry-After": "5"})
