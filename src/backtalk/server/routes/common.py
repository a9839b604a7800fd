"""What the routes' declarations share."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from backtalk.server.access import Caller
from backtalk.server.service import Server

# Only so that the OpenAPI docs offer a field for the key.
KEY = Depends(HTTPBearer(auto_error=False, description="A key from `backtalk key add`, or an annotator's secret."))


class Error(BaseModel):
    error: str


ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request is refused. After 429, try again later."},
    503: {"model": Error, "description": "The database or the disk failed. Nothing was stored."},
}


async def _caller(request: Request, service: Server) -> Caller:
    return await service.access.identify(request)


Who = Annotated[Caller, Depends(_caller)]
