"""A worker thread that processes queued jobs in batches."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from backtalk.errors import BacktalkError, BusyError

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")


class Batcher(Generic[JobT, ResultT]):
    """Queues jobs, and passes them to `work` in batches on a separate thread.

    If `work` raises a `BacktalkError`, as for a full disk, the whole batch fails. After any other exception each job is
    retried alone, so that only the job that caused the exception fails.

    Args:
        work: returns a result or an error for each job. It must change nothing if it raises.
        capacity: the most total weight that the queue may hold. An empty queue accepts a job of any weight.
        batch_weight: a batch takes no more jobs once their weights add up to this.
        max_wait: the senders of the last batch's jobs often send again at once. The next batch waits for as many jobs,
            at most this many seconds for each sender, and at most half as long as the last batch took.
        group: a batch takes only the jobs for which this returns the same as for the oldest job.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[list[JobT]], Sequence[ResultT | Exception]],
        capacity: int | None,
        batch_weight: int,
        max_wait: float = 0.0,
        group: Callable[[JobT], Hashable] = lambda job: None,
    ):
        self._name, self._work, self._capacity = name, work, capacity
        self._batch_weight, self._max_wait, self._group = batch_weight, max_wait, group
        self._queue: deque[tuple[JobT, int, Future[ResultT]]] = deque()
        self._changed, self._closed = threading.Condition(), False
        self.queued_weight = 0
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: JobT, weight: int = 1) -> Future[ResultT]:
        future: Future[ResultT] = Future()
        with self._changed:
            is_full = self._capacity is not None and self._queue and self.queued_weight + weight > self._capacity
            if self._closed or is_full:
                raise BusyError(f"Too many requests are waiting for {self._name}. Try again in a moment.")
            self._queue.append((job, weight, future))
            self.queued_weight += weight
            self._changed.notify()
        return future

    def close(self) -> None:
        """Process the jobs that are still queued, and stop the thread."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        expected, deadline = 0, 0.0
        while batch := self._take_batch(expected, deadline):
            started = time.monotonic()
            expected = self._finish(batch)
            ended = time.monotonic()
            deadline = ended + min(self._max_wait * len(batch), (ended - started) / 2)
            # The jobs may refer to a model that is replaced while this thread waits.
            del batch

    def _finish(self, batch: list[tuple[JobT, Future[ResultT]]]) -> int:
        """Run the batch and pass on its results. Return the number of jobs that were running or queued before that."""
        not_cancelled = [(job, future) for job, future in batch if future.set_running_or_notify_cancel()]
        results = self._run_batch([job for job, _ in not_cancelled])
        jobs = len(batch) + len(self._queue)
        for (_, future), result in zip(not_cancelled, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
        return jobs

    def _run_batch(self, jobs: list[JobT]) -> Sequence[ResultT | Exception]:
        try:
            return self._work(jobs)
        except Exception as error:
            if len(jobs) < 2 or isinstance(error, BacktalkError):
                return [error] * len(jobs)
        return [result for job in jobs for result in self._run_batch([job])]

    def _take_batch(self, expected: int, deadline: float) -> list[tuple[JobT, Future[ResultT]]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            self._changed.wait_for(
                lambda: len(self._queue) >= expected or self.queued_weight >= self._batch_weight or self._closed,
                deadline - time.monotonic(),
            )
            batch: list[tuple[JobT, Future[ResultT]]] = []
            skipped, total_weight = [], 0
            while self._queue and total_weight < self._batch_weight:
                job, weight, future = queued = self._queue.popleft()
                if batch and self._group(job) != self._group(batch[0][0]):
                    skipped.append(queued)
                else:
                    batch.append((job, future))
                    total_weight += weight
            self._queue.extendleft(reversed(skipped))
            self.queued_weight -= total_weight
        return batch
