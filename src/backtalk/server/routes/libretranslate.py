"""LibreTranslate's `/translate`, `/languages` and `/suggest`, so that its clients work unchanged."""

from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, ValidationError

from backtalk.errors import InputError, explain
from backtalk.feedback.record import Text
from backtalk.formats.fields.values import parse_json
from backtalk.results.serving import Right
from backtalk.server.access import Caller
from backtalk.server.routes.common import ERRORS, Texts, read_form, require_few_values
from backtalk.server.service import Server, Service
from backtalk.text.languages import base_language, language_name
from backtalk.workflows.feedback.collecting import Submission

router = APIRouter(tags=["LibreTranslate"], responses=ERRORS)


class _Call(BaseModel):
    source: Annotated[Text, Field(max_length=20, examples=["auto"])]
    target: Annotated[Text, Field(max_length=20, examples=["de"])]
    api_key: str | None = None


class _Translate(_Call):
    q: Texts
    format: Literal["text", "html"] = "text"
    alternatives: int = 0


class _Suggest(_Call):
    q: Text
    s: Text


CallT = TypeVar("CallT", bound=_Call)


def _body(call: type[_Call]) -> dict[str, Any]:
    kinds = ("application/json", "application/x-www-form-urlencoded")
    return {"requestBody": {"content": {kind: {"schema": call.model_json_schema()} for kind in kinds}}}


async def _values(request: Request) -> dict[str, Any]:
    """LibreTranslate takes JSON, or else a form and the query string."""
    if not request.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json"):
        return {**request.query_params, **await read_form(request)}
    try:
        values = parse_json((await request.body()).decode())
    except ValueError:
        raise HTTPException(400, "Invalid JSON format") from None
    return {**request.query_params, **values} if isinstance(values, dict) else {}


async def _read(request: Request, service: Service, call: type[CallT], *rights: Right) -> tuple[CallT, Caller]:
    """Check the key, the rate and the size before validating. The statuses 400 and 403 are LibreTranslate's."""
    values = await _values(request)
    required = (name for name, field in call.model_fields.items() if field.is_required())
    if missing := [name for name in required if values.get(name) in (None, "")]:
        raise HTTPException(400, f"Invalid request: missing {'q' if 'q' in missing else missing[-1]} parameter")
    try:
        key = values.get("api_key")
        caller = await service.access.identify(request, key if isinstance(key, str) else None)
        caller.require(*rights)
    except HTTPException as error:
        raise HTTPException(403, error.detail) from None
    if call is _Suggest:
        service.admit(request, caller)
    require_few_values(values, service.settings)
    try:
        parsed = call.model_validate({name: value for name, value in values.items() if value not in (None, "")})
    except ValidationError as error:
        raise HTTPException(400, f"Invalid request: {explain(error)}") from None
    settings = service.workspace.settings
    source = settings.source_language if parsed.source == "auto" else parsed.source
    for given, own in ((source, settings.source_language), (parsed.target, settings.target_language)):
        if base_language(given) != base_language(own):
            raise HTTPException(400, f"{given} is not supported")
    return parsed, caller


@router.post("/translate", openapi_extra=_body(_Translate))
async def translate(request: Request, service: Server) -> dict[str, Any]:
    """`auto` stands for the project's source language. There are never any `alternatives`."""
    call, _ = await _read(request, service, _Translate, "translate")
    shown = await service.translate([call.q] if isinstance(call.q, str) else call.q, call.format == "html")
    answer: dict[str, list[Any]] = {"translatedText": [each.translation for each in shown]}
    if call.source == "auto":
        language = base_language(service.workspace.settings.source_language)
        answer["detectedLanguage"] = [{"confidence": 100.0, "language": language} for _ in shown]
    if call.alternatives > 0:
        answer["alternatives"] = [[] for _ in shown]
    return {name: values[0] if isinstance(call.q, str) else values for name, values in answer.items()}


@router.get("/languages")
@router.post("/languages", include_in_schema=False)
async def languages(service: Server) -> list[dict[str, Any]]:
    settings = service.workspace.settings
    source, target = base_language(settings.source_language), base_language(settings.target_language)
    return [
        {"code": code, "name": language_name(code) or code, "targets": targets}
        for code, targets in {target: [], source: [target]}.items()
    ][::-1]


@router.post("/suggest", openapi_extra=_body(_Suggest))
async def suggest(request: Request, service: Server) -> dict[str, Any]:
    """Store `s` as a correction of the translation of `q` that was shown last. `id` is for `/v1/feedback/{id}`."""
    call, caller = await _read(request, service, _Suggest, "translate", "annotate")
    try:
        receipt = await service.submit(
            request, caller, Submission({"source": call.q, "correction": call.s}, suggestion=True)
        )
    except InputError as error:
        raise HTTPException(400, f"Invalid request: {error}") from None
    return {"success": True, "id": receipt.id}
