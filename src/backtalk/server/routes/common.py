"""What the routes' declarations share."""

import asyncio
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field
from starlette.types import Message

from backtalk.feedback.record import Storable
from backtalk.server.access import Caller
from backtalk.server.service import Server
from backtalk.settings import ServeSettings

MAX_VALUES = 10_000
_MAX_FIELDS = 1000

# Only so that the OpenAPI docs offer a field for the key.
KEY = Depends(HTTPBearer(auto_error=False, description="A key from `backtalk key add`, or an annotator's secret."))

Texts = Storable | Annotated[list[Storable], Field(fail_fast=True)]


class Error(BaseModel):
    error: str


ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request is refused. After 429, try again later."},
    503: {"model": Error, "description": "The database or the disk failed. Nothing was stored."},
}


async def _caller(request: Request, service: Server) -> Caller:
    return await service.access.identify(request)


Who = Annotated[Caller, Depends(_caller)]


def require_few_values(body: object, settings: ServeSettings) -> None:
    """Refuse a JSON body with so many values that validating them would hold up the server."""
    limit, left, count = max(MAX_VALUES, 2 * settings.max_texts), [body], 0
    while left:
        if isinstance(each := left.pop(), dict | list):
            if (count := count + len(each)) > limit:
                raise HTTPException(413, f"The body has more than {limit:,} values, which is the limit.")
            left += each.values() if isinstance(each, dict) else each


async def json_body(request: Request) -> object:
    """Return the body as FastAPI has parsed it, before it is validated; None if it is not JSON."""
    try:
        return await request.json() if "json" in request.headers.get("content-type", "").lower() else None
    except (ValueError, RecursionError):
        return None


async def _few_values(request: Request) -> None:
    require_few_values(await json_body(request), request.app.state.settings)


FEW_VALUES = Depends(_few_values)
"""FastAPI runs a route's dependencies in order, and validates the body after them. List this after the key's check."""


async def read_form(request: Request) -> dict[str, str]:
    """Return a form's fields. It is parsed in a thread, since the parser takes long on some malformed bodies."""
    body = await request.body()

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async def parse() -> dict[str, str]:
        async with Request(request.scope, receive).form(max_files=0, max_fields=_MAX_FIELDS) as form:
            return {name: str(value) for name, value in form.items()}

    return await run_in_threadpool(asyncio.run, parse())
