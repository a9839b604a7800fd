"""Adding, listing and switching versions: `versions`, `promote` and `rollback`."""

import uuid
from importlib import metadata
from typing import Any

from sqlalchemy import Connection

from backtalk.errors import ConflictError, InputError
from backtalk.results import Switch, VersionInfo
from backtalk.settings import Service
from backtalk.storage.database import now, trials, version_history
from backtalk.storage.manifest import Curve, FeedbackUse, Manifest, Origin, count_ranges
from backtalk.workflows.versions.weights import engine_name, learned_from_erased
from backtalk.workflows.workspace import Workspace

_LIBRARIES = ("backtalk", "torch", "transformers", "accelerate", "ctranslate2", "tokenizers", "sacrebleu")


def new_manifest(workspace: Workspace, origin: Origin, **fields: Any) -> Manifest:
    """Return the manifest of the next version. A version's number is never reused, even if its folder was removed."""
    with workspace.database.reading() as connection:
        number = max([0, *version_history.latest_verdicts(connection), *workspace.versions.numbers()]) + 1
    return Manifest(
        **origin.model_dump(),
        version=number,
        created=now(),
        source_language=workspace.settings.source_language,
        target_language=workspace.settings.target_language,
        libraries={name: metadata.version(name) for name in _LIBRARIES},
        **fields,
    )


def add_engine_version(
    workspace: Workspace, engine: str, model: str, revision: str = "", service: Service | None = None
) -> int:
    """Add a version that translates with one of `ENGINES` and has no weights. Return its number."""
    origin = Origin(parent=None, base_model=model, base_revision=revision, prompt=None)
    manifest = untrained_manifest(workspace, origin, engine, service)
    with workspace.versions.adding(manifest.version, manifest):
        return manifest.version


def untrained_manifest(workspace: Workspace, origin: Origin, engine: str, service: Service | None) -> Manifest:
    return new_manifest(
        workspace,
        origin,
        engine=engine,
        service=service,
        learned_from="nothing",
        run=uuid.uuid4().hex,
        method=engine,
        seed=0,
        settings={},
        feedback=FeedbackUse(newest=0, held_out=[], set_aside={}),
        curve=Curve(steps=0, chosen_step=0, seconds=0, losses={}, scores={}),
    )


def current_version(workspace: Workspace) -> int:
    return workspace.history().current


def list_versions(workspace: Workspace) -> list[VersionInfo]:
    with workspace.database.reading() as connection:
        current = version_history.load_history(connection).current
        verdicts, tried = version_history.latest_verdicts(connection), trials.trial_states(connection)
    return [
        VersionInfo(0, current == 0, workspace.settings.model, trial=tried.get(0), engine=engine_name(workspace, 0))
    ] + [
        VersionInfo(
            version=number,
            current=number == current,
            base_model=manifest.base_model,
            parent=manifest.parent,
            method=manifest.method,
            created=manifest.created,
            records=count_ranges(manifest.feedback.learned),
            verdict=verdicts.get(number),
            path=workspace.versions.path(number),
            simulated=manifest.learned_from == "simulation",
            trial=tried.get(number),
            engine=manifest.engine,
        )
        for number, manifest in workspace.versions.readable_manifests().items()
    ]


def promote(workspace: Workspace, version: int, current: int | None = None) -> Switch:
    """Make a version current. If `current` is given and is no longer the current version, nothing changes."""
    workspace.versions.require_intact(version, thorough=True)
    with workspace.database.writing() as connection:
        previous = _load_expected_history(connection, current).current
        version_history.add_switch(connection, version, "hand")
    if version in learned_from_erased(workspace).versions:
        workspace.progress.note(f"Warning: version {version} learned from records that have been erased.")
    return Switch(version, previous, paused=False)


def rollback(workspace: Workspace, current: int | None = None) -> Switch:
    """Return to the previous version, and pause automatic promotion. `current` is checked as in `promote`."""
    with workspace.database.writing() as connection:
        history = _load_expected_history(connection, current)
        if len(history.versions) == 1:
            raise InputError("Version 0 is current and no version came before it, so there is nothing to roll back.")
        # Step back past versions that were pruned or are damaged. Version 0 always exists.
        for version in reversed(history.versions[:-1]):
            version_history.add_switch(connection, version, "rollback")
            if workspace.versions.has(version):
                if not (damage := workspace.versions.damage(version)):
                    break
                workspace.progress.note(f"Warning: {damage} The rollback skips it.")
    return Switch(version, history.current, paused=True)


def _load_expected_history(connection: Connection, expected: int | None) -> version_history.VersionHistory:
    history = version_history.load_history(connection)
    if expected not in (None, history.current):
        raise ConflictError(f"Version {history.current} is current now, not version {expected}. Nothing was changed.")
    return history
