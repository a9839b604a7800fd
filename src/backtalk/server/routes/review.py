"""The list of lines to review, and the review page with the requests that it sends."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Request, Response

from backtalk.errors import InputError
from backtalk.feedback.record import Text
from backtalk.results.serving import Review
from backtalk.server.current_version import small_parts
from backtalk.server.routes.common import ERROR_RESPONSES, KEY_FIELD, LIMIT_VALUES, CurrentCaller
from backtalk.server.routes.rendering import render_page, sign_in_redirect
from backtalk.server.service import CurrentService, Service
from backtalk.translation.pipeline import MatchedTranslation
from backtalk.workflows.review import ranking
from backtalk.workflows.review.answers import Answer, store_answer, undo_answer

router = APIRouter()


async def _require_reviewer(caller: CurrentCaller) -> None:
    caller.require("annotate", "admin")


_REVIEWER = Depends(_require_reviewer)
_page_requests = APIRouter(prefix="/dashboard/review", include_in_schema=False, dependencies=[_REVIEWER, LIMIT_VALUES])


@router.get("/v1/review", tags=["Moderation"], responses=ERROR_RESPONSES, dependencies=[KEY_FIELD, _REVIEWER])
def review(service: CurrentService, top: Annotated[int, Query(ge=1, le=ranking.MAX_REVIEWED)] = 20) -> Review:
    """List the lines that a reviewer should look at first, with reasons. Needs the right `annotate` or `admin`."""
    return ranking.review(service.workspace, top, partial(_translate, service))


def _translate(service: Service, sources: list[str]) -> list[MatchedTranslation]:
    """Translate as the server does, without adding to the traffic. Small batches let other requests go in between."""
    loaded = service.current.assign(None).shown
    return [
        each
        for part in small_parts(sources)
        for each, _ in service.current.translate(loaded, sources[part], False).result()
    ]


@router.get("/dashboard/review", include_in_schema=False)
async def page(request: Request, service: CurrentService, caller: CurrentCaller) -> Response:
    if caller.rights.isdisjoint(("annotate", "admin")):
        return sign_in_redirect(request, "annotate", "admin")
    return render_page("review", service, caller)


@_page_requests.post("/served")
def served(source: Annotated[Text, Body(embed=True)], service: CurrentService) -> str:
    if len(source) > service.settings.max_text_length:
        raise InputError(f"The source is over the limit of {service.settings.max_text_length:,} characters.")
    return _translate(service, [source])[0].text


@_page_requests.post("/answer", status_code=204)
def answer(body: Answer, service: CurrentService, caller: CurrentCaller) -> None:
    store_answer(service.workspace, body, caller.name)


@_page_requests.post("/undo", status_code=204)
def undo(body: Answer, service: CurrentService) -> None:
    undo_answer(service.workspace, body)


router.include_router(_page_requests)
