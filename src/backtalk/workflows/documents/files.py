"""`translate FILE --out FILE`: the output is checked first, and appears whole or not at all."""

import os
from collections.abc import Sequence
from pathlib import Path

from backtalk import settings
from backtalk.errors import InputError
from backtalk.results.documents import TranslatedFile
from backtalk.storage import database
from backtalk.storage.atomic import replacing
from backtalk.translation.documents.document import DocumentOptions
from backtalk.translation.documents.registry import format_of
from backtalk.translation.pipeline import Pipeline
from backtalk.workflows.documents.translating import read_checked, translate_segments
from backtalk.workflows.versions.pipelines import check_beam
from backtalk.workflows.workspace import AUDIT_REPORT, LEARN_LOG, Workspace


def translate_file(
    workspace: Workspace,
    pipeline: Pipeline,
    path: Path,
    out: Path,
    columns: Sequence[str],
    encoding: str | None,
    beam: int,
) -> TranslatedFile:
    check_beam(beam)
    _check_output(workspace, path, out)
    project, system = workspace.settings, pipeline.engine.context.name
    encoding = encoding or workspace.read_options.encoding
    options = DocumentOptions(project.source_language, project.target_language, columns, encoding, system)
    document = read_checked(path, options)
    with workspace.progress.task(f"Translating {path} with {system}") as advance:
        content, result = translate_segments(
            document, lambda texts, html: pipeline.translate(texts, html=html, beam=beam), advance
        )
    # If `out` is a symbolic link, the link stays and its target is replaced.
    with replacing(out.resolve()) as file:
        file.write(content)
    return result


def _check_output(workspace: Workspace, path: Path, out: Path) -> None:
    target = Path(os.path.realpath(out))
    if out.is_dir():
        cause = "is a folder"
    elif not target.parent.is_dir():
        cause = "is in a folder that does not exist"
    elif os.path.lexists(target) and not target.is_file():
        cause = "is not an ordinary file"
    elif not os.access(target.parent, os.W_OK):
        cause = "is in a folder that you cannot write to"
    elif out.exists() and path.exists() and out.samefile(path):
        cause = "is the file to translate, which is never replaced"
    elif _belongs_to_project(workspace, target):
        cause = "belongs to a project, which keeps its own data there"
    elif format_of(out.suffix) not in (None, format_of(path.suffix)) and format_of(path.suffix):
        cause = f"has the name of another format, and the translation of {path.name} is a {path.suffix} file"
    else:
        return
    raise InputError(f"{out} {cause}. Give --out another file.")


def _belongs_to_project(workspace: Workspace, target: Path) -> bool:
    """Whether this project or another keeps its data at the path. A project's folder may also hold users' files."""
    folders = [workspace.run_folder, workspace.cache_folder, *(each.folder for each in workspace.model_directories)]
    names = {settings.FILE_NAME, AUDIT_REPORT, LEARN_LOG, ".lock", *(folder.name for folder in folders)}
    projects = (folder for folder in target.parents if (folder / settings.FILE_NAME).exists())
    first_names = (target.relative_to(folder).parts[0].lower() for folder in projects)
    # SQLite's journal and the copies from before a migration are named for the database.
    if any(name in names or name.startswith(database.FILE_NAME) for name in first_names):
        return True
    return any(folder.resolve() in target.parents for folder in (*folders, Path(workspace.settings.model)))
