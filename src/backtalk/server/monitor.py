"""The server's periodic checks, and the problems that `/health` reports."""

import re
import shutil
import threading
from collections.abc import Callable

from backtalk.errors import BacktalkError, DamageError, cause_of
from backtalk.storage.database import DatabaseError, keys, now
from backtalk.workflows.workspace import Workspace, plain_errors

_LEAST_FREE_BYTES = 10_000_000
# After failures in a row, a task waits up to this many times as long as usual.
_LONGEST_BACK_OFF = 32
_FOLDER = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][^\s/\\]+)+[/\\]")


def without_folders(message: str) -> str:
    """Anyone may ask `/health`, so its messages name files without their paths."""
    return _FOLDER.sub("", message)


class Monitor:
    """Remembers the last failure of each task, until that task succeeds."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace
        self._problems: dict[str, str] = {}

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(self._problems.copy().values()))

    def failed(self, task: str, error: Exception) -> None:
        # The full message may name the database's host, which only the log should have.
        public = f"The database failed: {error.cause}." if isinstance(error, DatabaseError) else cause_of(error)
        if isinstance(error, DatabaseError) and self._workspace.database_url:
            public = "The database failed. The server's log has the cause."
        if self._problems.get(task) != public:
            self._workspace.progress.note(f"Warning: {cause_of(error)}")
        self._problems[task] = public

    def succeeded(self, task: str) -> None:
        self._problems.pop(task, None)

    def repeat(self, task: str, run: Callable[[], object], seconds: float, stop: threading.Event) -> None:
        """Run a task until `stop` is set. If it ended on an error, the server would go on with old keys or versions."""
        factor = 1
        while not stop.is_set():
            try:
                with plain_errors():
                    run()
            except Exception as error:
                self.failed(task, error)
                factor = min(2 * factor, _LONGEST_BACK_OFF)
            else:
                self.succeeded(task)
                factor = 1
            stop.wait(seconds * factor)

    def check_versions(self) -> None:
        if damage := self._workspace.damage():
            raise DamageError(" ".join(damage))

    def check_disk(self) -> None:
        if (free := shutil.disk_usage(self._workspace.root).free) < _LEAST_FREE_BYTES:
            raise BacktalkError(f"The disk is full: {free // 10**6} MB are free.")

    def check_writing(self) -> None:
        """After a write has failed, find out whether writing works again, even if no request comes."""
        if "writing" in self._problems:
            with self._workspace.database.writing() as connection:
                keys.save_value(connection, "last write check", now())
            self.succeeded("writing")
