"""`/v1/translate` and `/v1/feedback`."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Path, Request, Response
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, create_model

from backtalk.feedback.record import Record, Text
from backtalk.results.serving import Fate
from backtalk.server.routes.common import ERRORS, FEW_VALUES, KEY, Texts, Who, json_body
from backtalk.server.service import Server
from backtalk.workflows.feedback import record_status
from backtalk.workflows.feedback.collecting import Receipt, Submission

router = APIRouter(prefix="/v1", tags=["Translation and feedback"], responses=ERRORS, dependencies=[KEY])


class TranslateRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Texts = Field(validation_alias=AliasChoices("text", "texts"), examples=["Good morning."])
    format: Literal["text", "html"] = "text"


class Translated(BaseModel):
    """Send `id` back as `translation_id` with any feedback. `log_prob` is set if the translation was sampled."""

    id: str
    source: str
    translation: str
    version: int
    log_prob: float | None


class TranslateResponse(BaseModel):
    translations: list[Translated]


_FIELDS: dict[str, Any] = {name: (field.annotation, field) for name, field in Record.model_fields.items()}
_FIELDS.update(source=(Text | None, None), translation_id=(Text | None, None))
_FIELDS["from_html"] = (
    bool,
    Field(False, description="Spell the correction's tags and entities as the translation does. The widget sets it."),
)
FeedbackRequest = create_model(
    "FeedbackRequest",
    __doc__="A record. With `translation_id`, the server supplies `source`, `translation` and `system`.",
    __config__=ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"source": "Good morning.", "translation": "Guten Morgen.", "rating": 5}]},
    ),
    **_FIELDS,
)


async def _may_translate(caller: Who) -> None:
    caller.require("translate")


async def _may_give_feedback(request: Request, service: Server, caller: Who) -> None:
    body = await json_body(request)
    if not isinstance(body, dict) or body.get("translation_id") is None:
        caller.require("translate", "annotate")
    service.admit(request, caller)


@router.post("/translate", dependencies=[Depends(_may_translate), FEW_VALUES])
async def translate(body: TranslateRequest, service: Server) -> TranslateResponse:
    """Translate one text or a list, with the current version. Needs the right `translate`."""
    shown = await service.translate([body.text] if isinstance(body.text, str) else body.text, body.format == "html")
    return TranslateResponse(translations=[Translated.model_validate(each, from_attributes=True) for each in shown])


@router.post(
    "/feedback",
    status_code=201,
    dependencies=[Depends(_may_give_feedback), FEW_VALUES],
    response_model_exclude_defaults=True,
    responses={200: {"model": Receipt, "description": "It was stored before."}},
)
async def feedback(
    body: FeedbackRequest,
    request: Request,
    response: Response,
    service: Server,
    caller: Who,
) -> Receipt:
    """Store a record, and answer once it is on disk. Give it an `id`, and a retry adds nothing.

    It is trusted if the key has the right `annotate`, and else anonymous. With a `translation_id` it needs no key.
    """
    fields = BaseModel.model_dump(body, exclude_defaults=True)
    about, from_html = fields.pop("translation_id", None), fields.pop("from_html", False)
    receipt = await service.submit(request, caller, Submission(fields, about, from_html=from_html))
    response.status_code = 200 if receipt.duplicate else 201
    return receipt


@router.get("/feedback/{id:path}")
def fate(id: Annotated[Text, Path()], service: Server, caller: Who) -> Fate:
    """Say whether a record is waiting, set aside, held out or learned, and in which version. Needs any key."""
    caller.require("translate", "annotate", "admin")
    return record_status.fate(service.workspace, id)
