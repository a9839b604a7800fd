"""The routes that the annotation page calls. The secret in an annotator's link serves as the key."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request
from sqlalchemy import Connection

from backtalk.feedback.campaign_tasks import Answer
from backtalk.feedback.record import Text
from backtalk.server.access import bearer_token
from backtalk.server.routes.common import ERROR_RESPONSES, KEY_FIELD, LIMIT_VALUES, CurrentProjects
from backtalk.server.routes.rendering import page_languages
from backtalk.server.service import CurrentService
from backtalk.storage.database import campaigns
from backtalk.workflows.campaigns.annotating import answer_survey, answer_task, survey_questions


async def _find_by_link(request: Request, projects: CurrentProjects) -> None:
    found = await projects.holding(lambda connection: campaigns.find_annotator(connection, bearer_token(request) or ""))
    request.state.service = (found or projects.services)[0]


router = APIRouter(
    prefix="/v1/annotation",
    tags=["Campaigns"],
    responses=ERROR_RESPONSES,
    dependencies=[KEY_FIELD, Depends(_find_by_link)],
)

# Annotators must not see which version produced a translation.
_VISIBLE_FIELDS = {"source", "translation", "other", "rating", "scale", "before", "after", "mode"}


def _find_annotator(connection: Connection, request: Request) -> campaigns.Annotator:
    annotator = campaigns.find_annotator(connection, bearer_token(request) or "")
    if annotator is None:
        raise HTTPException(401, "This link does not work. Ask for a new one.", {"WWW-Authenticate": "Bearer"})
    return annotator


def _require_link(request: Request, service: CurrentService) -> campaigns.Annotator:
    """Refuse an unknown link. As a dependency, this runs before the body is validated or the write lock is taken."""
    with service.workspace.database.reading() as connection:
        return _find_annotator(connection, request)


_VALID_LINK = Depends(_require_link)


@router.get("")
def tasks(annotator: Annotated[campaigns.Annotator, _VALID_LINK], service: CurrentService) -> dict[str, Any]:
    """Return the annotator's campaign and all of their tasks, with the answers so far."""
    with service.workspace.database.reading() as connection:
        assigned = campaigns.load_tasks(connection, annotator)
    plan = annotator.plan
    questions = survey_questions(plan.mode) if plan.survey else {}
    # The page cannot know its project, since a browser does not send the part of a link that holds the secret.
    languages = {"languages": page_languages(service)} if service.projects.several else {}
    return languages | {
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
            task.item.model_dump(include=_VISIBLE_FIELDS)
            | {"answer": task.answer and task.answer.model_dump(exclude_none=True)}
            | {"proposed": [span.model_dump(exclude_none=True) for span in task.item.proposed or ()]}
            for task in assigned
        ],
    }


@router.put("/tasks/{position}", dependencies=[_VALID_LINK, LIMIT_VALUES])
def answer(
    position: Annotated[int, Path(ge=0, le=10**6)], body: Answer, request: Request, service: CurrentService
) -> dict[str, int]:
    """Answer a task, or change the answer. Returns the revision that the server keeps, once it is on disk."""
    body = body.model_copy(update=service.privacy.fields({"correction": body.correction}))
    with service.workspace.database.writing() as connection:
        return {
            "revision": answer_task(connection, _find_annotator(connection, request), position, body, service.privacy)
        }


@router.put("/survey", status_code=204, dependencies=[_VALID_LINK, LIMIT_VALUES])
def survey(body: dict[str, Text], request: Request, service: CurrentService) -> None:
    """Store the annotator's answers to the survey at the end of the campaign."""
    body = {name: service.privacy.text(text) for name, text in body.items()}
    with service.workspace.database.writing() as connection:
        answer_survey(connection, _find_annotator(connection, request), body)
