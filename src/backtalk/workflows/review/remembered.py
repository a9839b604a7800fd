"""Asking the memory what it serves, without loading an engine."""

from collections.abc import Sequence
from typing import NamedTuple

from backtalk.storage.database.corrections import has_corrections
from backtalk.translation.memory import Memory
from backtalk.workflows.workspace import Workspace


class Recalled(NamedTuple):
    """`translation` is None unless the memory has every sentence. `newest` is the highest number of a match, or 0."""

    translation: str | None = None
    newest: int = 0


class ExactMatches:
    def __init__(self, workspace: Workspace):
        languages = workspace.settings.source_language, workspace.settings.target_language
        self._memory = Memory(workspace.database, workspace.cache_folder, languages, workspace.progress)
        with workspace.database.reading() as connection:
            self._is_empty = not has_corrections(connection)

    def __call__(self, sources: Sequence[str]) -> list[Recalled]:
        if self._is_empty:
            return [Recalled()] * len(sources)
        results = []
        for source, parts in zip(sources, self._memory.exact(sources), strict=True):
            found, text, done = {place: part for place, part in parts.items() if part}, "", 0
            for (start, end), part in found.items():
                text, done = text + source[done:start] + part.translation, end
            whole = text + source[done:] if found and len(found) == len(parts) else None
            results.append(Recalled(whole, max((part.number for part in found.values()), default=0)))
        return results
