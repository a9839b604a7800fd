"""`versions`, `promote` and `rollback`."""

from sqlalchemy import Connection

from backtalk.errors import ConflictError, InputError
from backtalk.results import Switch, VersionInfo
from backtalk.store import history
from backtalk.versions.manifest import count_ranges
from backtalk.workflows.lineage import learned_from_erased
from backtalk.workflows.workspace import Workspace


def current_version(workspace: Workspace) -> int:
    with workspace.database.reading() as connection:
        return history.load_line(connection).current


def list_versions(workspace: Workspace) -> list[VersionInfo]:
    with workspace.database.reading() as connection:
        current, verdicts = history.load_line(connection).current, history.latest_verdicts(connection)
    return [VersionInfo(0, current == 0, workspace.settings.model)] + [
        VersionInfo(
            version=number,
            current=number == current,
            base_model=manifest.base_model,
            parent=manifest.parent,
            method=manifest.method,
            created=manifest.created,
            records=count_ranges(manifest.feedback.learned),
            verdict=verdicts.get(number),
            path=workspace.shelf.path(number),
            simulated=manifest.learned_from == "simulation",
        )
        for number, manifest in workspace.shelf.readable_manifests().items()
    ]


def promote(workspace: Workspace, version: int, current: int | None = None) -> Switch:
    """`current` is the version that the caller believes to be current, if it names one."""
    workspace.shelf.require_intact(version, thorough=True)
    with workspace.database.writing() as connection:
        previous = _load_line(connection, current).current
        history.add_switch(connection, version, "hand")
    if version in learned_from_erased(workspace).versions:
        workspace.progress.note(f"Warning: version {version} learned from records that have been erased.")
    return Switch(version, previous, paused=False)


def rollback(workspace: Workspace, current: int | None = None) -> Switch:
    """`current` is as for `promote`."""
    with workspace.database.writing() as connection:
        line = _load_line(connection, current)
        if len(line.versions) == 1:
            raise InputError("Version 0 is current and no version came before it, so there is nothing to roll back.")
        # One step back for each version that was pruned or damaged on the way. Version 0 is always there.
        for version in reversed(line.versions[:-1]):
            history.add_switch(connection, version, "rollback")
            if workspace.shelf.has(version):
                if not (damage := workspace.shelf.damage(version)):
                    break
                workspace.progress.note(f"Warning: {damage} The rollback skips it.")
    return Switch(version, line.current, paused=True)


def _load_line(connection: Connection, expected: int | None) -> history.Line:
    line = history.load_line(connection)
    if expected not in (None, line.current):
        raise ConflictError(f"Version {line.current} is current now, not version {expected}. Nothing was changed.")
    return line
