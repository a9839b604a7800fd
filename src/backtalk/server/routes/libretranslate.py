"""LibreTranslate's `/translate`, `/languages` and `/suggest`, so that its clients work unchanged."""

from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, ValidationError

from backtalk.errors import InputError, explain
from backtalk.feedback.record import Text
from backtalk.formats.fields.values import parse_json
from backtalk.results.serving import Right
from backtalk.server.access import Caller
from backtalk.server.routes.common import ERROR_RESPONSES, KEY_FIELD, Texts, check_value_count, read_form
from backtalk.server.service import CurrentService, Service
from backtalk.text.languages import base_language, language_name
from backtalk.workflows.feedback.collecting import Submission

router = APIRouter(tags=["LibreTranslate"], responses=ERROR_RESPONSES, dependencies=[KEY_FIELD])


class _Parameters(BaseModel):
    source: Annotated[Text, Field(max_length=20)]
    target: Annotated[Text, Field(max_length=20)]
    api_key: str | None = None


class _Translate(_Parameters):
    q: Texts
    format: Literal["text", "html"] = "text"
    alternatives: int = 0


class _Suggest(_Parameters):
    q: Text
    s: Text


ParametersT = TypeVar("ParametersT", bound=_Parameters)


def _openapi_body(schema: type[_Parameters]) -> dict[str, Any]:
    kinds = ("application/json", "application/x-www-form-urlencoded")
    return {"requestBody": {"content": {kind: {"schema": schema.model_json_schema()} for kind in kinds}}}


def add_examples(paths: dict[str, Any], target_language: str) -> None:
    """Give the routes in the OpenAPI `paths` examples that work in this project."""
    example = {"q": "Hello.", "source": "auto", "target": target_language}
    for path, values in {"/translate": example, "/suggest": example | {"s": "A better translation."}}.items():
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


async def _parse_request(
    request: Request, service: Service, schema: type[ParametersT], *rights: Right
) -> tuple[ParametersT, Caller]:
    """Check the key, the rate and the size, and then validate. Errors have LibreTranslate's statuses, 400 and 403."""
    values = await _raw_parameters(request)
    required = (name for name, field in schema.model_fields.items() if field.is_required())
    if missing := [name for name in required if values.get(name) in (None, "")]:
        raise HTTPException(400, f"Invalid request: missing {'q' if 'q' in missing else missing[-1]} parameter")
    try:
        key = values.get("api_key")
        caller = await service.access.identify(request, service.workspace, key if isinstance(key, str) else None)
        caller.require(*rights)
    except HTTPException as error:
        raise HTTPException(403, error.detail) from None
    if schema is _Suggest:
        service.limit_rate(request, caller)
    check_value_count(values, service.settings)
    try:
        parsed = schema.model_validate({name: value for name, value in values.items() if value not in (None, "")})
    except ValidationError as error:
        raise HTTPException(400, f"Invalid request: {explain(error)}") from None
    settings = service.workspace.settings
    source = settings.source_language if parsed.source == "auto" else parsed.source
    for given, supported in ((source, settings.source_language), (parsed.target, settings.target_language)):
        if base_language(given) != base_language(supported):
            raise HTTPException(400, f"{given} is not supported")
    return parsed, caller


@router.post("/translate", openapi_extra=_openapi_body(_Translate))
async def translate(request: Request, service: CurrentService) -> dict[str, Any]:
    """Translate `q`. The source `auto` means the project's source language. `alternatives` are always empty."""
    parameters, _ = await _parse_request(request, service, _Translate, "translate")
    texts = [parameters.q] if isinstance(parameters.q, str) else parameters.q
    shown, _ = await service.translate(texts, parameters.format == "html")
    answer: dict[str, list[Any]] = {"translatedText": [each.translation for each, _ in shown]}
    if parameters.source == "auto":
        language = base_language(service.workspace.settings.source_language)
        answer["detectedLanguage"] = [{"confidence": 100.0, "language": language} for _ in shown]
    if parameters.alternatives > 0:
        answer["alternatives"] = [[] for _ in shown]
    return {name: values[0] if isinstance(parameters.q, str) else values for name, values in answer.items()}


@router.get("/languages")
@router.post("/languages", include_in_schema=False)
async def languages(service: CurrentService) -> list[dict[str, Any]]:
    """List the project's source and target language."""
    settings = service.workspace.settings
    source, target = base_language(settings.source_language), base_language(settings.target_language)
    return [
        {"code": code, "name": language_name(code) or code, "targets": targets}
        for code, targets in {target: [], source: [target]}.items()
    ][::-1]


@router.post("/suggest", openapi_extra=_openapi_body(_Suggest))
async def suggest(request: Request, service: CurrentService) -> dict[str, Any]:
    """Store `s` as a correction of the last translation shown for `q`. The returned `id` is for `/v1/feedback/{id}`."""
    parameters, caller = await _parse_request(request, service, _Suggest, "translate", "annotate")
    submission = Submission({"source": parameters.q, "correction": parameters.s}, suggestion=True)
    try:
        receipt = await service.submit(request, caller, submission)
    except InputError as error:
        raise HTTPException(400, f"Invalid request: {error}") from None
    return {"success": True, "id": receipt.id}
