"""A server's part in a trial: comparing what it showed with the other version, and ending or starting a trial."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from backtalk.errors import BusyError
from backtalk.server.batching import Batcher
from backtalk.server.current_version import Assignment, CurrentVersion
from backtalk.server.monitor import Monitor
from backtalk.storage.database import trials
from backtalk.storage.database.shown_translations import LoggedTranslation
from backtalk.translation.pipeline import MatchedTranslation
from backtalk.workflows.trials import running
from backtalk.workflows.trials.recording import compare_translations
from backtalk.workflows.workspace import Workspace

_BATCH_CHARACTERS = 1000
# After looking at the votes, the server waits this many times as long as the look took.
_REST_FACTOR = 10


@dataclass(frozen=True)
class _Comparison:
    assignment: Assignment
    visitor: str
    shown: list[tuple[LoggedTranslation, MatchedTranslation]]
    html: bool


class LiveTrial:
    def __init__(self, workspace: Workspace, current: CurrentVersion, monitor: Monitor):
        self._workspace, self._current, self._monitor, self._next_look = workspace, current, monitor, 0.0
        capacity = workspace.settings.serve.max_queue_length
        self.batcher = Batcher("the trial", self._compare_batch, capacity, _BATCH_CHARACTERS)

    def compare(
        self,
        assignment: Assignment,
        visitor: str,
        shown: Sequence[tuple[LoggedTranslation, MatchedTranslation]],
        html: bool,
    ) -> None:
        """Have the other version translate the same texts, in the background. A busy server leaves them out."""
        if by_model := [(logged, each) for logged, each in shown if not each.is_exact]:
            with suppress(BusyError):
                weight = sum(len(logged.source) + 1 for logged, _ in by_model)
                self.batcher.submit(_Comparison(assignment, visitor, by_model, html), weight)

    def end_if_decided(self) -> None:
        if (started := time.monotonic()) < self._next_look:
            return
        if ended := running.end_if_decided(self._workspace):
            self._workspace.progress.note(" ".join([running.headline(ended), *ended.reasons]))
            self._current.reload_if_changed()
        else:
            self._next_look = started + _REST_FACTOR * (time.monotonic() - started)

    def run_automatic_trial(self) -> bool:
        """Put an inconclusive candidate on trial, if there is one. Return whether an automatic trial is running."""
        if started := running.start_automatic_trial(self._workspace):
            self._workspace.progress.note(running.headline(started))
        with self._workspace.database.reading() as connection:
            trial = trials.running_trial(connection)
        return trial is not None and trial.automatic

    def _compare_batch(self, jobs: list[_Comparison]) -> list[None]:
        try:
            self._store_comparisons(jobs)
            self._monitor.succeeded("trial comparison")
        except BusyError:
            pass
        except Exception as error:
            self._monitor.failed("trial comparison", error)
        return [None] * len(jobs)

    def _store_comparisons(self, jobs: list[_Comparison]) -> None:
        language, rows = self._workspace.settings.target_language, []
        pending = [
            (job, trial, self._current.translate(other, [logged.source for logged, _ in job.shown], job.html))
            for job in jobs
            if (trial := job.assignment.trial) and (other := job.assignment.other)
        ]
        for job, trial, others in pending:
            for (logged, shown), (not_shown, _) in zip(job.shown, others.result(), strict=True):
                rows.append(compare_translations(trial, job.visitor, logged, (shown, not_shown), language))
        with self._workspace.database.writing() as connection:
            trials.add_translations(connection, rows)
