"""The actions that only the dashboard's buttons take. Each answers with a message for the page."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from backtalk.errors import ConflictError
from backtalk.feedback.record import Label, Text
from backtalk.server.routes.common import ADMIN_ONLY, LIMIT_VALUES
from backtalk.server.service import CurrentService
from backtalk.storage.database import campaigns, retractions

router = APIRouter(prefix="/dashboard/actions", dependencies=[ADMIN_ONLY, LIMIT_VALUES])


@dataclass(frozen=True)
class Answer:
    """What the page shows beside the button. `details` are listed below the message.

    With `changes_next_step`, a link to the overview follows.
    """

    message: str | None = None
    details: list[str] = field(default_factory=list)
    tone: str = "good"
    changes_next_step: bool = False


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class LearnForm(_Form):
    resume: bool = False
    minutes: Annotated[float, Field(gt=0)] | None = None
    controls: bool = False


class RetractForm(_Form):
    import_number: int | None = None
    id: Text | None = None
    undo: bool = False


class CampaignForm(_Form):
    name: Label


@router.post("/learn", status_code=202)
def learn(form: LearnForm, service: CurrentService) -> Answer:
    service.learner.start("learn", **form.model_dump(exclude_defaults=True))
    return Answer()


@router.post("/stop")
def stop(service: CurrentService) -> Answer:
    if not service.learner.can_stop:
        raise ConflictError("This server has no run in progress.")
    service.learner.close()
    return Answer()


@router.post("/retract")
def retract(form: RetractForm, service: CurrentService) -> Answer:
    selection = retractions.Selection(form.import_number, form.id)
    with service.workspace.database.writing() as connection:
        result = (retractions.restore if form.undo else retractions.retract)(connection, selection)
    remaining = f" {result.still_retracted:,} stay retracted, because another retraction covers them."
    return Answer(
        f"Records {'restored' if form.undo else 'retracted'}: {result.changed:,}."
        + remaining * bool(result.still_retracted)
    )


@router.post("/links")
def links(form: CampaignForm, service: CurrentService) -> dict[str, dict[str, str]]:
    """Return the path of a new link for each annotator. Earlier links keep working."""
    with service.workspace.database.writing() as connection:
        people = [each.name for each in campaigns.find_campaign(connection, form.name).annotators]
        secrets = {each: campaigns.add_link(connection, form.name, each, replace=False) for each in people}
    return {"links": {each: f"/annotate#{secret}" for each, secret in secrets.items()}}


@router.post("/close")
def close(form: CampaignForm, service: CurrentService) -> Answer:
    with service.workspace.database.writing() as connection:
        campaigns.find_campaign(connection, form.name)
        campaigns.close_campaign(connection, form.name)
    return Answer()
