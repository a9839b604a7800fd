"""Loading a project's versions."""

from collections.abc import Sequence
from pathlib import Path

from backtalk.errors import InputError
from backtalk.models.loading import find_revision, load_policy
from backtalk.models.policy import Policy, Task
from backtalk.models.translator import Translator
from backtalk.store import history
from backtalk.text.translation import Translation
from backtalk.versions.manifest import Origin
from backtalk.workflows.workspace import Workspace


def _pin(workspace: Workspace) -> history.Pin | None:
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
    pin, settings = _pin(workspace), workspace.settings
    if version != 0:
        manifest = workspace.shelf.manifest(version)
        return Origin(**manifest.model_dump(include=set(Origin.model_fields)) | {"parent": version})
    revision = pin.revision if pin else find_revision(settings.model)
    return Origin(parent=0, base_model=settings.model, base_revision=revision, prompt=settings.prompt)


def origin_of_model(model: str) -> Origin:
    name = str(Path(model).resolve()) if Path(model).is_dir() else model
    return Origin(parent=None, base_model=name, base_revision=find_revision(name), prompt=None)


def load_origin(workspace: Workspace, origin: Origin) -> Policy:
    """Load the weights. Version 0 is pinned by its first successful load."""
    languages = workspace.settings.source_language, workspace.settings.target_language
    task = Task(*languages, origin.prompt, workspace.settings.precision)
    if origin.parent:
        return load_policy(str(workspace.shelf.path(origin.parent)), task)
    policy = load_policy(origin.base_model, task, origin.base_revision)
    if origin.parent == 0 and _pin(workspace) is None:
        with workspace.database.writing() as connection:
            history.add_pin(connection, history.Pin(origin.base_model, origin.base_revision, *languages))
    return policy


def load_version(workspace: Workspace, version: int) -> Policy:
    return load_origin(workspace, origin_of_version(workspace, version))


def translate_all(
    workspace: Workspace, translator: Translator, name: str, sources: Sequence[str], beam: int = 1
) -> dict[str, Translation]:
    """Return each source's translation, showing progress."""
    if not sources:
        return {}
    with workspace.progress.task(f"Translating {len(sources):,} lines with {name}") as advance:
        return dict(zip(sources, translator.translate(sources, beam=beam, advance=advance), strict=True))
