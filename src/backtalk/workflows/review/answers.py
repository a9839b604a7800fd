"""Storing a reviewer's answer on a line, and taking it back."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from backtalk.errors import InputError
from backtalk.feedback.record import Text
from backtalk.storage.database import records, retractions, visitors
from backtalk.storage.database.review import ANSWER_PREFIX
from backtalk.workflows.feedback.collecting import Submission, receive
from backtalk.workflows.feedback.moderation import find_visitors_records
from backtalk.workflows.review.remembered import ExactMatches
from backtalk.workflows.workspace import Workspace


class Answer(BaseModel):
    """What a reviewer decided about one line.

    Attributes:
        id: chosen by the page, so that sending an answer twice stores it once.
        translation: the translation that was served.
        correction: the text to serve from now on, which may be the translation itself.
        rating: `down` says that the translation is wrong, without correcting it.
        approve: the ids of visitors' records to approve. `reject` is analogous.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: Annotated[str, Field(pattern=r"^[0-9a-z]{8,64}$")]
    source: Text
    translation: Text | None = None
    correction: Text | None = None
    rating: Literal["down"] | None = None
    approve: list[Text] = []
    reject: list[Text] = []


def store_answer(workspace: Workspace, answer: Answer, reviewer: str | None) -> None:
    """Store all of the answer or nothing. A correction is trusted, and is served at once."""
    if answer.correction is not None and not answer.correction.strip():
        raise InputError("The correction is empty. Write the translation, or reject the line.")
    [recalled] = ExactMatches(workspace)([answer.source])
    fields = answer.model_dump(include={"source", "translation", "correction", "rating"}, exclude_none=True)
    fields |= {"id": ANSWER_PREFIX + answer.id} | ({"rater": reviewer} if reviewer else {})
    fields = workspace.privacy.fields(fields)
    with workspace.database.writing() as connection:
        approved = find_visitors_records(connection, answer.approve)
        for each in approved:
            visitors.save_decision(connection, each.number, "approved")
        for each in find_visitors_records(connection, answer.reject):
            visitors.save_decision(connection, each.number, "rejected")
        # The memory serves the newest correction, so an approved one that is older needs a copy.
        is_served = any(each.number >= recalled.newest and _has_texts(each, fields) for each in approved)
        if answer.rating or (answer.correction is not None and not is_served):
            [receipt] = receive(connection, [Submission(fields)], trust_visitors=False)
            if isinstance(receipt, InputError):
                raise receipt


def undo_answer(workspace: Workspace, answer: Answer) -> None:
    """Retract the answer's record, and let the visitors' records that it decided on wait again."""
    with workspace.database.writing() as connection:
        for each in find_visitors_records(connection, answer.approve + answer.reject):
            if each.record.moderation in ("approved", "rejected"):
                visitors.clear_decision(connection, each.number, each.record)
        if records.is_stored(connection, id := ANSWER_PREFIX + answer.id):
            retractions.retract(connection, retractions.Selection(id=id))


def _has_texts(stored: records.StoredRecord, fields: dict[str, Any]) -> bool:
    return (stored.record.source, stored.record.correction) == (fields["source"], fields.get("correction"))
