"""The routes that translate an uploaded document."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import PureWindowsPath
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict

from backtalk.errors import ConflictError, InputError
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.tables.spreadsheet import visible_sheets
from backtalk.formats.tables.table import possible_headers
from backtalk.server.documents import Job, Upload, saved
from backtalk.server.projects import Projects
from backtalk.server.routes.common import ERROR_RESPONSES, KEY_FIELD, CurrentProjects, read_parts

_MAX_NAME_BYTES, _MAX_COLUMNS = 200, 200
FILE_FIELD = {"file": {"type": "string", "format": "binary"}}
_FIELDS = FILE_FIELD | {
    "column": {"type": "array", "items": {"type": "string"}, "description": "The columns of a table to translate."},
    "target": {"type": "string", "description": "Chooses the project."},
    "encoding": {"type": "string", "description": "The file's encoding, if it is not detected."},
}


async def _may_translate(request: Request, projects: CurrentProjects) -> None:
    """The right `translate` is the same in all projects, so it is checked before the body names one."""
    (await projects.access.identify(request, None)).require("translate")


router = APIRouter(tags=["Documents"], responses=ERROR_RESPONSES)
_WITH_KEY = [KEY_FIELD, Depends(_may_translate)]


@dataclass(frozen=True)
class DocumentStatus:
    """`progress` goes from 0 to 1. Once the `state` is `done`, the translated file is at the path `url`.

    `translated` counts the texts. Each of the `warnings` starts with its place. `error` says why the state is `failed`.
    """

    id: str
    state: Literal["running", "done", "failed"]
    progress: float
    version: int
    url: str | None = None
    translated: int | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None


def multipart_body(fields: dict[str, Any], *required: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": fields, "required": ["file", *required]}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


def upload_in(files: dict[str, tuple[str, bytes]]) -> Upload:
    name, content = files.get("file", ("", b""))
    if not name:
        raise InputError("Send the document as the field `file` of a form, as `curl -F file=@NAME` does.")
    name = re.sub(r'[\x00-\x1f\x7f<>:"|?*\ud800-\udfff]', "_", PureWindowsPath(name).name)
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(f"The name {name[:60]!r}… is too long. Rename the file.")
    return Upload(name, content)


def in_words_of_the_form(error: InputError) -> str:
    """The readers' messages name the command's flags."""
    return re.sub(r"--(column|encoding)\b", r"the field `\1`", str(error))


def download_path(job: Job) -> str:
    """LibreTranslate's clients take the file's name from the end of the URL."""
    return f"/download_file/{job.id}.{quote(job.name, safe='')}"


def _encoding_in(fields: ImmutableMultiDict[str, str]) -> str | None:
    if (encoding := fields.get("encoding", "").strip()) and not re.fullmatch(r"[\w -]{1,40}", encoding, re.ASCII):
        raise InputError(f"{encoding[:40]!r} is not an encoding. Give a name such as utf-8 or cp1252.")
    return encoding or None


def _status(job: Job) -> DocumentStatus:
    if not job.outcome.done():
        return DocumentStatus(job.id, "running", job.progress, job.version)
    if error := job.outcome.exception():
        return DocumentStatus(job.id, "failed", job.progress, job.version, error=str(error))
    return DocumentStatus(job.id, "done", 1.0, job.version, download_path(job), **vars(job.outcome.result()[1]))


@router.post("/v1/documents", status_code=202, dependencies=_WITH_KEY, openapi_extra=multipart_body(_FIELDS))
async def start_document(request: Request, projects: CurrentProjects) -> DocumentStatus:
    """Start to translate a document with the current version. Needs the right `translate`."""
    fields, files = await read_parts(request, max_files=1)
    service, columns = projects.choose(request, fields.get("target")), list(filter(None, fields.getlist("column")))
    try:
        job = await run_in_threadpool(
            projects.documents.start, service, upload_in(files), columns, _encoding_in(fields)
        )
    except InputError as error:
        raise InputError(in_words_of_the_form(error)) from None
    return _status(job)


@router.get("/v1/documents/{id}", dependencies=_WITH_KEY)
async def document_status(id: str, projects: CurrentProjects) -> DocumentStatus:
    """Report how far the translation of a document is. Needs the right `translate`."""
    return _status(projects.documents.find(id))


@router.delete("/v1/documents/{id}", status_code=204, dependencies=_WITH_KEY)
async def remove_document(id: str, projects: CurrentProjects) -> None:
    """Stop translating a document, and delete the result. Needs the right `translate`."""
    projects.documents.remove(projects.documents.find(id).id)


@router.get("/download_file/{name}", response_class=Response)
async def download_file(name: str, projects: CurrentProjects) -> Response:
    """Return a translated document. The URL is a secret, so no key is needed."""
    job = projects.documents.find(name.partition(".")[0])
    if not job.outcome.done() or job.outcome.exception():
        raise ConflictError("The document has not been translated.")
    # A browser must save the file. It would otherwise run an uploaded page as one of this server's pages.
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(job.name, safe='')}"}
    return Response(job.outcome.result()[0], headers=headers, media_type="application/octet-stream")


@router.post("/documents/columns", include_in_schema=False, dependencies=_WITH_KEY)
async def columns(request: Request, projects: CurrentProjects) -> list[str]:
    """Return the columns of a table, for the page to offer."""
    fields, files = await read_parts(request, max_files=1)
    try:
        return await run_in_threadpool(_column_names, projects, upload_in(files), _encoding_in(fields))
    except InputError as error:
        raise InputError(in_words_of_the_form(error)) from None


def _column_names(projects: Projects, upload: Upload, encoding: str | None) -> list[str]:
    """Return the cells of each sheet's header, which is the first line with several cells, or else the first line."""
    with projects.documents.reading, saved(upload) as path:
        file, names = File(path), list[str]()
        file.name, file.extension = upload.name, PureWindowsPath(upload.name).suffix.lower()
        for sheet in visible_sheets(file) if file.extension == ".xlsx" else [TextFile(file, encoding)]:
            lines = (
                max(line, key=lambda each: len(each.cells))
                for _, line in groupby(possible_headers(sheet), attrgetter("number"))
            )
            headers = ([cell for cell in each.cells if cell] for each in lines)
            names += max(headers, key=lambda cells: min(len(cells), 2), default=[])
    return list(dict.fromkeys(names))[:_MAX_COLUMNS]
