"""`trial start`, `trial status` and `trial stop`, and ending a trial as soon as it has decided."""

from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import Connection

from backtalk.errors import BacktalkError, ConflictError, DamageError, InputError, NotFoundError
from backtalk.evidence.sequential import level_of_attempt
from backtalk.results.trials import Trial
from backtalk.storage.database import now, trials, version_history
from backtalk.storage.database.records import erased_numbers
from backtalk.storage.database.trials import StoredTrial
from backtalk.workflows.trials.assessing import assess
from backtalk.workflows.versions.weights import learned_from
from backtalk.workflows.workspace import Workspace

_RESULT = TypeAdapter(Trial)


def start_trial(workspace: Workspace, version: int, share: float, *, automatic: bool = False) -> Trial:
    if not 0 < share < 1:
        raise InputError(f"The share must be above 0 and below 1, such as 0.5 for half of the visitors, not {share:g}.")
    if not workspace.settings.serve.retention_days:
        raise InputError("A trial joins feedback to the translations that were shown. Set `retention_days` above 0.")
    workspace.versions.require_intact(version, thorough=True)
    end_if_decided(workspace)
    with workspace.database.writing() as connection:
        history = version_history.load_history(connection)
        if version == history.current:
            raise InputError(f"Version {version} is the current version. Name another version to try against it.")
        if (last := trials.last_trial(connection)) and last.state == "running":
            raise ConflictError(f"Version {last.version} is on trial already. End that with `backtalk trial stop`.")
        if _has_erased_data(workspace, connection, version):
            raise InputError(f"Version {version} learned from erased records. Train another with `backtalk learn`.")
        if automatic and (history.paused or trials.untried_candidate(connection, history.current) != version):
            raise ConflictError(f"Version {version} no longer waits for a trial.")
        level = level_of_attempt(workspace.settings.judge.alpha, trials.count_attempts(connection) + 1)
        trials.add_trial(connection, version, history.current, share, level, automatic)
    return trial_status(workspace)


def start_automatic_trial(workspace: Workspace) -> Trial | None:
    """Start a trial of the newest version that `learn` left inconclusive, unless a rollback has paused promotion."""
    with workspace.database.reading() as connection:
        history = version_history.load_history(connection)
        version = trials.untried_candidate(connection, history.current)
        if version is None or history.paused or trials.running_trial(connection):
            return None
        if _has_erased_data(workspace, connection, version):
            return None
    if workspace.versions.damage(version) or workspace.versions.manifest(version).learned_from != "log":
        return None
    try:
        return start_trial(workspace, version, workspace.settings.serve.auto_trial_share, automatic=True)
    except (ConflictError, DamageError):
        return None  # Another server was faster, or a thorough check found damage. `status` reports that.


def _has_erased_data(workspace: Workspace, connection: Connection, version: int) -> bool:
    """Whether the version learned from erased records. It could repeat them, so visitors must not get it."""
    return version in learned_from(workspace, erased_numbers(connection)).versions


def latest_trial(workspace: Workspace) -> Trial | None:
    """Return the running trial, or else the last one. A trial that has decided is ended first."""
    end_if_decided(workspace)
    with workspace.database.reading() as connection:
        if (trial := trials.last_trial(connection)) is None:
            return None
        if trial.result is not None:
            return _RESULT.validate_json(trial.result)
        result = assess(connection, trial, workspace.settings.judge.alpha)
    # A vote may have decided the trial in the meantime.
    return result if result.state == "running" else latest_trial(workspace)


def trial_status(workspace: Workspace) -> Trial:
    if (trial := latest_trial(workspace)) is None:
        raise NotFoundError("There has been no trial yet. Start one with `backtalk trial start N`.")
    return trial


def stop_trial(workspace: Workspace) -> Trial:
    with workspace.database.writing() as connection:
        if (trial := trials.running_trial(connection)) is None:
            raise ConflictError("No trial is running.")
        result = assess(connection, trial, workspace.settings.judge.alpha)
        return _end(connection, trial, _stopped(result, "The trial was stopped by hand."))


def end_if_decided(workspace: Workspace) -> Trial | None:
    """End the running trial if the evidence has decided it, and promote a better candidate. Return an ended trial."""
    alpha = workspace.settings.judge.alpha
    with workspace.database.reading() as connection:
        if (trial := trials.last_trial(connection)) is None or trial.state != "running":
            return None
        interrupted = _interruption(workspace, connection, trial)
        if not interrupted and assess(connection, trial, alpha, history=False).state == "running":
            return None
    obstacle = _obstacle_to_promotion(workspace, trial.version)
    with workspace.database.writing() as connection:
        if trials.last_trial(connection) != trial:
            return None
        result = assess(connection, trial, alpha)
        if reason := _interruption(workspace, connection, trial):
            result = _stopped(result, reason)
        elif result.state == "running":
            return None
        elif result.state == "better" and obstacle:
            result = replace(result, reasons=[*result.reasons, f"It was not promoted. {obstacle}"])
        elif result.state == "better":
            version_history.add_switch(connection, trial.version, "verdict")
            result = replace(result, promoted=True)
        return _end(connection, trial, result)


def _interruption(workspace: Workspace, connection: Connection, trial: StoredTrial) -> str | None:
    """Return why the trial must stop whatever its votes say, if it must."""
    if trials.is_interrupted(connection, trial):
        return "The trial was stopped by a promotion or a rollback."
    if trials.is_judged_worse(connection, trial):
        return f"The trial was stopped, because `judge` has since found version {trial.version} worse."
    if _has_erased_data(workspace, connection, trial.version):
        return f"The trial was stopped, because version {trial.version} learned from records that have been erased."
    return None


def _obstacle_to_promotion(workspace: Workspace, version: int) -> str | None:
    try:
        workspace.versions.require_intact(version, thorough=True)
    except BacktalkError as error:
        return str(error)
    return None


def _stopped(result: Trial, reason: str) -> Trial:
    """Keep the sentence with the figures, if there is one, and replace the conclusion."""
    figures = result.reasons[: all(arm.votes for arm in result.arms)]
    return replace(result, state="stopped", votes_needed=None, reasons=[*figures, reason])


def _end(connection: Connection, trial: StoredTrial, result: Trial) -> Trial:
    result = replace(result, ended=now())
    trials.end_trial(connection, trial.number, result.state, _RESULT.dump_json(result).decode())
    return result


def headline(trial: Trial) -> str:
    """Say in one sentence how the trial stands."""
    if trial.state == "running":
        share = f"{100 * trial.share:g}% of the visitors"
        return f"Version {trial.version} is on trial against version {trial.against}, and is shown to {share}."
    if trial.state == "stopped":
        return f"The trial of version {trial.version} against version {trial.against} was stopped without a verdict."
    outcome = "and was promoted" if trial.promoted else "and its trial has ended"
    return f"Version {trial.version} is {trial.state} than version {trial.against}, {outcome}."
