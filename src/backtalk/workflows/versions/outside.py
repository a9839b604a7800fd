"""Versions that are outside engines: describing and adding them, and giving their engines what they need."""

import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from backtalk.errors import BacktalkError
from backtalk.results import Usage
from backtalk.settings import NewEngine, Service
from backtalk.storage.answers import AnswerCache
from backtalk.storage.database import version_history
from backtalk.storage.manifest import Manifest, Origin
from backtalk.storage.usage import add_usage
from backtalk.translation.engine import OutsideContext
from backtalk.workflows.versions.switching import add_engine_version
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from backtalk.learning.estimators.estimator import Estimator


def service_of(workspace: Workspace, manifest: Manifest | None) -> Service | None:
    """Return how a version reaches and prompts its engine, or None for a local version. Version 0 has no manifest.

    The versions that descend from version 0 follow its address in the settings, so that the service can be moved.
    """
    settings, service = workspace.settings, manifest.service if manifest else None
    address = {"url": settings.url, "key_variable": settings.key_variable}
    if manifest is None and settings.engine:
        service = Service.parse(address, "backtalk.toml")
    elif manifest and service and manifest.base_revision == settings.engine:
        service = service.model_copy(update=address)
    return service and service.model_copy(update={"style": settings.style if service.style is None else service.style})


def are_alike_without_feedback(workspace: Workspace, first: int | Manifest, second: int) -> bool:
    """Whether two versions are one outside engine, and differ only in the feedback that each sentence gets.

    A blind comparison shows the versions without that feedback, so it cannot tell such versions apart.
    """
    manifests = workspace.versions.readable_manifests()

    def without_feedback(version: int | Manifest) -> object:
        manifest = version if isinstance(version, Manifest) else manifests.get(version)
        if (manifest is None and version != 0) or not (service := service_of(workspace, manifest)):
            return None
        revision = manifest.base_revision if manifest else workspace.settings.engine
        return revision, service.model_dump(exclude={"examples", "marks", "liked", "samples"})

    return without_feedback(first) is not None and without_feedback(first) == without_feedback(second)


def outside_context(workspace: Workspace, origin: Origin, service: Service, *, served: bool) -> OutsideContext:
    settings, estimating = workspace.settings, threading.Lock()
    is_kept = bool(settings.serve.retention_days) or not served

    @cache
    def pin() -> None:
        """From the first answer on, feedback on version 0 is about this model."""
        languages = settings.source_language, settings.target_language
        with suppress(BacktalkError), workspace.database.writing() as connection:
            version_history.add_pin(
                connection, version_history.BaseModelPin(settings.model, origin.base_revision, *languages)
            )

    with workspace.database.reading() as connection:
        needs_pin = origin.base_revision == settings.engine and version_history.load_pin(connection) is None

    def count(usage: Usage) -> None:
        add_usage(workspace.root, usage)
        if needs_pin and not usage.failures:
            pin()

    @cache
    def estimator() -> "Estimator":
        from backtalk.workflows.learn.estimators import load_estimator

        return load_estimator(workspace, service.estimator or 0)

    def estimate(pairs: Sequence[tuple[str, str]]) -> list[float]:
        with estimating:
            loaded = estimator()
            return loaded.estimate(pairs) if pairs else []

    privacy = workspace.privacy
    answers = AnswerCache(workspace.cache_folder, served, lambda text: is_kept and privacy.text(text) == text)
    return OutsideContext(settings.requests, answers, count, estimate)


def add_engine(workspace: Workspace, new: NewEngine) -> int:
    """`engine add`. The version gets a revision of its own, so it shares no cached answers with an earlier version."""
    service = Service(url=new.url, key_variable=new.key_variable, style=new.style)
    with workspace.exclusive():
        return add_engine_version(workspace, new.engine, new.model or new.engine, uuid.uuid4().hex, service)
