"""What the annotators' page talks to. The secret of a link stands in place of a key."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request
from sqlalchemy import Connection

from backtalk.feedback.campaign_tasks import Answer
from backtalk.feedback.record import Text
from backtalk.server.access import bearer
from backtalk.server.routes.common import ERRORS, FEW_VALUES, KEY
from backtalk.server.service import Server
from backtalk.storage.database import campaigns
from backtalk.workflows.campaigns.annotating import answer_survey, answer_task, survey_questions

router = APIRouter(prefix="/v1/annotation", tags=["Campaigns"], responses=ERRORS, dependencies=[KEY])

# Whose a translation is stays on the server.
_VISIBLE = {"source", "translation", "other", "rating", "scale", "before", "after", "mode"}


def _annotator(connection: Connection, request: Request) -> campaigns.Annotator:
    annotator = campaigns.find_annotator(connection, bearer(request) or "")
    if annotator is None:
        raise HTTPException(401, "This link does not work. Ask for a new one.", {"WWW-Authenticate": "Bearer"})
    return annotator


def _link_holder(request: Request, service: Server) -> campaigns.Annotator:
    """As a dependency, this refuses a stranger before the body is validated and before the writers' lock is taken."""
    with service.workspace.database.reading() as connection:
        return _annotator(connection, request)


_LINK = Depends(_link_holder)


@router.get("")
def tasks(annotator: Annotated[campaigns.Annotator, _LINK], service: Server) -> dict[str, Any]:
    """Return the annotator's campaign and all of their tasks, with the answers so far."""
    with service.workspace.database.reading() as connection:
        own = campaigns.load_tasks(connection, annotator)
    plan = annotator.plan
    questions = survey_questions(plan.mode) if plan.survey else {}
    return {
        "id": annotator.id,
        "annotator": annotator.name,
        "campaign": annotator.campaign,
        "mode": plan.mode,
        "live": plan.live is not None,
        "instructions": plan.instructions,
        "closed": annotator.closed,
        "questions": [{"name": name, "text": text, "options": options} for name, (text, options) in questions.items()],
        "survey": annotator.survey,
        "tasks": [
            task.item.model_dump(include=_VISIBLE)
            | {"answer": task.answer and task.answer.model_dump(exclude_none=True)}
            | {"proposed": [span.model_dump(exclude_none=True) for span in task.item.proposed or ()]}
            for task in own
        ],
    }


@router.put("/tasks/{position}", dependencies=[_LINK, FEW_VALUES])
def answer(
    position: Annotated[int, Path(ge=0, le=10**6)], body: Answer, request: Request, service: Server
) -> dict[str, int]:
    """Answer a task, or change the answer. Returns the revision that holds, once it is on disk."""
    body = body.model_copy(update=service.privacy.fields({"correction": body.correction}))
    with service.workspace.database.writing() as connection:
        return {"revision": answer_task(connection, _annotator(connection, request), position, body, service.privacy)}


@router.put("/survey", status_code=204, dependencies=[_LINK, FEW_VALUES])
def survey(body: dict[str, Text], request: Request, service: Server) -> None:
    body = {name: service.privacy.text(text) for name, text in body.items()}
    with service.workspace.database.writing() as connection:
        answer_survey(connection, _annotator(connection, request), body)
