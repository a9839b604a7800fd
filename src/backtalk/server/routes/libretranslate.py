"""LibreTranslate's protocol, so that its clients work unchanged."""

import asyncio
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, ValidationError

from backtalk.errors import InputError, explain
from backtalk.feedback.record import Text
from backtalk.formats.fields.values import parse_json
from backtalk.results.serving import Right
from backtalk.server.access import Caller
from backtalk.server.neighbours import pair_of
from backtalk.server.projects import Projects
from backtalk.server.routes import documents
from backtalk.server.routes.common import (
    ERROR_RESPONSES,
    KEY_FIELD,
    CurrentProjects,
    Texts,
    check_value_count,
    projects_of,
    read_form,
    read_parts,
)
from backtalk.server.routes.libretranslate_languages import detect, find_project, is_same_language, listed_codes
from backtalk.server.service import Service
from backtalk.text.languages import full_name
from backtalk.translation.alternatives import find_alternatives
from backtalk.translation.documents.registry import EXTENSIONS, TABLE_EXTENSIONS
from backtalk.translation.engine import Objections
from backtalk.translation.markup import split_html
from backtalk.translation.pipeline import MatchedTranslation
from backtalk.workflows.feedback.collecting import Submission

router = APIRouter(tags=["LibreTranslate"], responses=ERROR_RESPONSES, dependencies=[KEY_FIELD])

_MAX_ALTERNATIVES = 10
_DETECTED_CHARACTERS = 20_000
# How long LibreTranslate's front end waits after a keystroke.
_FRONTEND_MILLISECONDS = 500


class _Parameters(BaseModel):
    api_key: str | None = None


class _Pair(_Parameters):
    source: Annotated[Text, Field(max_length=20)]
    target: Annotated[Text, Field(max_length=20)]


class _Translate(_Pair):
    q: Texts
    format: Literal["text", "html"] = "text"
    alternatives: int = 0


class _Suggest(_Pair):
    q: Text
    s: Text


class _Detect(_Parameters):
    q: Texts


ParametersT = TypeVar("ParametersT", bound=_Parameters)


def _openapi_body(schema: type[_Parameters]) -> dict[str, Any]:
    kinds = ("application/json", "application/x-www-form-urlencoded")
    return {"requestBody": {"content": {kind: {"schema": schema.model_json_schema()} for kind in kinds}}}


def add_examples(paths: dict[str, Any], target_language: str) -> None:
    """Give the routes in the OpenAPI `paths` examples that work in this project."""
    example = {"q": "Hello.", "source": "auto", "target": target_language}
    suggestion = example | {"s": "A better translation."}
    for path, values in {"/translate": example, "/suggest": suggestion, "/detect": {"q": "Hello."}}.items():
        for content in paths[path]["post"]["requestBody"]["content"].values():
            content["example"] = values


async def _raw_parameters(request: Request) -> dict[str, Any]:
    """Return the parameters from the query string and from a JSON or form body, as LibreTranslate does."""
    if not request.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json"):
        return {**request.query_params, **await read_form(request)}
    try:
        values = parse_json((await request.body()).decode())
    except ValueError:
        raise HTTPException(400, "Invalid JSON format") from None
    return {**request.query_params, **values} if isinstance(values, dict) else {}


async def _identify(request: Request, service: Service | None, key: object, *rights: Right) -> Caller:
    access, workspace = (await projects_of(request)).access, service.workspace if service else None
    try:
        caller = await access.identify(request, workspace, key if isinstance(key, str) else None)
        caller.require(*rights)
    except HTTPException as error:
        raise HTTPException(403, error.detail) from None
    return caller


async def _parse(request: Request, values: dict[str, Any], schema: type[ParametersT], *rights: Right) -> ParametersT:
    """Check the key, the rate and the size, and then validate. Errors have LibreTranslate's statuses, 400 and 403."""
    projects, required = (
        await projects_of(request),
        (name for name, field in schema.model_fields.items() if field.is_required()),
    )
    if missing := [name for name in required if values.get(name) in (None, "")]:
        raise HTTPException(400, f"Invalid request: missing {'q' if 'q' in missing else missing[-1]} parameter")
    caller = await _identify(request, None, values.get("api_key"), *rights)
    if schema is _Suggest and not caller.trusted:
        projects.access.limit_rate(request)
    check_value_count(values, projects.settings)
    try:
        return schema.model_validate({name: value for name, value in values.items() if value not in (None, "")})
    except ValidationError as error:
        raise HTTPException(400, f"Invalid request: {explain(error)}") from None


async def _source_of(projects: Projects, pair: _Pair, texts: list[str], html: bool = False) -> tuple[str, float]:
    """Return the source language and the confidence in it. As in LibreTranslate, a list of texts has one language."""
    if pair.source != "auto":
        return pair.source, 100.0
    start = "\n".join(texts)[:_DETECTED_CHARACTERS]
    expected = projects.matching(None, pair.target) or projects.services
    return await run_in_threadpool(lambda: detect(projects, split_html(start).pieces if html else [start], expected))


async def _alternatives(service: Service, text: str, html: bool, best: MatchedTranslation, count: int) -> list[str]:
    loaded = service.current.assign(None).shown
    work = partial(find_alternatives, loaded.pipeline, text, html, best, count, Objections())
    return [each.text for each in await asyncio.wrap_future(service.current.run(loaded, work, len(text) * count))]


