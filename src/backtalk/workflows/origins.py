"""Which weights a version or a run starts from. Nothing is loaded."""

from pathlib import Path

from backtalk.errors import InputError
from backtalk.store import history
from backtalk.versions.manifest import Origin
from backtalk.workflows.lineage import learned_from_erased
from backtalk.workflows.workspace import Workspace


def checked_pin(workspace: Workspace) -> history.Pin | None:
    settings = workspace.settings
    with workspace.database.reading() as connection:
        pin = history.load_pin(connection)
    for name in ("model", "source_language", "target_language"):
        if pin and getattr(pin, name) != getattr(settings, name):
            raise InputError(
                f"`{name}` in backtalk.toml was {getattr(pin, name)} when this project first loaded its model, "
                "and must stay so. Try another model with `backtalk learn --base MODEL`; other languages need "
                "another project."
            )
    return pin


def origin_of_version(workspace: Workspace, version: int) -> Origin:
    pin, settings = checked_pin(workspace), workspace.settings
    if version != 0:
        manifest = workspace.shelf.manifest(version)
        return Origin(**manifest.model_dump(include=set(Origin.model_fields)) | {"parent": version})
    revision = pin.revision if pin else _find_revision(settings.model)
    return Origin(parent=0, base_model=settings.model, base_revision=revision, prompt=settings.prompt)


def starting_origin(workspace: Workspace, version: int) -> Origin:
    """Return the weights to train from: the version's, or its nearest ancestor's that learned from nothing erased."""
    workspace.shelf.require(version)
    affected, start = learned_from_erased(workspace).versions, version
    while start in affected:
        start = workspace.shelf.manifest(start).parent or 0
        start = start if workspace.shelf.has(start) else 0
    if start != version:
        workspace.progress.note(f"Version {version} learned from erased records, so this starts from version {start}.")
    return origin_of_version(workspace, start)


def origin_of_model(workspace: Workspace, model: str) -> Origin:
    name = str(Path(model).resolve()) if Path(model).is_dir() else model
    if workspace.shelf.number_of(name) in learned_from_erased(workspace).versions:
        raise InputError(f"The version in {model} learned from erased records. Start from another.")
    return Origin(parent=None, base_model=name, base_revision=_find_revision(name), prompt=None)


def _find_revision(model: str) -> str:
    # The Hub's library is slow to import, and a pinned project does not need it.
    from backtalk.models.revisions import find_revision

    return find_revision(model)
