"""Sending requests to a service: several at a time, again after a failure, and one call at a time during an outage."""

import random
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from backtalk.errors import BusyError

MAX_WAITING_CALLS = 100
_ATTEMPTS, _PATIENT_ATTEMPTS = 3, 7
_FIRST_PAUSE_SECONDS = 0.5
# The longest `Retry-After` that is waited for.
_MAX_PAUSE_SECONDS, _MAX_PATIENT_PAUSE_SECONDS = 5, 120


@dataclass
class RequestFailed(Exception):
    """`cause` continues the words "The service". `detail` is the service's own message.

    Attributes:
        status: the HTTP status, or 0 if no answer came. An answer that cannot be used has the status 200.
        pause: the seconds that the service asked to wait, if it did.
    """

    cause: str
    status: int = 200
    detail: str = ""
    pause: float | None = None

    @classmethod
    def of_status(cls, status: int, detail: str, retry_after: str | None = None) -> "RequestFailed":
        # `Retry-After` may also be a date, which translation services do not send.
        pause = float(retry_after) if retry_after and retry_after.isdecimal() else None
        return cls(f"answered with status {status}", status, detail, pause)

    @property
    def is_outage(self) -> bool:
        return self.status in (0, 408, 429) or self.status >= 500

    @property
    def is_temporary(self) -> bool:
        return self.is_outage or self.status == 200


class Sender:
    """A `patient` sender waits longer for a rate limit to end. Any number of threads may share a sender.

    `outage` is the last failure, while the service is down. One call at a time then tries the service, and the others
    fail at once, so that they do not all wait for a timeout.
    """

    def __init__(self, parallel: int, patient: bool):
        self._threads, self._patient = ThreadPoolExecutor(parallel, "request"), patient
        self._waiting, self._trying = threading.Semaphore(MAX_WAITING_CALLS), threading.Lock()
        self.outage: RequestFailed | None = None

    def send_all(self, requests: Sequence[Callable[[int], None]], advance: Callable[[float], None]) -> None:
        """Call each function with the number of its attempt, from 0. The first final failure cancels the others."""
        with self._turn() as is_trying:
            cancelled = threading.Event()
            futures = [self._threads.submit(self._send, each, is_trying, cancelled) for each in requests]
            try:
                for done, future in enumerate(as_completed(futures), 1):
                    future.result()
                    advance(done / len(futures))
            finally:
                cancelled.set()

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """Yield whether this call is the one that tries a service that is down."""
        with ExitStack() as stack:
            if outage := self.outage:
                if not self._trying.acquire(blocking=False):
                    raise RequestFailed(outage.cause, outage.status, outage.detail)
                stack.callback(self._trying.release)
            if not self._waiting.acquire(blocking=False):
                raise BusyError("Too many requests are waiting for the translation service. Try again in a moment.")
            stack.callback(self._waiting.release)
            yield outage is not None

    def _send(self, request: Callable[[int], None], is_trying: bool, cancelled: threading.Event) -> None:
        attempt, pause = 0, 0.0
        while not cancelled.wait(pause):
            if (outage := self.outage) and not is_trying:
                raise RequestFailed(outage.cause, outage.status, outage.detail)
            try:
                request(attempt)
            except RequestFailed as failure:
                pause = _FIRST_PAUSE_SECONDS * 2**attempt * random.uniform(0.75, 1.25)
                pause, attempt = pause if failure.pause is None else failure.pause, attempt + 1
                if not self._may_repeat(failure, attempt, pause):
                    self.outage = failure if failure.is_outage else None
                    cancelled.set()
                    raise
            else:
                self.outage = None
                return

    def _may_repeat(self, failure: RequestFailed, attempts: int, pause: float) -> bool:
        most_attempts = _PATIENT_ATTEMPTS if self._patient and failure.status == 429 else _ATTEMPTS
        longest_pause = _MAX_PATIENT_PAUSE_SECONDS if self._patient else _MAX_PAUSE_SECONDS
        return failure.is_temporary and attempts < most_attempts and pause <= longest_pause
