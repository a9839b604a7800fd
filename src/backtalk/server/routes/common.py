"""Dependencies, types and body parsers that several routes share."""

import asyncio
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field
from starlette.datastructures import ImmutableMultiDict
from starlette.types import Message

from backtalk.feedback.record import Storable, Text
from backtalk.server.access import Caller
from backtalk.server.projects import Projects
from backtalk.server.service import CurrentService
from backtalk.settings import ServeSettings
from backtalk.storage.database import records

MAX_VALUES = 10_000
_MAX_FIELDS = 1000

# This checks nothing. It only makes the OpenAPI page offer a field for the key.
_bearer = HTTPBearer(auto_error=False, description="A key from `backtalk key add`, or an annotator's secret.")
KEY_FIELD = Depends(_bearer)

Texts = Storable | Annotated[list[Storable], Field(fail_fast=True)]


class Error(BaseModel):
    error: str


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request was refused. After a 429, try again later."},
    502: {"model": Error, "description": "An outside engine failed."},
    503: {"model": Error, "description": "The database or the disk failed. Nothing was stored."},
}


async def projects_of(request: Request) -> Projects:
    projects: Projects = request.app.state.projects
    return projects


CurrentProjects = Annotated[Projects, Depends(projects_of)]


async def _find_by_record(request: Request, id: Annotated[Text, Path()], projects: CurrentProjects) -> None:
    if projects.several and not request.query_params.get("target"):
        # Without a key, nobody may learn which ids exist.
        (await projects.access.identify(request, None)).require("translate", "annotate", "admin")
        if len(found := await projects.holding(lambda connection: records.is_stored(connection, id))) < 2:
            request.state.service = (found or projects.services)[0]


FIND_BY_RECORD = Depends(_find_by_record)
"""Chooses the project that has the record with the path's `id`, unless the query names a project."""


async def _identify_caller(request: Request, service: CurrentService) -> Caller:
    return await service.access.identify(request, service.workspace)


CurrentCaller = Annotated[Caller, Depends(_identify_caller)]


async def _require_admin(caller: CurrentCaller) -> None:
    caller.require("admin")


ADMIN_ONLY = Depends(_require_admin)


def check_value_count(body: object, settings: ServeSettings) -> None:
    """Refuse a JSON body with so many values that validating them would stall the server."""
    limit, pending, count = max(MAX_VALUES, 2 * settings.max_texts), [body], 0
    while pending:
        if isinstance(value := pending.pop(), dict | list):
            if (count := count + len(value)) > limit:
                raise HTTPException(413, f"The body has more than {limit:,} values, which is the limit.")
            pending += value.values() if isinstance(value, dict) else value


async def json_body(request: Request) -> object:
    """Return the parsed body before it is validated, or None if it is not JSON."""
    try:
        return await request.json() if "json" in request.headers.get("content-type", "").lower() else None
    except (ValueError, RecursionError):
        return None


async def _limit_values(request: Request) -> None:
    check_value_count(await json_body(request), request.app.state.settings)


LIMIT_VALUES = Depends(_limit_values)
"""FastAPI runs a route's dependencies in order, and validates the body after them. List this after the key's check."""


Form = tuple[ImmutableMultiDict[str, str], dict[str, tuple[str, bytes]]]


async def read_parts(request: Request, max_files: int) -> Form:
    """Return a form's fields, and each file's name and content. A malformed body can take long to parse."""
    body = await request.body()

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async def parse() -> Form:
        async with Request(request.scope, receive).form(max_files=max_files, max_fields=_MAX_FIELDS) as form:
            fields = [(name, value) for name, value in form.multi_items() if isinstance(value, str)]
            uploads = ((name, value) for name, value in form.items() if not isinstance(value, str))
            return ImmutableMultiDict(fields), {name: (each.filename or "", each.file.read()) for name, each in uploads}

    return await run_in_threadpool(asyncio.run, parse())


async def read_form(request: Request) -> dict[str, str]:
    return dict((await read_parts(request, max_files=0))[0])
