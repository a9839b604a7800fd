"""Prometheus metrics, and the middleware that times each request."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class ServerMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram("backtalk_request_seconds", "Time to answer.", ["route", "status"], registry=registry)
        self.translations = Counter("backtalk_translations", "Texts translated.", ["version"], registry=registry)
        self.feedback = Counter("backtalk_feedback", "Records received by the API.", ["origin"], registry=registry)
        self.version = Gauge("backtalk_version", "The version being served.", registry=registry)
        self.queue = Gauge("backtalk_queued_characters", "Text waiting for translation.", registry=registry)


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