@router.post("/translate", openapi_extra=_openapi_body(_Translate))
async def translate(request: Request, projects: CurrentProjects) -> dict[str, Any]:
    """Translate `q`. A text that is in the target language already comes back as it is."""
    asked = await _parse(request, await _raw_parameters(request), _Translate, "translate")
    texts, html = [asked.q] if isinstance(asked.q, str) else asked.q, asked.format == "html"
    source, confidence = await _source_of(projects, asked, texts, html)
    answer: dict[str, list[Any]] = {"translatedText": texts}
    if asked.source == "auto":
        answer["detectedLanguage"] = [{"confidence": confidence, "language": source} for _ in texts]
    if count := max(0, min(asked.alternatives, _MAX_ALTERNATIVES)):
        answer["alternatives"] = [[] for _ in texts]
    if not is_same_language(projects, source, asked.target):
        service = find_project(projects, source, asked.target)
        shown, _ = await service.translate(texts, html)
        answer["translatedText"] = [each.text for _, each in shown]
        # Each alternative costs about as much as a translation.
        if count := min(count, service.settings.max_request_length // max(1, sum(map(len, texts)))):
            answer["alternatives"] = [
                await _alternatives(service, logged.source, html, each, count) for logged, each in shown
            ]
    return {name: values[0] if isinstance(asked.q, str) else values for name, values in answer.items()}


@router.post("/detect", openapi_extra=_openapi_body(_Detect))
async def detect_text(request: Request, projects: CurrentProjects) -> list[dict[str, Any]]:
    """Detect the language of `q`. It is one of the server's source languages, unless the text is clearly in another."""
    q = (await _parse(request, await _raw_parameters(request), _Detect, "translate")).q
    language, confidence = await run_in_threadpool(
        detect, projects, [q] if isinstance(q, str) else q, projects.services
    )
    return [{"confidence": confidence, "language": language}]


_FILE_FIELDS = documents.FILE_FIELD | {name: {"type": "string"} for name in ("source", "target", "api_key")}


@router.post("/translate_file", openapi_extra=documents.multipart_body(_FILE_FIELDS, "source", "target"))
async def translate_file(request: Request, projects: CurrentProjects) -> dict[str, Any]:
    """Translate a document, and answer when it is done. The source `auto` needs a target that has only one source."""
    fields, files = await read_parts(request, max_files=1)
    asked = await _parse(request, {**request.query_params, **fields}, _Pair, "translate")
    if "file" not in files:
        raise HTTPException(400, "Invalid request: missing file parameter")
    if asked.source == "auto":
        if len(found := projects.matching(None, asked.target)) > 1:
            raise HTTPException(
                400, f"Invalid request: several languages translate into {asked.target}. Name the source"
            )
        asked.source = (found or projects.services)[0].workspace.settings.source_language
    service = find_project(projects, asked.source, asked.target)
    try:
        upload = documents.upload_in(files)
        job = await run_in_threadpool(projects.documents.start, service, upload, fields.getlist("column"), None)
        outcome = asyncio.wrap_future(job.outcome)
        while (await asyncio.wait([outcome], timeout=1))[1]:
            if await request.is_disconnected():
                projects.documents.remove(job.id)
        warnings = outcome.result()[1].warnings
    except InputError as error:
        raise HTTPException(400, f"Invalid request: {documents.in_words_of_the_form(error)}") from None
    return {"translatedFileUrl": str(request.base_url).rstrip("/") + documents.download_path(job), "warnings": warnings}


@router.get("/languages")
@router.post("/languages", include_in_schema=False)
async def languages(projects: CurrentProjects) -> list[dict[str, Any]]:
    """List the languages of the projects, and what each is translated into."""
    codes = listed_codes(projects)
    targets: dict[str, list[str]] = {code: [] for code in codes.values()}
    for source, target in (pair_of(each.workspace) for each in projects.services):
        targets[codes[source]].append(codes[target])
    return [{"code": code, "name": full_name(code), "targets": into} for code, into in targets.items()]


@router.get("/frontend/settings")
async def frontend_settings(projects: CurrentProjects) -> dict[str, Any]:
    """Describe the server's limits and abilities. Tables are left out, since a client cannot name their columns."""
    codes, needs_key = listed_codes(projects), not projects.access.open
    source, target = (
        {"code": codes[each], "name": full_name(codes[each])} for each in pair_of(projects.services[0].workspace)
    )
    return {
        "charLimit": min(each.settings.max_text_length for each in projects.services),
        "frontendTimeout": _FRONTEND_MILLISECONDS,
        "apiKeys": needs_key,
        "keyRequired": needs_key,
        "suggestions": True,
        "filesTranslation": True,
        "supportedFilesFormat": [each for each in EXTENSIONS if each not in TABLE_EXTENSIONS],
        "language": {"source": source, "target": target},
    }


@router.post("/suggest", openapi_extra=_openapi_body(_Suggest))
async def suggest(request: Request, projects: CurrentProjects) -> dict[str, Any]:
    """Store `s` as a correction of the last translation shown for `q`. The returned `id` is for `/v1/feedback/{id}`."""
    asked = await _parse(request, await _raw_parameters(request), _Suggest, "translate", "annotate")
    service = find_project(projects, (await _source_of(projects, asked, [asked.q]))[0], asked.target)
    caller = await _identify(request, service, asked.api_key, "translate", "annotate")
    try:
        receipt = await service.submit(
            request, caller, Submission({"source": asked.q, "correction": asked.s}, suggestion=True)
        )
    except InputError as error:
        raise HTTPException(400, f"Invalid request: {error}") from None
    return {"success": True, "id": receipt.id}
