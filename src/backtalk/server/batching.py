"""A thread that takes whatever has piled up, and does it in one go."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from backtalk.errors import BacktalkError, BusyError

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")


class Batcher(Generic[JobT, ResultT]):
    """`work` returns a result or an error for each job, and must change nothing if it raises.

    A `BacktalkError` from `work`, such as a full disk, fails the whole batch. After any other exception each job is
    tried alone, so that only the one that caused it fails.

    Args:
        capacity: the weight that may wait. A job that finds the queue empty is always taken.
        batch_weight: no job is added to a batch that weighs this much.
        patience: the seconds to wait for as many jobs as the last batch had, whose senders often come right back.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[list[JobT]], Sequence[ResultT | Exception]],
        capacity: int,
        batch_weight: int,
        patience: float = 0.0,
    ):
        self._name, self._work, self._capacity = name, work, capacity
        self._batch_weight, self._patience = batch_weight, patience
        self._queue: deque[tuple[JobT, int, Future[ResultT]]] = deque()
        self._changed, self._closed = threading.Condition(), False
        self.waiting = 0
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: JobT, weight: int = 1) -> Future[ResultT]:
        future: Future[ResultT] = Future()
        with self._changed:
            if self._closed or (self._queue and self.waiting + weight > self._capacity):
                raise BusyError(f"Too much is waiting for {self._name}. Try again in a moment.")
            self._queue.append((job, weight, future))
            self.waiting += weight
            self._changed.notify()
        return future

    def close(self) -> None:
        """Finish what waits, and stop."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        expected = 0
        while batch := self._take(expected):
            live = [(job, future) for job, future in batch if future.set_running_or_notify_cancel()]
            results = self._attempt([job for job, _ in live])
            for (_, future), result in zip(live, results, strict=True):
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
            expected = len(batch) + len(self._queue)

    def _attempt(self, jobs: list[JobT]) -> Sequence[ResultT | Exception]:
        try:
            return self._work(jobs)
        except Exception as error:
            if len(jobs) < 2 or isinstance(error, BacktalkError):
                return [error] * len(jobs)
        return [result for job in jobs for result in self._attempt([job])]

    def _take(self, expected: int) -> list[tuple[JobT, Future[ResultT]]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            self._changed.wait_for(lambda: len(self._queue) >= expected or self._closed, self._patience)
            batch, taken = [], 0
            while self._queue and taken < self._batch_weight:
                job, weight, future = self._queue.popleft()
                batch.append((job, future))
                taken += weight
            self.waiting -= taken
        return batch
