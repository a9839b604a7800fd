"""The process that a server starts for a run: `python -m backtalk.cli.server_run PROJECT`.

`storage/last_run.py` says what to run, and standard input has its options as JSON. The process records its own
progress and outcome, so that they outlast the server. Standard error is the run's log.
"""

import json
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from backtalk.cli.output import TerminalProgress, print_note
from backtalk.errors import BacktalkError, cause_of
from backtalk.progress import ProgressCallback
from backtalk.project import Project
from backtalk.storage.last_run import ERROR_PREFIX, LOCK_NAME, LastRun

_SAVE_EVERY_SECONDS = 1.0


class RecordedProgress(TerminalProgress):
    """Logs the progress, and also saves it for the dashboard."""

    def __init__(self, root: Path, run: LastRun):
        self._root, self.run = root, run

    def record(self, **changes: object) -> None:
        self.run = self.run.model_copy(update=changes)
        # Training is worth more than a progress bar, and reports a full disk by itself.
        with suppress(OSError):
            self.run.save(self._root)

    @contextmanager
    def task(self, description: str) -> Iterator[ProgressCallback]:
        outer, saved_at = self.run.step, time.monotonic()
        first: tuple[float, float] | None = None
        self.record(step=description, share=0.0, seconds_left=None)
        with super().task(description) as log:

            def advance(share: float) -> None:
                nonlocal first, saved_at
                log(share)
                now = time.monotonic()
                first = first or (now, share)
                if now - saved_at >= _SAVE_EVERY_SECONDS:
                    left = (now - first[0]) * (1 - share) / (share - first[1]) if share > first[1] else None
                    self.record(share=share, seconds_left=left)
                    saved_at = now

            yield advance
        self.record(step=outer, share=None, seconds_left=None)


def _perform(project: Project, run: LastRun, options: dict[str, Any]) -> tuple[int | None, str]:
    """Return the version that the run was about, and the run's outcome."""
    if run.kind == "compare":
        with TemporaryDirectory() as folder:
            if (sentences := options.pop("sentences", None)) is not None:
                options["file"] = Path(folder, "sentences.jsonl")
                options["file"].write_text("".join(f"{json.dumps(each)}\n" for each in sentences), "utf-8")
            campaign = project.campaigns.create(mode="ab", version=run.version, **options)
        return run.version, f"The comparison is ready, with {campaign.tasks:,} tasks."
    result = project.learn(**options) if run.kind == "learn" else project.judge(run.version or 0)
    outcome = f"Version {result.version} is {result.verdict}{', and was promoted' * result.promoted}."
    return result.version, "There was no new feedback to learn from. " * result.nothing_new + outcome


def main(root: Path, options: dict[str, Any]) -> int:
    # A server that a shell started in the background ignores this signal, and its processes inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with FileLock(root / LOCK_NAME):
        if (run := LastRun.load(root)) is None:
            return 1
        progress = RecordedProgress(root, run)
        try:
            version, outcome = _perform(Project.open(root, progress=progress), run, options)
        except KeyboardInterrupt:
            progress.record(state="interrupted", ended=time.time())
            return 130
        except Exception as error:
            if not isinstance(error, BacktalkError):
                traceback.print_exc()
            print_note(ERROR_PREFIX + cause_of(error))
            progress.record(state="failed", ended=time.time())
            return 1
        progress.record(state="finished", ended=time.time(), version=version, outcome=outcome)
        return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), json.load(sys.stdin.buffer)))
