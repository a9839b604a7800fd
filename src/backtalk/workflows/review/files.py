"""`review FILE`: reading the sources, and translating those that are listed."""

from dataclasses import replace
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats import BadRow, Input, ReadOptions, read
from backtalk.formats.detect import binary_format, text_format
from backtalk.formats.fields.names import FIELDS, SYNONYMS
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import make_row
from backtalk.results.serving import Review
from backtalk.translation.pipeline import MatchedTranslation
from backtalk.workflows.review.ranking import review
from backtalk.workflows.versions.knowledge import KnowledgeLoader, open_retry
from backtalk.workflows.versions.pipelines import open_pipeline, translate_all
from backtalk.workflows.workspace import Workspace

_TABLES = ("csv", "tsv", "jsonl", "xlsx", "ods")
# Only the sources are used, so no value in another column may cost a row.
_IGNORED_COLUMNS = {name: "extra" for name, field in (FIELDS | SYNONYMS).items() if field != "source"}


def review_file(workspace: Workspace, path: Path, options: ReadOptions, top: int) -> Review:
    def translate(sources: list[str]) -> list[MatchedTranslation]:
        version = workspace.history().current
        pipeline = open_pipeline(
            workspace, version, knowledge=KnowledgeLoader(workspace, version), retry=open_retry(workspace, version)
        )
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
    # The notes on unused columns are meant for `import`.
    for note in file.notes:
        if "`extra`" not in note and "--column" not in note:
            options.note(note)
    if bad:
        options.note(f"Rows left out: {len(bad):,}. The first is {bad[0].place}: {bad[0].cause}.")
    return sources


def _open(path: Path, options: ReadOptions) -> Input:
    """Read a format that `import` knows, or else plain lines."""
    if not (format := binary_format(raw := File(path), options.format)):
        text = TextFile(raw, options.encoding)
        if (format := text_format(text, options)) in (None, "parallel"):
            lines = ((number, line) for number, line in enumerate(text.lines(), 1) if line.strip())
            rows = (make_row(f"{text.name}, line {number}", {"source": line}) for number, line in lines)
            return Input(text.name, rows, text.notes)
    if format in _TABLES:
        options = replace(options, format=format, columns={**_IGNORED_COLUMNS, **options.columns})
    return next(read([path], replace(options, needs="source")))
