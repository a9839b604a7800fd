"""Storing an annotator's answers to tasks and to the survey. An answer to a task becomes a feedback record."""

from collections.abc import Mapping

from sqlalchemy import Connection

from backtalk.errors import ConflictError, InputError, NotFoundError
from backtalk.feedback.campaign_tasks import ANSWER_FIELDS, Answer
from backtalk.feedback.privacy import ERASED, Privacy
from backtalk.formats.rows import BadRow, make_row
from backtalk.storage.database import campaigns, now, records, retractions
from backtalk.storage.database.campaigns import Annotator, Task
from backtalk.storage.database.importing import Import

_ANSWER_FIELDS = {name for names in ANSWER_FIELDS.values() for name in names}
_ITEM_FIELDS = {"source", "translation", "other", "system", "other_system", "document", "log_prob"}


def survey_questions(mode: str) -> dict[str, tuple[str, list[str]]]:
    """Return the text and the options of each question, by name. A question without options takes free text."""
    questions = {
        "ease": ("How easy was the task, from 1 (very hard) to 10 (very easy)?", [str(n) for n in range(1, 11)])
    }
    if mode == "choice":
        options = ["marking", "correcting", "no difference"]
        questions |= {
            "preferred": ("Which did you prefer?", options),
            "faster": ("Which felt faster?", options),
            "policy": ("How did you decide between them?", []),
        }
    return questions | {"hardest": ("What was hardest?", []), "suggestions": ("What should we improve?", [])}


def answer_task(connection: Connection, annotator: Annotator, position: int, answer: Answer, privacy: Privacy) -> int:
    """Store an answer, replacing any earlier answer, and return the stored revision. A retry changes nothing."""
    task = next(iter(campaigns.load_tasks(connection, annotator, position)), None)
    if task is None:
        raise NotFoundError(f"There is no task {position}.")
    if answer.revision <= task.revision:
        return task.revision
    _require_open(annotator)
    wanted = ANSWER_FIELDS[task.item.mode or annotator.plan.mode]
    given = [name for name in _ANSWER_FIELDS if getattr(answer, name) is not None]
    if len(given) != 1 or given[0] not in wanted:
        raise InputError(f"An answer to this task has `{'` or `'.join(wanted)}`, and no other judgement.")
    is_feedback = answer.agrees is None and task.item.source != ERASED
    record = _store_record(connection, annotator, task, answer, privacy) if is_feedback else None
    campaigns.save_answer(connection, annotator, position, answer, record)
    return answer.revision


def answer_survey(connection: Connection, annotator: Annotator, answers: Mapping[str, str]) -> None:
    _require_open(annotator)
    questions = survey_questions(annotator.plan.mode) if annotator.plan.survey else {}
    for name, text in answers.items():
        if name not in questions or text not in (questions[name][1] or [text]):
            raise InputError(f"The survey has no question {name[:40]!r} with that answer.")
    campaigns.save_survey(connection, annotator, answers)


def _require_open(annotator: Annotator) -> None:
    if annotator.closed:
        raise ConflictError("This campaign is closed, and takes no more answers.")


def _store_record(connection: Connection, annotator: Annotator, task: Task, answer: Answer, privacy: Privacy) -> int:
    name = f"{annotator.id}-{task.position}"
    # A changed answer keeps the time of the first answer, so that a repeated task never seems to have come first.
    earlier = records.find_by_id(connection, [f"{name}-{task.revision}"]).values()
    fields = task.item.model_dump(include=_ITEM_FIELDS) | answer.model_dump(exclude={"revision", "agrees"})
    fields |= {
        "id": f"{name}-{answer.revision}",
        "rater": annotator.name,
        "time": next((stored[0].record.time for stored in earlier), None) or now(),
        "extra": {"campaign": annotator.campaign, "campaign_mode": task.item.mode or annotator.plan.mode}
        | ({"proposed_by": task.item.proposer} if task.item.proposer else {}),
    }
    row = make_row("The answer", privacy.fields(fields))
    if isinstance(row, BadRow):
        raise InputError(f"{row.place}: {row.cause}.")
    Import.continued(connection, f"campaign {annotator.campaign}").add([row.record])
    number = records.find_by_id(connection, [fields["id"]])[fields["id"]][-1].number
    if task.record is not None:
        retractions.supersede(connection, task.record, number)
    return number
