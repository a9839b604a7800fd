"""Running `learn` and `judge` in a separate process, so that a crash does not take the server down."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

from filelock import FileLock, Timeout

from backtalk.errors import BacktalkError, ConflictError
from backtalk.storage.database import records
from backtalk.storage.last_run import ERROR_PREFIX, LOCK_NAME, LastRun, RunKind
from backtalk.workflows.feedback.moderation import is_learnable, newly_approved
from backtalk.workflows.workspace import LEARN_LOG, Workspace, plain_errors

_GRACE_SECONDS = 20
# Another server's process may take this long to start and to take its lock.
_STARTING_SECONDS = 10
_LOG_TAIL_BYTES = 8000


@dataclass(frozen=True)
class LearnerState:
    """The runs that the project's servers start.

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
        self._running: tuple[LastRun, subprocess.Popen[bytes], threading.Thread] | None = None
        self._stopping = False
        self._newest_tried_record, self._tried_approvals = 0, set[int]()

    @property
    def can_stop(self) -> bool:
        """Whether this server started the run in progress."""
        return self._running is not None

    def state(self) -> LearnerState:
        run, last_use = self.last_run(), self._workspace.last_use()
        newest_seen = max(self._newest_tried_record, last_use.newest if last_use else 0)
        learnable = is_learnable(self._workspace.settings.learn.trust_visitors)
        with self._workspace.database.reading() as connection:
            waiting = records.count_records(connection, newest_seen, learnable)
            waiting += len(newly_approved(self._workspace, connection) - self._tried_approvals)
        running = run.command if run and run.state == "running" else None
        return LearnerState(running, run.outcome if run else None, waiting, self._learn_every)

    def last_run(self) -> LastRun | None:
        """Return the run in progress or else the last run, whichever server started it."""
        # The file is read last, since a process records its outcome before it ends.
        own, locked = self._running, self._is_locked()
        run = LastRun.load(self._workspace.root)
        if own:
            return run if run and run.state == "running" else own[0]
        if run is None or run.state == "finished":
            return run
        if run.state == "running" and (locked or abs(time.time() - run.started) < _STARTING_SECONDS):
            return run
        if run.state == "failed":
            return run.model_copy(update={"outcome": f"`{run.command}` failed. {self._logged_cause()}"})
        return run.model_copy(update={"state": "interrupted", "outcome": f"`{run.command}` was interrupted."})

    def log(self) -> str:
        """Return the end of the last run's log, without the project's path."""
        with suppress(OSError), (self._workspace.root / LEARN_LOG).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            return file.read().decode(errors="replace").replace(str(self._workspace.root), ".").strip()
        return ""

    def learn_if_due(self) -> None:
        """Start `learn` after `learn_every` new records. A failed run is retried only after as many more."""
        if self._learn_every and not self._running and self.state().waiting >= self._learn_every:
            with suppress(ConflictError):
                self.start("learn", automatic=True)

    @plain_errors()
    def start(self, kind: RunKind, version: int | None = None, *, automatic: bool = False, **options: object) -> None:
        """Start a run. `options` are the arguments of `Project.learn`, or of `campaigns.create` for a comparison."""
        root, busy = self._workspace.root, ConflictError("Another run is learning or judging. Wait for it to end.")
        with self._lock:
            if (last := self.last_run()) and last.state == "running":
                raise busy
            # The cause of a failure may quote users' text, so it is kept only in the log, which `erase` deletes.
            outcome = (f"`{last.command}` failed." if last.state == "failed" else last.outcome) if last else None
            run = LastRun(kind=kind, version=version, automatic=automatic, started=time.time(), outcome=outcome)
            try:
                with self._workspace.exclusive():
                    run.save(root)
            except BacktalkError:
                raise busy from None
            if kind == "learn" and not options.get("resume"):
                with self._workspace.database.reading() as connection:
                    self._newest_tried_record = records.newest_record(connection)
                    self._tried_approvals = newly_approved(self._workspace, connection)
            with (root / LEARN_LOG).open("wb") as log, TemporaryFile() as given:
                given.write(json.dumps(options).encode())
                given.seek(0)
                command = [sys.executable, "-m", "backtalk.cli.server_run", str(root)]
                process = subprocess.Popen(command, stdin=given, stdout=log, stderr=log)
            if hasattr(os, "setpriority"):
                with suppress(OSError):
                    os.setpriority(os.PRIO_PROCESS, process.pid, 10)
            self._workspace.progress.note(
                f"Running `{run.command}` as process {process.pid}. Its log is in {LEARN_LOG}."
            )
            waiter = threading.Thread(target=self._wait_for, args=(process,), daemon=True)
            self._running, self._stopping = (run, process, waiter), False
            waiter.start()

    def close(self) -> None:
        """Interrupt this server's run as Ctrl-C does, so that `learn --resume` can continue the run."""
        if running := self._running:
            _, process, waiter = running
            self._stopping = True
            process.send_signal(signal.SIGTERM if os.name == "nt" else signal.SIGINT)
            waiter.join(_GRACE_SECONDS)
            process.kill()
            waiter.join(_GRACE_SECONDS)

    def _is_locked(self) -> bool:
        if not (path := self._workspace.root / LOCK_NAME).exists():
            return False
        try:
            with FileLock(path).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _logged_cause(self) -> str:
        _, found, cause = f"\n{self.log()}".rpartition(f"\n{ERROR_PREFIX}")
        return cause if found else "Its log does not have the cause."

    def _wait_for(self, process: subprocess.Popen[bytes]) -> None:
        """Wait for the process, and record its end if it could not do so itself."""
        status, root = process.wait(), self._workspace.root
        if (run := LastRun.load(root)) and run.state == "running":
            with suppress(OSError):
                state = "interrupted" if self._stopping else "failed"
                run.model_copy(update={"state": state, "ended": time.time()}).save(root)
                if not self._stopping:
                    hint = " The system ends a process like this when the memory runs out." * (status == -9)
                    with (root / LEARN_LOG).open("a", encoding="utf-8") as log:
                        log.write(f"\n{ERROR_PREFIX}Its process ended with status {status}.{hint}\n")
        self._running = None
        if (run := self.last_run()) and run.outcome:
            self._workspace.progress.note(run.outcome)
