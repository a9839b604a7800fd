"""The routes that approve and reject visitors' texts, and that erase records."""

import threading
from typing import Annotated

from fastapi import APIRouter, Path

from backtalk.errors import NotFoundError
from backtalk.feedback.record import Text
from backtalk.results.serving import Decided, Erased
from backtalk.server.routes import review
from backtalk.server.routes.common import ERROR_RESPONSES, FIND_BY_RECORD, KEY_FIELD, CurrentCaller
from backtalk.server.service import CurrentService
from backtalk.storage.database import records
from backtalk.workflows.feedback import erasing, moderation
from backtalk.workflows.workspace import plain_errors

_api = APIRouter(prefix="/v1", tags=["Moderation"], responses=ERROR_RESPONSES, dependencies=[KEY_FIELD, FIND_BY_RECORD])

RecordId = Annotated[Text, Path()]
# Erase requests run one at a time. Otherwise all but the first would fail on the project's lock.
_erasing = threading.Lock()


@_api.post("/feedback/{id:path}/approve")
def approve(id: RecordId, service: CurrentService, caller: CurrentCaller) -> Decided:
    """Approve a visitor's text, so that `learn` can use it. Needs the right `annotate` or `admin`."""
    caller.require("annotate", "admin")
    return moderation.decide(service.workspace, [id], "approved")


@_api.post("/feedback/{id:path}/reject")
def reject(id: RecordId, service: CurrentService, caller: CurrentCaller) -> Decided:
    """Exclude a visitor's record from training, without deleting it. Needs the right `annotate` or `admin`."""
    caller.require("annotate", "admin")
    return moderation.decide(service.workspace, [id], "rejected")


@_api.delete("/feedback/{id:path}")
def erase(id: RecordId, service: CurrentService, caller: CurrentCaller) -> Erased:
    """Delete a record permanently, as `backtalk erase --id` does. Needs the right `admin`."""
    caller.require("admin")
    with _erasing, plain_errors():
        with service.workspace.database.reading() as connection:
            if not records.is_stored(connection, id):
                raise NotFoundError(f"No record has the id {id[:80]!r}.")
        return erasing.erase(service.workspace, id, None, None, dry_run=False)


router = APIRouter()
router.include_router(review.router)
router.include_router(_api)
