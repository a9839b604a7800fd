"""The routes that start, follow and stop a trial."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from backtalk.results.trials import Trial
from backtalk.server.routes.common import ADMIN_ONLY, ERROR_RESPONSES, KEY_FIELD, LIMIT_VALUES
from backtalk.server.service import CurrentService
from backtalk.workflows.trials import running

router = APIRouter(prefix="/v1/trial", tags=["Trials"], responses=ERROR_RESPONSES, dependencies=[KEY_FIELD, ADMIN_ONLY])


class TrialRequest(BaseModel):
    """`share` is the share of visitors who get `version`."""

    model_config = ConfigDict(extra="forbid")

    version: int = Field(ge=0, lt=2**31, examples=[1])
    share: float = Field(0.5, gt=0, lt=1)


@router.post("", status_code=201, dependencies=[LIMIT_VALUES])
def start_trial(body: TrialRequest, service: CurrentService) -> Trial:
    """Start a trial of a version against the current one, and answer once it is loaded. Needs the right `admin`."""
    trial = running.start_trial(service.workspace, body.version, body.share)
    service.current.reload_if_changed(retry_now=True)
    return trial


@router.get("")
def trial_status(service: CurrentService) -> Trial:
    """Return the running trial, or else the last one. Needs the right `admin`."""
    trial = running.trial_status(service.workspace)
    if trial.ended:
        service.current.reload_if_changed()
    return trial


@router.post("/stop")
def stop_trial(service: CurrentService) -> Trial:
    """End the running trial without a verdict. Needs the right `admin`."""
    trial = running.stop_trial(service.workspace)
    service.current.reload_if_changed()
    return trial
