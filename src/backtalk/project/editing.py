"""`Project.marker` and `Project.corrector`, which train and apply the models that mark and post-edit translations."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from backtalk.feedback.record import Record
from backtalk.results.online import CorrectorResult, MarkerResult
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.workspace import Workspace, plain_errors

if TYPE_CHECKING:
    from backtalk.learning.editing.corrector import Corrector


class Markers:
    """Models that mark the wrong words of any translation."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace

    @plain_errors()
    def train(self, *, seed: int = 0, settings: Mapping[str, Any] | None = None) -> MarkerResult:
        """Train a marker on the project's markings and corrections, and store it under the next number."""
        with self._workspace.exclusive():
            from backtalk.workflows.learn.editing import train_marker

            return train_marker(self._workspace, LearnOptions.of(seed=seed).seed, dict(settings or {}))

    @plain_errors()
    def mark(self, pairs: Sequence[tuple[str, str]], *, marker: int | None = None) -> list[Record]:
        """Return a model-labelled marking for each (source, translation) pair. The default marker is the newest."""
        from backtalk.workflows.learn.editing import mark

        return mark(self._workspace, pairs, marker)


class Correctors:
    """Models that post-edit any translation."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace
        self._loaded: tuple[int, Corrector] | None = None

    @plain_errors()
    def train(
        self,
        *,
        seed: int = 0,
        minutes: float | None = None,
        from_version: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> CorrectorResult:
        """Train a corrector on the corrections that have a translation. The options are those of `learn`."""
        with self._workspace.exclusive():
            from backtalk.workflows.learn.editing import train_corrector

            options = LearnOptions.of(seed=seed, minutes=minutes, parent=from_version, overrides=settings)
            return train_corrector(self._workspace, options)

    @plain_errors()
    def correct(self, pairs: Sequence[tuple[str, str]], *, corrector: int | None = None) -> list[str]:
        """Post-edit each (source, translation) pair. The default corrector is the newest. It stays in memory."""
        from backtalk.workflows.learn.editing import load_corrector

        number = self._workspace.correctors.newest(corrector)
        if self._loaded is None or self._loaded[0] != number:
            self._loaded = number, load_corrector(self._workspace, number)
        return self._loaded[1].correct(pairs)
