"""Deciding on visitors' texts, and erasing records."""

import threading
from typing import Annotated

from fastapi import APIRouter, Path, Query

from backtalk.errors import NotFoundError
from backtalk.feedback.record import Text
from backtalk.results.serving import Decided, Erased, Review
from backtalk.server.routes.common import ERRORS, KEY, Who
from backtalk.server.service import Server
from backtalk.storage.database import records
from backtalk.workflows.feedback import erasing, moderation
from backtalk.workflows.workspace import plain_errors

router = APIRouter(prefix="/v1", tags=["Moderation"], responses=ERRORS, dependencies=[KEY])

Id = Annotated[Text, Path()]
# Requests to erase take turns. Otherwise all but one would find the project locked.
_erasing = threading.Lock()


@router.get("/review")
def review(service: Server, caller: Who, top: Annotated[int, Query(ge=1, le=moderation.MAX_REVIEWED)] = 20) -> Review:
    """List the visitors' texts that wait for a decision. Needs the right `annotate` or `admin`."""
    caller.require("annotate", "admin")
    return moderation.review(service.workspace, top)


@router.post("/feedback/{id:path}/approve")
def approve(id: Id, service: Server, caller: Who) -> Decided:
    """Let `learn` use a visitor's text. Needs the right `annotate` or `admin`."""
    caller.require("annotate", "admin")
    return moderation.decide(service.workspace, [id], "approved")


@router.post("/feedback/{id:path}/reject")
def reject(id: Id, service: Server, caller: Who) -> Decided:
    """Keep a visitor's record out of training. It stays stored. Needs the right `annotate` or `admin`."""
    caller.require("annotate", "admin")
    return moderation.decide(service.workspace, [id], "rejected")


@router.delete("/feedback/{id:path}")
def erase(id: Id, service: Server, caller: Who) -> Erased:
    """Delete a record for good, as `backtalk erase --id` does. Needs the right `admin`."""
    caller.require("admin")
    with _erasing, plain_errors():
        with service.workspace.database.reading() as connection:
            if not records.is_stored(connection, id):
                raise NotFoundError(f"No record has the id {id[:80]!r}.")
        return erasing.erase(service.workspace, id, None, None, dry_run=False)
