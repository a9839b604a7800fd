"""`simulate --serve`: the protocol of the shared task on bandit learning, over HTTP, for learners outside Backtalk."""

import threading
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from backtalk.errors import NotFoundError
from backtalk.feedback.record import Text
from backtalk.learning.simulation.bandit_task import OutsideRun, Turn
from backtalk.reports.simulation import render_bandit_task
from backtalk.results.online import SimulatedRun
from backtalk.server.access import Access
from backtalk.server.app import add_error_handlers
from backtalk.server.routes.common import ERROR_RESPONSES, KEY_FIELD, LIMIT_VALUES
from backtalk.server.security import SecurityMiddleware
from backtalk.server.startup import Application
from backtalk.settings import Label
from backtalk.workflows.online.simulation import SimulationOptions, open_bandit_task, static_run
from backtalk.workflows.online.simulation_setup import SimulationSetup
from backtalk.workflows.workspace import Workspace

MAX_RUNS = 100


class NewRun(BaseModel):
    """A run to start. Runs with the same name are compared as seeds of one method. `seed` orders the sources."""

    model_config = ConfigDict(extra="forbid")

    name: Label
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


class Started(BaseModel):
    id: str
    turns: int
    next: Turn | None


class Translated(BaseModel):
    model_config = ConfigDict(extra="forbid")

    number: int
    translation: Text


class Rewarded(BaseModel):
    reward: float | None
    next: Turn | None


def bandit_task_application(workspace: Workspace, options: SimulationOptions) -> Application:
    @contextmanager
    def application(access: Access, hosts: set[str]) -> Iterator[tuple[FastAPI, str]]:
        with workspace.exclusive():
            setup, start_run = open_bandit_task(workspace, options)
        app = _create_app(workspace, access, hosts, setup, start_run)
        yield app, "with the report at / and the protocol at /openapi.json"

    return application


def _create_app(
    workspace: Workspace,
    access: Access,
    hosts: Collection[str],
    setup: SimulationSetup,
    start_run: Callable[[str, int], OutsideRun],
) -> FastAPI:
    runs: dict[str, OutsideRun] = {}
    lock = threading.Lock()

    async def require_key(request: Request) -> None:
        await run_in_threadpool(access.reload, workspace)
        (await access.identify(request, workspace)).require("translate")

    def find(id: str) -> OutsideRun:
        if id not in runs:
            raise NotFoundError("There is no such run. Start one with POST /v1/runs.")
        return runs[id]

    router = APIRouter(responses=ERROR_RESPONSES, dependencies=[KEY_FIELD, Depends(require_key), LIMIT_VALUES])

    @router.post("/v1/runs", status_code=201)
    def start(body: NewRun) -> Started:
        """Start a run, and return its first source."""
        with lock:
            if len(runs) >= MAX_RUNS:
                raise HTTPException(429, f"The limit of {MAX_RUNS} runs is reached. Restart the server for more.")
            run = runs[id := uuid.uuid4().hex] = start_run(body.name, body.seed)
            return Started(id=id, turns=run.turns, next=run.turn())

    @router.get("/v1/runs/{id}/next")
    def due(id: str) -> Turn | None:
        """Return the source to translate next, or null at the end of the stream."""
        with lock:
            return find(id).turn()

    @router.post("/v1/runs/{id}/translations")
    def translate(id: str, body: Translated) -> Rewarded:
        """Submit the translation of the current source. Return its reward and the next source."""
        with lock:
            return Rewarded(reward=find(id).answer(body.number, body.translation), next=find(id).turn())

    @router.get("/v1/runs/{id}")
    def result(id: str) -> SimulatedRun:
        """Return the run's scores so far."""
        with lock:
            return find(id).result()

    @router.get("/", include_in_schema=False)
    def report() -> HTMLResponse:
        with lock:
            results = [run.result() for run in runs.values()]
            page = render_bandit_task(static_run(setup, results), results)
        policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    app = FastAPI(title="Backtalk's bandit task", version=metadata.version("backtalk"), docs_url=None, redoc_url=None)
    app.state.settings = workspace.settings.serve
    app.include_router(router)
    add_error_handlers(app, [workspace])
    app.add_middleware(SecurityMiddleware, settings=workspace.settings.serve, hosts=hosts)
    return app
