"""The routes `/v1/translate`, `/v1/retry` and `/v1/feedback`."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
)

from backtalk.errors import NotFoundError
from backtalk.feedback.record import Label, Number, Record, Text
from backtalk.results import Match
from backtalk.results.serving import Fate
from backtalk.server.routes.common import (
    ERROR_RESPONSES,
    FIND_BY_RECORD,
    KEY_FIELD,
    LIMIT_VALUES,
    CurrentCaller,
    CurrentProjects,
    Texts,
    json_body,
)
from backtalk.server.service import CurrentService
from backtalk.storage.database.shown_translations import LoggedTranslation, find_shown
from backtalk.translation.pipeline import MatchedTranslation
from backtalk.workflows.feedback import moderation
from backtalk.workflows.feedback.collecting import Receipt, Submission

router = APIRouter(prefix="/v1", tags=["Translation and feedback"], responses=ERROR_RESPONSES, dependencies=[KEY_FIELD])


class TranslateRequest(BaseModel):
    """`visitor` is any string that stays the same for one person. It lets the request take part in a trial.

    `target` is the language to translate into. A server with one project does not need it.
    """

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"text": "Good morning.", "visitor": "visitor-1"}]}
    )

    text: Texts = Field(validation_alias=AliasChoices("text", "texts"))
    format: Literal["text", "html"] = "text"
    visitor: Label | None = None
    target: Label | None = None


class Translated(BaseModel):
    """Send `id` back as `translation_id` with any feedback. `log_prob` is set if the translation was sampled.

    If `trial` is set, the translation is for this visitor alone, who should not be told its version.
    """

    id: str
    source: str
    translation: str
    version: int
    log_prob: float | None
    match: Match | None
    warnings: list[str]
    trial: bool


class TranslateResponse(BaseModel):
    translations: list[Translated]


class RetryRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    translation_id: Text


class Retried(Translated):
    """`format` is that of the request for the first translation."""

    format: Literal["text", "html"]


def _check_rating(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Give one error in place of one for each type that a rating can have."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError('must be a number on the scale, "up" or "down"') from None


_FIELDS: dict[str, Any] = {name: (field.annotation, field) for name, field in Record.model_fields.items()}
_FIELDS.update(source=(Text | None, None), translation_id=(Text | None, None))
_FIELDS["rating"] = (Annotated[Number | Literal["up", "down"], WrapValidator(_check_rating)] | None, None)
_REPLACES = "The id of the sender's earlier rating of the same translation, which this record replaces."
_FIELDS["replaces"] = (Text | None, Field(None, description=_REPLACES))
_FROM_HTML = "Rewrite the correction's HTML tags and entities in the form that the translation has. The widget sets it."
_FIELDS["from_html"] = (bool, Field(False, description=_FROM_HTML))
_FIELDS["target"] = (Label | None, Field(None, description="Chooses the project, if `translation_id` does not."))
FeedbackRequest = create_model(
    "FeedbackRequest",
    __doc__="A feedback record. With `translation_id`, the server supplies `source`, `translation` and `system`.",
    __config__=ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"source": "Good morning.", "translation": "Guten Morgen.", "rating": 5}]},
    ),
    **_FIELDS,
)


async def _body_field(request: Request, name: str) -> str | None:
    body = await json_body(request)
    value = body.get(name) if isinstance(body, dict) else None
    return value if isinstance(value, str) and value.isprintable() else None


async def _find_by_target(request: Request, projects: CurrentProjects) -> None:
    request.state.service = projects.choose(request, await _body_field(request, "target"))


async def _find_by_translation(request: Request, projects: CurrentProjects) -> None:
    """Choose the project that showed the translation. If none did, any project refuses the id in the same way."""
    if projects.several and (id := await _body_field(request, "translation_id")) is not None:
        found = [each for each in projects.services if id in each.being_logged]
        found = found or await projects.holding(lambda connection: find_shown(connection, [id]))
        request.state.service = (found or projects.services)[0]
    else:
        await _find_by_target(request, projects)


async def _may_translate(caller: CurrentCaller) -> None:
    caller.require("translate")


async def _may_give_feedback(request: Request, service: CurrentService, caller: CurrentCaller) -> None:
    body = await json_body(request)
    if not isinstance(body, dict) or body.get("translation_id") is None:
        caller.require("translate", "annotate")
    service.limit_rate(request, caller)


@router.post("/translate", dependencies=[Depends(_find_by_target), Depends(_may_translate), LIMIT_VALUES])
async def translate(body: TranslateRequest, service: CurrentService) -> TranslateResponse:
    """Translate a text or a list of texts with the visitor's version. Needs the right `translate`."""
    texts = [body.text] if isinstance(body.text, str) else body.text
    shown, trial = await service.translate(texts, body.format == "html", body.visitor or None)
    return TranslateResponse(translations=[_translated(*each, trial) for each in shown])


def _translated(logged: LoggedTranslation, translation: MatchedTranslation, trial: bool) -> Translated:
    fields = {"match": translation.match, "warnings": translation.warnings, "trial": trial}
    return Translated.model_validate(vars(logged) | fields)


@router.post("/retry", dependencies=[Depends(_find_by_translation), LIMIT_VALUES])
async def retry(body: RetryRequest, request: Request, service: CurrentService, caller: CurrentCaller) -> Retried:
    """Return another translation, after feedback whose receipt said `can_retry`. Needs no key.

    Answers 409 if there is no other translation, or if no feedback that counts has rejected this one.
    """

    def find() -> LoggedTranslation | None:
        with service.workspace.database.reading() as connection:
            return find_shown(connection, [body.translation_id]).get(body.translation_id)

    service.limit_rate(request, caller)
    if (old := await run_in_threadpool(find)) is None:
        raise NotFoundError("No translation has this `translation_id`, or it is past its retention.")
    return Retried(**dict(_translated(*await service.retry(old), trial=False)), format="html" if old.html else "text")


@router.post(
    "/feedback",
    status_code=201,
    dependencies=[Depends(_find_by_translation), Depends(_may_give_feedback), LIMIT_VALUES],
    response_model_exclude_defaults=True,
    responses={200: {"model": Receipt, "description": "The record was already stored."}},
)
async def feedback(
    body: FeedbackRequest, request: Request, response: Response, service: CurrentService, caller: CurrentCaller
) -> Receipt:
    """Store a feedback record, and answer once it is on disk. A record with an `id` is stored only once.

    The record is trusted if the key has the right `annotate`, and otherwise anonymous. A record with a `translation_id`
    needs no key.
    """
    fields = BaseModel.model_dump(body, exclude={"target"}, exclude_defaults=True)
    translation_id, from_html = fields.pop("translation_id", None), fields.pop("from_html", False)
    replaces = fields.pop("replaces", None)
    submission = Submission(fields, translation_id, from_html=from_html, replaces=replaces)
    receipt = await service.submit(request, caller, submission)
    response.status_code = 200 if receipt.duplicate else 201
    return receipt


@router.get("/feedback/{id:path}", dependencies=[FIND_BY_RECORD])
def fate(id: Annotated[Text, Path()], service: CurrentService, caller: CurrentCaller) -> Fate:
    """Report whether a record is waiting, set aside, held out or learned, and in which version. Needs any key."""
    caller.require("translate", "annotate", "admin")
    return moderation.fate(service.workspace, id)
