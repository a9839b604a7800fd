"""Running `learn` and `judge` in a separate process, so that a crash does not take the server down."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass

from backtalk.errors import BacktalkError, ConflictError
from backtalk.storage.database import records
from backtalk.workflows.feedback.moderation import is_learnable, newly_approved
from backtalk.workflows.workspace import LEARN_LOG, Workspace

_GRACE_SECONDS = 20


@dataclass(frozen=True)
class LearnerState:
    """The server's `learn` and `judge` runs.

    `running` is the command in progress, and `outcome` describes how the last run ended. `waiting` counts the records
    that have become available for training since the last `learn`.
    """

    running: str | None
    outcome: str | None
    waiting: int
    learn_every: int | None


class LearningProcess:
    def __init__(self, workspace: Workspace, learn_every: int | None):
        self._workspace, self._learn_every = workspace, learn_every
        self._lock = threading.Lock()
        self._running: tuple[str, subprocess.Popen[bytes], threading.Thread] | None = None
        self._outcome: str | None = None
        self._newest_tried_record, self._tried_approvals = 0, set[int]()

    def state(self) -> LearnerState:
        running, last_use = self._running, self._workspace.last_use()
        newest_seen = max(self._newest_tried_record, last_use.newest if last_use else 0)
        learnable = is_learnable(self._workspace.settings.learn.trust_visitors)
        with self._workspace.database.reading() as connection:
            waiting = records.count_records(connection, newest_seen, learnable)
            waiting += len(newly_approved(self._workspace, connection) - self._tried_approvals)
        return LearnerState(running and running[0], self._outcome, waiting, self._learn_every)

    def learn_if_due(self) -> None:
        """Start `learn` after `learn_every` new records. A failed run is retried only after as many more."""
        if self._learn_every and not self._running and self.state().waiting >= self._learn_every:
            with suppress(ConflictError):
                self.start("learn")

    def start(self, *command: str) -> None:
        with self._lock:
            try:
                with self._workspace.exclusive():
                    busy = self._running is not None
            except BacktalkError:
                busy = True
            if busy:
                raise ConflictError("Another run is learning or judging. Wait for it to end.")
            if command == ("learn",):
                with self._workspace.database.reading() as connection:
                    self._newest_tried_record = records.newest_record(connection)
                    self._tried_approvals = newly_approved(self._workspace, connection)
            with (self._workspace.root / LEARN_LOG).open("wb") as log:
                process = subprocess.Popen(
                    [sys.executable, "-m", "backtalk", *command, "-C", str(self._workspace.root), "--json"],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=log,
                )
            if hasattr(os, "setpriority"):
                with suppress(OSError):
                    os.setpriority(os.PRIO_PROCESS, process.pid, 10)
            name = " ".join(command)
            self._workspace.progress.note(f"Running `{name}` as process {process.pid}. Its log is in {LEARN_LOG}.")
            waiter = threading.Thread(target=self._record_outcome, args=(name, process), daemon=True)
            self._running = name, process, waiter
            waiter.start()

    def close(self) -> None:
        """Interrupt a running command as Ctrl-C does, so that `learn --resume` can continue the run."""
        if running := self._running:
            _, process, waiter = running
            process.send_signal(signal.SIGTERM if os.name == "nt" else signal.SIGINT)
            waiter.join(_GRACE_SECONDS)
            process.kill()

    def _record_outcome(self, name: str, process: subprocess.Popen[bytes]) -> None:
        output, _ = process.communicate()
        try:
            result = json.loads(output)
            outcome = f"Version {result['version']} is {result['verdict']}{', and was promoted' * result['promoted']}."
        except ValueError:
            outcome = f"`{name}` ended with status {process.returncode}. See {LEARN_LOG} in the project's folder."
        self._workspace.progress.note(outcome)
        self._outcome, self._running = outcome, None
