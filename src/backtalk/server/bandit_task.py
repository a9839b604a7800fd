"""`simulate --serve`: the shared task's protocol over HTTP, for learners outside of Backtalk."""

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
from backtalk.reports.simulation import render_contest
from backtalk.results.online import SimulatedRun
from backtalk.server.access import Access
from backtalk.server.app import answer_errors
from backtalk.server.routes.common import ERRORS, FEW_VALUES, KEY
from backtalk.server.security import SecurityMiddleware
from backtalk.server.startup import Application
from backtalk.settings import Label
from backtalk.workflows.online.simulation import SimulationOptions, open_bandit_task, static_run
from backtalk.workflows.online.simulation_setup import SimulationSetup
from backtalk.workflows.workspace import Workspace

MAX_RUNS = 100


class NewRun(BaseModel):
    """Runs of one name are compared as seeds of one method. The seed orders the stream."""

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


def bandit_task_application(workspace: Workspace, brief: SimulationOptions) -> Application:
    @contextmanager
    def application(access: Access, hosts: set[str]) -> Iterator[tuple[FastAPI, str]]:
        with workspace.exclusive():
            stage, enter = open_bandit_task(workspace, brief)
        yield _create(workspace, access, hosts, stage, enter), "with the report there and the protocol at /openapi.json"

    return application


def _create(
    workspace: Workspace,
    access: Access,
    hosts: Collection[str],
    stage: SimulationSetup,
    enter: Callable[[str, int], OutsideRun],
) -> FastAPI:
    entries: dict[str, OutsideRun] = {}
    lock = threading.Lock()

    async def allowed(request: Request) -> None:
        await run_in_threadpool(access.reload)
        (await access.identify(request)).require("translate")

    def find(id: str) -> OutsideRun:
        if id not in entries:
            raise NotFoundError("There is no such run. Start one with POST /v1/runs.")
        return entries[id]

    router = APIRouter(responses=ERRORS, dependencies=[KEY, Depends(allowed), FEW_VALUES])

    @router.post("/v1/runs", status_code=201)
    def start(body: NewRun) -> Started:
        with lock:
            if len(entries) >= MAX_RUNS:
                raise HTTPException(429, f"This server has had its {MAX_RUNS} runs. Start it anew for more.")
            entry = entries[id := uuid.uuid4().hex] = enter(body.name, body.seed)
            return Started(id=id, turns=entry.turns, next=entry.turn())

    @router.get("/v1/runs/{id}/next")
    def due(id: str) -> Turn | None:
        """Return the source that is due, or null at the end of the stream."""
        with lock:
            return find(id).turn()

    @router.post("/v1/runs/{id}/translations")
    def translate(id: str, body: Translated) -> Rewarded:
        with lock:
            return Rewarded(reward=find(id).answer(body.number, body.translation), next=find(id).turn())

    @router.get("/v1/runs/{id}")
    def result(id: str) -> SimulatedRun:
        with lock:
            return find(id).result()

    @router.get("/", include_in_schema=False)
    def report() -> HTMLResponse:
        with lock:
            runs = [entry.result() for entry in entries.values()]
            page = render_contest(static_run(stage, runs), runs)
        policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    app = FastAPI(title="Backtalk's bandit task", version=metadata.version("backtalk"), docs_url=None, redoc_url=None)
    app.state.settings = workspace.settings.serve
    app.include_router(router)
    answer_errors(app, workspace)
    app.add_middleware(SecurityMiddleware, settings=workspace.settings.serve, hosts=hosts)
    return app
