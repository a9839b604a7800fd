"""`Project.glossary`, which manages the terms that every translation must use."""

import builtins
from os import PathLike
from pathlib import Path
from typing import TextIO

from backtalk.formats.files.file import File
from backtalk.project.standalone import StrPath
from backtalk.results.glossary import TermInfo, TermsImported, TermSuggestion
from backtalk.workflows.glossary import terms
from backtalk.workflows.workspace import Workspace, plain_errors


class GlossaryTerms:
    """The project's glossary: terms to translate in one way, and names to keep."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace

    def add(self, source: str, target: str | None = None, *, keep: bool = False) -> TermInfo:
        """Add a term, or with `keep` a name that is not translated. It replaces a term with the same source."""
        term, replaced = terms.add_term(self._workspace, source, target, keep)
        for old in replaced:
            self._workspace.progress.note(f"This replaces the term {old.source!r}, whose target was {old.target!r}.")
        return term

    def remove(self, source: str) -> TermInfo:
        return terms.remove_term(self._workspace, source)

    def list(self) -> builtins.list[TermInfo]:
        """Return the terms, sorted by source."""
        return terms.list_terms(self._workspace)

    @plain_errors()
    def import_file(self, path: StrPath, *, encoding: str | None = None) -> TermsImported:
        """Add the terms of a CSV, TSV, Excel or TBX file: all of them, or none if an entry is bad."""
        result = terms.import_terms(self._workspace, File(Path(path)), encoding)
        for note in result.notes:
            self._workspace.progress.note(note)
        return result

    @plain_errors()
    def export(self, to: TextIO | StrPath) -> None:
        """Write the terms to a `.csv` or `.tsv` file, or as CSV to a text stream that was opened with `newline=""`."""
        terms.export_terms(self._workspace, Path(to) if isinstance(to, str | PathLike) else to)

    def suggest(self, *, top: int = 20) -> builtins.list[TermSuggestion]:
        """Return the terms that reviewers keep correcting and the glossary lacks, the most often corrected first."""
        from backtalk.workflows.glossary.suggesting import suggest_terms

        return suggest_terms(self._workspace, top)
