"""The routes that list and change the glossary."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict

from backtalk.feedback.record import Storable
from backtalk.formats.files.file import File
from backtalk.results.glossary import TermInfo, TermsImported, TermSuggestion
from backtalk.server.routes.common import ERROR_RESPONSES, KEY_FIELD, LIMIT_VALUES, CurrentCaller
from backtalk.server.service import CurrentService
from backtalk.workflows.glossary import terms
from backtalk.workflows.glossary.suggesting import MAX_SUGGESTIONS, suggest_terms
from backtalk.workflows.workspace import Workspace, plain_errors

router = APIRouter(prefix="/v1/glossary", tags=["Glossary"], responses=ERROR_RESPONSES, dependencies=[KEY_FIELD])

_FILE_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}
# Imports and suggestions can take seconds and much memory, so they run one at a time.
_slow_work = threading.Lock()


class NewTerm(BaseModel):
    """A `source` with either its `target`, or `keep` for a name that is not translated."""

    model_config = ConfigDict(extra="forbid", strict=True)

    source: str
    target: str | None = None
    keep: bool = False


async def _require_reviewer(caller: CurrentCaller) -> None:
    caller.require("annotate", "admin")


_REVIEWER = Depends(_require_reviewer)


@router.get("")
def list_terms(service: CurrentService, caller: CurrentCaller) -> list[TermInfo]:
    """List the terms. Needs any right."""
    caller.require("translate", "annotate", "admin")
    return terms.list_terms(service.workspace)


@router.post("", status_code=201, dependencies=[_REVIEWER, LIMIT_VALUES])
def add_term(term: NewTerm, service: CurrentService) -> TermInfo:
    """Add a term, which replaces a term with the same source. Needs the right `annotate` or `admin`."""
    return terms.add_term(service.workspace, term.source, term.target, term.keep)[0]


@router.post("/import", dependencies=[_REVIEWER], openapi_extra={"requestBody": _FILE_BODY})
async def import_terms(
    request: Request,
    service: CurrentService,
    name: Annotated[Storable, Query(max_length=255, description="The file's name, for messages.")] = "The file",
    encoding: Annotated[str | None, Query(pattern=r"^[A-Za-z0-9_-]{1,40}$")] = None,
) -> TermsImported:
    """Add the terms of the CSV, TSV, Excel or TBX file that is the body. Needs the right `annotate` or `admin`."""
    return await run_in_threadpool(_import_bytes, service.workspace, await request.body(), name, encoding)


@router.get("/suggestions", dependencies=[_REVIEWER])
def suggestions(
    service: CurrentService, top: Annotated[int, Query(ge=1, le=MAX_SUGGESTIONS)] = 20
) -> list[TermSuggestion]:
    """List the terms that reviewers keep correcting. Needs the right `annotate` or `admin`."""
    with _slow_work:
        return suggest_terms(service.workspace, top)


@router.delete("/{source:path}", dependencies=[_REVIEWER])
def remove_term(source: str, service: CurrentService) -> TermInfo:
    """Remove a term. Needs the right `annotate` or `admin`."""
    return terms.remove_term(service.workspace, source)


def _import_bytes(workspace: Workspace, content: bytes, name: str, encoding: str | None) -> TermsImported:
    with _slow_work, plain_errors(), TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        file = File(path)
        file.name = name
        return terms.import_terms(workspace, file, encoding)
