"""`review FILE`: reading the sources, and translating those that are listed."""

from dataclasses import replace
from pathlib import Path

from backtalk.errors import InputError
from backtalk.feedback.record import MAX_NUMBER
from backtalk.formats import BadRow, Input, ReadOptions, read
from backtalk.formats.detect import binary_format, text_format
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import make_row
from backtalk.results.serving import Review
from backtalk.translation.pipeline import MatchedTranslation
from backtalk.workflows.review.ranking import review
from backtalk.workflows.versions.knowledge import KnowledgeLoader
from backtalk.workflows.versions.pipelines import open_pipeline, translate_all
from backtalk.workflows.workspace import Workspace


def review_file(workspace: Workspace, path: Path, options: ReadOptions, top: int) -> Review:
    def translate(sources: list[str]) -> list[MatchedTranslation]:
        version = workspace.history().current
        pipeline = open_pipeline(workspace, version, knowledge=KnowledgeLoader(workspace, version))
        return list(translate_all(workspace, pipeline, f"version {version}", sources).values())

    return review(workspace, top, translate, _read_sources(path, options))


def _read_sources(path: Path, options: ReadOptions) -> list[str]:
    """Return the source of each row. A bad row is left out with a note, since the others are still worth ranking."""
    file, sources, bad = _open(path, options), list[str](), list[BadRow]()
    for row in file.rows:
        if row.record:
            sources.append(row.record.source.strip())
        elif isinstance(row, BadRow):
            bad.append(row)
    if bad and not sources:
        raise InputError(f"{bad[0].place}: {bad[0].cause}.")
    for note in file.notes:
        options.note(note)
    if bad:
        options.note(f"Rows left out: {len(bad):,}. The first is {bad[0].place}: {bad[0].cause}.")
    return sources


def _open(path: Path, options: ReadOptions) -> Input:
    """Read a format that `import` knows, or else plain lines."""
    if not binary_format(raw := File(path), options.format):
        text = TextFile(raw, options.encoding)
        if text_format(text, options) in (None, "parallel"):
            lines = ((number, line) for number, line in enumerate(text.lines(), 1) if line.strip())
            rows = (make_row(f"{text.name}, line {number}", {"source": line}) for number, line in lines)
            return Input(text.name, rows, text.notes)
    # The file's ratings are not used, so any scale will do.
    return next(read([path], replace(options, needs="source", scale=(-MAX_NUMBER, MAX_NUMBER))))
