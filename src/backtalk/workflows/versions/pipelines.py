"""Building the pipeline of a version or a candidate, and translating with it."""

import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from backtalk.errors import BacktalkError, InputError
from backtalk.feedback.record import MAX_TEXT_LENGTH
from backtalk.progress import Progress
from backtalk.results import TranslatedLine
from backtalk.storage.manifest import LOCAL, Manifest, Origin
from backtalk.text.segments import Translation
from backtalk.translation.engine import EngineContext, EngineSettings, cache_key
from backtalk.translation.local_engine import LocalEngine
from backtalk.translation.pipeline import (
    ENGINES,
    Knowledge,
    MatchedTranslation,
    Pipeline,
    PostEditor,
    cached_translations,
)
from backtalk.workflows.versions.outside import outside_context, service_of
from backtalk.workflows.versions.weights import engine_name, load_version, origin_of_version
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from backtalk.learning.editing.corrector import Corrector
    from backtalk.models.policy import Policy
    from backtalk.translation.retry import Retry

MAX_BEAM = 64


def open_pipeline(
    workspace: Workspace,
    version: "int | Manifest | Policy",
    *,
    knowledge: Callable[[], Knowledge] = Knowledge,
    retry: "Retry | None" = None,
    corrector: int | None = None,
    in_bulk: bool = True,
) -> Pipeline:
    """Return the pipeline of a version, or of a candidate that is not saved yet. No model is loaded until it is used.

    A candidate is a local model, or the manifest of an outside engine. Every pipeline is built here,
    so a version is judged exactly as it is served. `corrector` overrides the corrector in
    the project's settings. Without a `KnowledgeLoader` as `knowledge`, there is no memory and no glossary.
    """
    project, folder, note = workspace.settings, workspace.cache_folder, workspace.progress.note
    if isinstance(version, int | Manifest):
        number = version if isinstance(version, int) else version.version
        manifest = version if isinstance(version, Manifest) else workspace.versions.manifest(number) if number else None
        origin = version if isinstance(version, Manifest) else origin_of_version(workspace, number)
        name, service = manifest.engine if manifest else engine_name(workspace, 0), service_of(workspace, manifest)
        model = origin.base_model, origin.base_revision, manifest.run if manifest else None, origin.prompt
        outside = outside_context(workspace, origin, service, served=not in_bulk) if service else None
        load = partial(load_version, workspace, number)
        context = EngineContext(f"version {number}", folder, note, load, in_bulk, outside=outside)
    else:
        name, model, service = LOCAL, ("", "", None, None), None
        context = EngineContext("the candidate", folder, note, lambda: version, temporary=True)
    if name not in ENGINES:
        raise BacktalkError(f"Version {version} needs the engine `{name}`, which this Backtalk lacks. Upgrade it.")
    languages = project.source_language, project.target_language
    settings = EngineSettings(*model, *languages, project.precision, project.serving, service)
    corrector = corrector or project.corrector
    post_editor = _post_editor(workspace, corrector) if corrector else None
    return Pipeline(ENGINES[name](settings, context), post_editor, knowledge, retry)


def _post_editor(workspace: Workspace, number: int) -> PostEditor:
    @cache
    def load() -> "Corrector":
        from backtalk.workflows.learn.editing import load_corrector

        return load_corrector(workspace, number)

    key, editing = cache_key(workspace.correctors.manifest(number).model_dump(mode="json")), threading.Lock()

    def edit(pairs: Sequence[tuple[str, str]]) -> Sequence[str]:
        # A server translates with an outside engine on several threads.
        with editing:
            return load().correct(pairs)

    return PostEditor(key, edit)


def convert_version(workspace: Workspace, version: int, policy: "Policy") -> None:
    """Convert a version for serving while its weights are already loaded."""
    if isinstance(engine := open_pipeline(workspace, version).engine, LocalEngine):
        engine.convert(policy)


def translate_with(
    workspace: Workspace, version: "int | Policy", sources: Sequence[str], *, name: str | None = None, beam: int = 1
) -> dict[str, Translation]:
    """Translate the sources without the cache. `name` labels the progress bar."""
    if not sources:
        return {}
    pipeline = open_pipeline(workspace, version)
    return dict(translate_all(workspace, pipeline, name or pipeline.engine.context.name, sources, beam))


def translate_version(workspace: Workspace, version: int, sources: Sequence[str]) -> dict[str, Translation]:
    """Return each source's translation by a version, from the cache where possible."""
    if not sources:
        return {}
    return translate_cached(workspace, open_pipeline(workspace, version), sources)


def translate_cached(workspace: Workspace, pipeline: Pipeline, sources: Sequence[str]) -> dict[str, Translation]:
    """An outside engine has a cache of its own, which leaves out failed answers."""
    translate = partial(translate_all, workspace, pipeline, pipeline.engine.context.name)
    if pipeline.engine.settings.service:
        return dict(translate(sources))
    return cached_translations(workspace.cache_folder, lambda: pipeline.key, sources, translate)


def translate_origin(
    workspace: Workspace, origin: Origin, sources: Sequence[str], load: Callable[[], "Policy"]
) -> dict[str, Translation]:
    """Translate with the model that a run starts from. `load` is called only if that model is not a version."""
    if origin.parent is None:
        return translate_with(workspace, load(), sources, name="the starting model")
    return translate_version(workspace, origin.parent, sources)


def translate_all(
    workspace: Workspace, pipeline: Pipeline, name: str, sources: Sequence[str], beam: int = 1
) -> dict[str, MatchedTranslation]:
    """Translate the sources, with a progress bar that `name` labels."""
    with workspace.progress.task(f"Translating {len(sources):,} lines with {name}") as advance:
        return dict(zip(sources, pipeline.translate(sources, beam=beam, advance=advance), strict=True))


def check_beam(beam: int) -> None:
    if not 1 <= beam <= MAX_BEAM:
        raise InputError(f"--beam must be from 1 to {MAX_BEAM}, not {beam}.")


def translate_lines(pipeline: Pipeline, lines: Sequence[str], beam: int, progress: Progress) -> list[TranslatedLine]:
    """`translate`: translate a user's lines, and note each warning."""
    check_beam(beam)
    if isinstance(lines, str):
        raise InputError("Give a list of lines, not one string.")
    for line in lines:
        if len(line) > MAX_TEXT_LENGTH:
            raise InputError(
                f"The line {line[:40]!r}… has {len(line):,} characters; the limit is {MAX_TEXT_LENGTH:,}. "
                "Break it into paragraphs."
            )
    results = [
        TranslatedLine(line, each.text, each.match, list(each.warnings))
        for line, each in zip(lines, pipeline.translate(lines, beam=beam), strict=True)
    ]
    for result in results:
        for warning in result.warnings:
            progress.note(f"{warning[:-1]}, in: {result.source[:40]!r}…")
    return results
