"""The training loop for logged feedback."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from backtalk.errors import BacktalkError, InputError, is_out_of_memory
from backtalk.feedback.record import Record
from backtalk.learning.training.checkpoint import RunState
from backtalk.learning.training.method import Method, MethodData
from backtalk.learning.training.optimizer import Optimizer
from backtalk.learning.training.preparation import PreparedData
from backtalk.learning.training.schedule import Batch, choose_schedule, order_batches, warmup_and_decay
from backtalk.learning.training.step import Step, seeded_step
from backtalk.models.policy import Policy
from backtalk.models.processes import SINGLE_PROCESS, Processes
from backtalk.progress import ProgressCallback
from backtalk.settings import LearnSettings

_UPCOMING_STEPS = 15

Rounds = Sequence[Sequence[Batch]]


def methods_of(rounds: Rounds) -> list[Method[Any, Any]]:
    return list(dict.fromkeys(batch.method for batches in rounds for batch in batches))


class Trainer:
    """Trains the policy on batches, and leaves it at its best checkpoint.

    With several processes, each runs this loop on the same batches. They all use the first process's clock and
    scores, so that they take the same decisions.

    Args:
        pages: each returns the batches of one page of the feedback, in rounds. Each round has its own learning-rate
            schedule, and an equal share of the page's time.
        needs_start: a method uses `Step.start`.
        checkpoint: the file to save to, and to resume from if it exists. Only the first process may have one.
        evaluate: scores the policy on held-out data. Without it, the last step counts as the best.
    """

    def __init__(
        self,
        policy: Policy,
        pages: Sequence[Callable[[], Rounds]],
        settings: LearnSettings,
        seed: int,
        *,
        needs_start: bool = False,
        checkpoint: Path | None = None,
        evaluate: Callable[[], float] | None = None,
        processes: Processes = SINGLE_PROCESS,
    ):
        self._policy, self._pages, self._settings = policy, pages, settings
        self._processes = processes
        self._checkpoint, self._seed, self._evaluate = checkpoint, seed, evaluate
        self._rate = settings.learning_rate or policy.learning_rate
        self._rounds: Rounds = ()
        self.optimizer = Optimizer(policy, settings, processes)
        self._start = policy.frozen_copy() if settings.kl or needs_start else None

    def run(self, seconds: float | None, advance: ProgressCallback) -> RunState:
        """Train on the batches in order. Given `seconds`, the schedule is shortened to end within that time."""
        with closing(self.optimizer):
            state = self._resume()
            self._train(state, math.inf if seconds is None else seconds, advance)
            self.optimizer.load(state.best)
        return replace(state, best={})

    def _train(self, state: RunState, seconds: float, advance: ProgressCallback) -> None:
        started, saved = time.monotonic() - state.seconds, time.monotonic()
        with deferred_interrupt() as interrupt:
            while self._has_more(state, seconds):
                by_steps = self._step(state)
                state.seconds = self._processes.broadcast(time.monotonic() - started)
                left = seconds - state.page_began
                by_time = (state.seconds - state.page_began) / left if state.seconds < seconds else 1.0
                before, state.share = state.share, min(1.0, max(by_steps, by_time))
                if int(state.share * self._evaluations) > int(before * self._evaluations):
                    self._keep_if_best(state)
                advance(
                    min(1.0, max((state.page + state.share) / len(self._pages), state.seconds / max(seconds, 1e-9)))
                )
                due = time.monotonic() - saved >= self._settings.checkpoint_seconds
                interrupted = any(self._processes.gather(interrupt.is_set()))
                if state.share < 1 and (due or interrupted):
                    self._save(state)
                    saved = time.monotonic()
                # The launcher ends all processes when one exits, so the others wait until the first has saved.
                if self._processes.broadcast(state.share < 1 and interrupted):
                    interrupt.set()
                    return
            if self._checkpoint:
                state.save(self._checkpoint)

    def _has_more(self, state: RunState, seconds: float) -> bool:
        """Return whether to take another step. When a page is done and time is left, load the next that has batches."""
        while state.share >= 1 or not self._rounds:
            if state.page + 1 == len(self._pages) or (state.step and state.seconds >= seconds):
                return False
            state.page, state.page_began, state.share, self._rounds = state.page + 1, state.seconds, 0.0, ()
            self._load_page(state.page)
            state.taken = [0] * len(self._rounds)
        return True

    def _load_page(self, index: int) -> None:
        self._rounds = self._pages[index]()
        self._evaluations = max((method.evaluations for method in methods_of(self._rounds)), default=1)

    def _save(self, state: RunState) -> None:
        if self._checkpoint:
            optimizer = self.optimizer.state_dict()
            methods = [method.state_dict() for method in methods_of(self._rounds)]
            replace(state, weights=self.optimizer.weights, optimizer=optimizer, methods=methods).save(self._checkpoint)

    def _resume(self) -> RunState:
        state = self._processes.broadcast(RunState.load(self._checkpoint) if self._checkpoint else RunState())
        self._load_page(state.page)
        if state.weights:
            self.optimizer.load(state.weights)
            self.optimizer.load_state_dict(state.optimizer)
            for method, saved in zip(methods_of(self._rounds), state.methods, strict=True):
                method.load_state_dict(saved)
        return replace(state, taken=state.taken or [0] * len(self._rounds), weights={}, optimizer={}, methods=[])

    def _step(self, state: RunState) -> float:
        """Train on the next batch, and return the share of the page's batches that are done."""
        count = len(self._rounds)
        round_index = int(state.share * count)
        batches = self._rounds[round_index]
        taken = state.taken[round_index]
        batch, following = batches[taken], batches[taken + 1 : taken + 1 + _UPCOMING_STEPS]
        upcoming = [item for each in following if each.method is batch.method for item in each.items]
        loss, logged = self._gradient(batch, upcoming, f"{self._seed} {state.step}")
        # The schedule is read at the middle of the step, so that neither the first rate nor the last is 0.
        done = state.share * count - round_index
        middle = done + min(0.5 / len(batches), (1 - done) / 2)
        if not self.optimizer.step(loss, batch.rate_factor * self._rate * warmup_and_decay(middle)):
            if self._checkpoint:
                self._checkpoint.unlink(missing_ok=True)
            raise BacktalkError(
                f"The loss or its gradient stopped being finite at step {state.step + 1}, so nothing was saved. Lower "
                f"`learning_rate` (now {self._rate:g}); if this was step 1, the model's weights are damaged."
            )
        state.note(loss.item(), logged)
        state.taken[round_index] += 1
        return (round_index + state.taken[round_index] / len(batches)) / count

    def _gradient(self, batch: Batch, upcoming: Sequence[Any], name: str) -> tuple[Tensor, dict[str, float]]:
        """Return the loss and the logged numbers. If memory runs out, the step is taken again in smaller pieces."""
        method_state = batch.method.state_dict()
        while True:
            try:
                with seeded_step(self._policy, self._start, self._settings.kl, name) as step:
                    step.upcoming = upcoming
                    loss = self.optimizer.forward(partial(_loss, step, batch))
                self.optimizer.backward(loss)
                return loss.detach(), step.logged
            except (MemoryError, RuntimeError) as error:
                smaller = self.optimizer.memory_plan.smaller(max(step.tokens, sum(map(len, batch.items))))
                # One process of several cannot retry, since the others have gone on.
                if not is_out_of_memory(error) or smaller is None or self._processes.count > 1:
                    raise
            # Dropping these frees the failed step's activations.
            step, loss = Step(self._policy), torch.zeros(())
            self.optimizer.forget_gradient()
            self.optimizer.set_memory_plan(smaller)
            batch.method.load_state_dict(method_state)

    def _keep_if_best(self, state: RunState) -> None:
        if self._evaluate is not None:
            state.scores[state.step] = self._processes.broadcast(self._evaluate())
        elif state.share < 1:
            return
        if state.is_best():
            state.best_step, state.best_page, state.best_taken = state.step, state.page, list(state.taken)
            # The old copy is freed first, so that there are never two in memory.
            state.best = {}
            if self._processes.is_first:
                state.best = self.optimizer.snapshot()


def _loss(step: Step, batch: Batch) -> Tensor:
    return batch.method.loss(step, batch.items) + step.kl_penalty()


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Delay Ctrl-C until the block ends, so that a step can finish and be saved. A second Ctrl-C acts at once."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def hold(*_: object) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    previous = signal.signal(signal.SIGINT, hold)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
    if pressed.is_set():
        raise KeyboardInterrupt


def train_on_data(
    policy: Policy,
    data: MethodData[Any],
    feedback: Mapping[int, Record],
    seed: int,
    advance: ProgressCallback,
    seconds: float | None = None,
) -> set[int]:
    """Train the policy in place on one method's data, without checkpoints. Return the records that gave an example."""
    prepared, settings = PreparedData(policy, [data], feedback, seed), data.method.settings
    prepared.prepare(lambda share: None)
    if not data.items:
        reason = next(iter(data.set_aside.values()), "is missing")
        raise InputError(f"None of the references can be learned from: the first {reason}.")
    schedule = choose_schedule(settings, [data], policy.learning_rate)
    rounds = order_batches(settings, [data], schedule, seed)
    Trainer(policy, [lambda: rounds], settings, seed, needs_start=data.method.needs_start).run(seconds, advance)
    return prepared.records()
