"""Finding and loading the weights of a version, and finding the models that learned from certain records."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from backtalk.errors import InputError
from backtalk.settings import EngineName
from backtalk.storage.database import version_history
from backtalk.storage.database.records import erased_numbers
from backtalk.storage.manifest import LOCAL, Origin, Ranges
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from backtalk.models.policy import Policy


@dataclass(frozen=True)
class ModelNumbers:
    versions: list[int] = field(default_factory=list)
    estimators: list[int] = field(default_factory=list)
    markers: list[int] = field(default_factory=list)
    correctors: list[int] = field(default_factory=list)


def learned_from(workspace: Workspace, record_numbers: Iterable[int]) -> ModelNumbers:
    """Return the models that learned from any of the records, directly or through another model.

    A pruned estimator is assumed to have learned from every record that existed at the time. So is a pruned ancestor,
    unless the version lists what it inherited.
    """
    if not (numbers := sorted(record_numbers)):
        return ModelNumbers()

    def includes_any(ranges: Ranges) -> bool:
        return any(bisect_left(numbers, first) < bisect_left(numbers, last + 1) for first, last in ranges)

    estimators = {n: includes_any(each.records) for n, each in workspace.estimators.readable_manifests().items()}
    versions: dict[int | None, bool] = {None: False, 0: False}
    for number, manifest in workspace.versions.readable_manifests().items():
        existed, inherited = numbers[0] <= manifest.feedback.newest, manifest.feedback.inherited
        parent = None if inherited else manifest.parent or workspace.versions.number_of(manifest.base_model)
        used = filter(None, [manifest.settings.get("estimator"), *(inherited.estimators if inherited else ())])
        # An outside engine reads the feedback anew for each sentence, so it keeps nothing of an erased record.
        versions[number] = (
            (manifest.service is None and includes_any(manifest.feedback.learned))
            or versions.get(parent, existed)
            or any(estimators.get(estimator, existed) for estimator in used)
        )
    correctors = workspace.correctors.readable_manifests().items()
    return ModelNumbers(
        [number for number, learned in versions.items() if number and learned],
        [number for number, learned in estimators.items() if learned],
        [number for number, each in workspace.markers.readable_manifests().items() if includes_any(each.records)],
        [number for number, each in correctors if includes_any(each.records) or versions.get(each.parent, True)],
    )


def learned_from_erased(workspace: Workspace) -> ModelNumbers:
    with workspace.database.reading() as connection:
        return learned_from(workspace, erased_numbers(connection))


def load_checked_pin(workspace: Workspace) -> version_history.BaseModelPin | None:
    """Return the pinned base model, if there is one. Refuse settings that name another model or other languages."""
    settings = workspace.settings
    with workspace.database.reading() as connection:
        pin = version_history.load_pin(connection)
    if pin and (pinned := pin.revision if pin.revision in get_args(EngineName) else None) != settings.engine:
        raise InputError(
            f"Version 0 has been {f'the engine `{pinned}`' if pinned else 'a local model'}, so `engine` in "
            "backtalk.toml must stay as it was. Try another engine with `backtalk engine add`."
        )
    for name in ("model", "source_language", "target_language"):
        if pin and getattr(pin, name) != getattr(settings, name):
            raise InputError(
                f"`{name}` in backtalk.toml was {getattr(pin, name)} when this project first loaded its model, "
                "and must stay so. Try another model with `backtalk learn --base MODEL` or `backtalk engine add`; "
                "other languages need another project."
            )
    return pin


def origin_of_version(workspace: Workspace, version: int) -> Origin:
    pin, settings = load_checked_pin(workspace), workspace.settings
    if version != 0:
        manifest = workspace.versions.manifest(version)
        return Origin(**manifest.model_dump(include=set(Origin.model_fields)) | {"parent": version})
    # A service has no revision. Its engine's name stands for the version 0 that `init` made.
    revision = pin.revision if pin else settings.engine or _find_revision(settings.model)
    return Origin(parent=0, base_model=settings.model, base_revision=revision, prompt=settings.prompt)


def engine_name(workspace: Workspace, version: int) -> str:
    return workspace.versions.manifest(version).engine if version else workspace.settings.engine or LOCAL


def require_weights(workspace: Workspace, version: int) -> None:
    if (engine := engine_name(workspace, version)) != LOCAL:
        raise InputError(
            f"Version {version} uses the engine `{engine}` and has no weights, which this needs. Use a local version, "
            "or train one with `backtalk learn --base MODEL`."
        )


def require_local_base(workspace: Workspace, what: str) -> None:
    if engine := workspace.settings.engine:
        raise InputError(
            f"{what} needs a local model as version 0, and this project has the engine `{engine}`. Import the feedback "
            "into a project that `backtalk init --model MODEL` made."
        )


def load_version(workspace: Workspace, version: int) -> "Policy":
    return load_origin(workspace, origin_of_version(workspace, version))


def load_origin(workspace: Workspace, origin: Origin) -> "Policy":
    """Load the weights, which imports torch. The first successful load of version 0 pins its revision."""
    from backtalk.models.loading import load_policy
    from backtalk.models.policy import LoadOptions

    languages = workspace.settings.source_language, workspace.settings.target_language
    options = LoadOptions(*languages, origin.prompt, workspace.settings.precision)
    if origin.parent is not None:
        require_weights(workspace, origin.parent)
    if origin.parent:
        workspace.versions.require_intact(origin.parent)
        return load_policy(str(workspace.versions.path(origin.parent)), options)
    policy = load_policy(origin.base_model, options, origin.base_revision)
    if origin.parent == 0 and load_checked_pin(workspace) is None:
        with workspace.database.writing() as connection:
            pin = version_history.BaseModelPin(origin.base_model, origin.base_revision, *languages)
            version_history.add_pin(connection, pin)
    return policy


def starting_origin(workspace: Workspace, version: int) -> Origin:
    """Return the weights to train from: those of the version, or of its nearest ancestor free of erased records."""
    workspace.versions.require(version)
    affected, start = learned_from_erased(workspace).versions, version
    while start in affected:
        start = workspace.versions.manifest(start).parent or 0
        start = start if workspace.versions.has(start) else 0
    if start != version:
        workspace.progress.note(f"Version {version} learned from erased records, so this starts from version {start}.")
    return origin_of_version(workspace, start)


def origin_of_model(workspace: Workspace, model: str) -> Origin:
    name = str(Path(model).resolve()) if Path(model).is_dir() else model
    if workspace.versions.number_of(name) in learned_from_erased(workspace).versions:
        raise InputError(f"The version in {model} learned from erased records. Start from another.")
    return Origin(parent=None, base_model=name, base_revision=_find_revision(name), prompt=None)


def _find_revision(model: str) -> str:
    # The Hub's library is slow to import, and a pinned project does not need it.
    from backtalk.models.revisions import find_revision

    return find_revision(model)
