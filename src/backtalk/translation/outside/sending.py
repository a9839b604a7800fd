"""Sending requests to a service: several at a time, again after a failure, and one call at a time during an outage."""

import random
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from backtalk.errors import BusyError
from backtalk.translation.outside.failures import RequestFailed

MAX_WAITING_CALLS = 100
# The pauses of the patient attempts outlast a limit per minute. LibreTranslate does not say how long to wait.
_ATTEMPTS, _PATIENT_ATTEMPTS = 3, 8
_FIRST_PAUSE_SECONDS = 0.5
# The longest `Retry-After` that is waited for.
_MAX_PAUSE_SECONDS, _MAX_PATIENT_PAUSE_SECONDS = 5, 120


class Sender:
    """A `patient` sender waits longer for a rate limit to end. Any number of threads may share a sender.

    `outage` is the last failure, while the service is down or refuses all requests. One call at a time then tries the
    service, and the others fail at once, so that they do not all wait for a timeout.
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
                    raise replace(outage)
                stack.callback(self._trying.release)
            if not self._waiting.acquire(blocking=False):
                raise BusyError("Too many requests are waiting for the translation service. Try again in a moment.")
            stack.callback(self._waiting.release)
            yield outage is not None

    def _send(self, request: Callable[[int], None], is_trying: bool, cancelled: threading.Event) -> None:
        attempt, pause = 0, 0.0
        while not cancelled.wait(pause):
            if (outage := self.outage) and not is_trying:
                raise replace(outage)
            try:
                request(attempt)
            except RequestFailed as failure:
                growing = _FIRST_PAUSE_SECONDS * 2**attempt * random.uniform(1, 1.5)
                pause = growing if failure.pause is None else failure.pause
                attempt += 1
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
