"""Monitoring the server: its periodic checks, the problems that `/health` reports, and its Prometheus metrics."""

import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backtalk.errors import BacktalkError, DamageError, cause_of
from backtalk.storage.database import DatabaseError, keys, now
from backtalk.storage.usage import load_usage
from backtalk.workflows.workspace import Workspace, plain_errors

_LEAST_FREE_BYTES = 10_000_000
# After repeated failures, a task waits up to this many times its usual interval.
_MAX_BACKOFF_FACTOR = 32
_USAGE = {
    "requests": "Requests to outside engines.",
    "failures": "Requests to outside engines that failed.",
    "characters": "Characters that outside engines translated.",
    "input_tokens": "Tokens that outside engines read.",
    "output_tokens": "Tokens that outside engines wrote.",
}
_FOLDER = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][^\s/\\]+)+[/\\]")


def without_folders(message: str) -> str:
    """Shorten the paths in a message to file names, since anyone may read `/health`."""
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
        public_message = f"The database failed: {error.cause}." if isinstance(error, DatabaseError) else cause_of(error)
        if isinstance(error, DatabaseError) and self._workspace.database_url:
            public_message = "The database failed. The server's log has the cause."
        if self._problems.get(task) != public_message:
            self._workspace.progress.note(f"Warning: {cause_of(error)}")
        self._problems[task] = public_message

    def succeeded(self, task: str) -> None:
        self._problems.pop(task, None)

    def repeat(self, task: str, run: Callable[[], object], seconds: float, stop: threading.Event) -> None:
        """Run a task periodically until `stop` is set, even after errors, or keys and versions would go stale."""
        factor = 1
        while not stop.is_set():
            try:
                with plain_errors():
                    run()
            except Exception as error:
                self.failed(task, error)
                factor = min(2 * factor, _MAX_BACKOFF_FACTOR)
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
        """After a failed write, test whether the database can be written again, even if no request arrives."""
        if "writing" in self._problems:
            with self._workspace.database.writing() as connection:
                keys.save_value(connection, "last write check", now())
            self.succeeded("writing")


class UsageCollector(Collector):
    """Reports the usage of outside engines by all of the projects' processes, `learn` included."""

    def __init__(self, labels: list[str]):
        self._labels, self.projects = labels, dict[tuple[str, ...], Path]()

    def collect(self) -> Iterator[CounterMetricFamily]:
        usages = [
            ([*pair, each.engine, each.model], each)
            for pair, root in self.projects.items()
            for each in load_usage(root)
        ]
        for name, meaning in _USAGE.items():
            family = CounterMetricFamily(f"backtalk_engine_{name}", meaning, labels=[*self._labels, "engine", "model"])
            for labels, usage in usages:
                family.add_metric(labels, getattr(usage, name))
            yield family


class ServerMetrics:
    """If `labelled`, the metrics about a project have its languages as the labels `source` and `target`."""

    def __init__(self, labelled: bool) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram("backtalk_request_seconds", "Time to answer.", ["route", "status"], registry=registry)
        pair = ["source", "target"] if labelled else []
        self.translations = Counter("backtalk_translations", "Texts translated.", [*pair, "version"], registry=registry)
        self.feedback = Counter(
            "backtalk_feedback", "Records received by the API.", [*pair, "origin"], registry=registry
        )
        self.version = Gauge("backtalk_version", "The version being served.", pair, registry=registry)
        self.queue = Gauge("backtalk_queued_characters", "Text being translated.", pair, registry=registry)
        self.usage = UsageCollector(pair)
        registry.register(self.usage)


class TimingMiddleware:
    """Times each request. It labels by route pattern and not by path, so clients cannot create new labels."""

    def __init__(self, app: ASGIApp, metrics: ServerMetrics):
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def send_and_note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note_status)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "other")
                self._metrics.requests.labels(route, status).observe(time.perf_counter() - started)
