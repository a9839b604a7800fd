"""Prometheus metrics."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class ServerMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram("backtalk_request_seconds", "Time to answer.", ["route", "status"], registry=registry)
        self.translations = Counter("backtalk_translations", "Texts translated.", ["version"], registry=registry)
        self.feedback = Counter("backtalk_feedback", "Records taken through the API.", ["origin"], registry=registry)
        self.version = Gauge("backtalk_version", "The version being served.", registry=registry)
        self.queue = Gauge("backtalk_queued_characters", "Text waiting for translation.", registry=registry)


class TimingMiddleware:
    """Labels are route patterns, so that a client cannot make their number grow."""

    def __init__(self, app: ASGIApp, meters: ServerMetrics):
        self._app, self._meters = app, meters

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "other")
                self._meters.requests.labels(route, status).observe(time.perf_counter() - started)
