"""`translate FILE --out FILE`: the output is checked first, and appears whole or not at all."""

from collections.abc import Sequence
from pathlib import Path

from backtalk.results.documents import TranslatedFile
from backtalk.storage.atomic import replacing
from backtalk.translation.documents.document import DocumentOptions
from backtalk.translation.documents.registry import format_of
from backtalk.translation.pipeline import Pipeline
from backtalk.workflows.documents.translating import read_checked, translate_segments
from backtalk.workflows.output_files import check_output, output_error
from backtalk.workflows.versions.pipelines import check_beam
from backtalk.workflows.workspace import Workspace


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
    check_output(workspace, out)
    _check_against_input(path, out)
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


def _check_against_input(path: Path, out: Path) -> None:
    if out.exists() and path.exists() and out.samefile(path):
        raise output_error(out, "is the file to translate, which is never replaced")
    if format_of(out.suffix) not in (None, format_of(path.suffix)) and format_of(path.suffix):
        raise output_error(
            out, f"has the name of another format, and the translation of {path.name} is a {path.suffix} file"
        )
