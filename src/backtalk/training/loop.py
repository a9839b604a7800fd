"""The one loop that trains on a log."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from backtalk.errors import BacktalkError
from backtalk.models.policy import Policy
from backtalk.progress import Advance
from backtalk.settings import LearnSettings
from backtalk.training.checkpoint import RunState
from backtalk.training.descent import Descent
from backtalk.training.schedule import Batch, Schedule, rise_and_fall
from backtalk.training.step import seeded_step

_EVALUATIONS = 4


class Trainer:
    """Runs batches through their methods, and leaves the policy at its best checkpoint.

    Args:
        rounds: the batches in order, in rounds. Each round has a schedule of its own, and an equal share of the time.
        evaluate: scores the policy on the select part. Without it, the last step counts as the best.
        checkpoint: the file to save to, and to go on from if it exists. Without it, the run cannot be resumed.
    """

    def __init__(
        self,
        policy: Policy,
        rounds: Sequence[Sequence[Batch]],
        schedule: Schedule,
        settings: LearnSettings,
        checkpoint: Path | None,
        seed: int,
        evaluate: Callable[[], float] | None = None,
    ):
        self._policy, self._rounds, self._schedule, self._settings = policy, rounds, schedule, settings
        self._checkpoint, self._seed, self._evaluate = checkpoint, seed, evaluate
        self._methods = list(dict.fromkeys(batch.method for batches in rounds for batch in batches))
        anchored = settings.kl or any(method.needs_start for method in self._methods)
        self._start = policy.frozen_copy() if anchored else None
        self._descent = Descent(policy, settings.train_embeddings)

    def run(self, seconds: float | None, advance: Advance) -> RunState:
        """Train on the batches in order. Given `seconds`, the schedule is squeezed to end within them."""
        state = self._resume()
        started = time.monotonic() - state.seconds
        saved = time.monotonic()
        if self._evaluate is not None and not state.step:
            state.scores[0] = self._evaluate()
        with deferred_interrupt() as interrupt:
            while state.share < 1:
                by_steps = self._step(state)
                state.seconds = time.monotonic() - started
                by_time = 0.0 if seconds is None else state.seconds / max(seconds, 1e-9)
                before, state.share = state.share, min(1.0, max(by_steps, by_time))
                if int(state.share * _EVALUATIONS) > int(before * _EVALUATIONS):
                    self._keep_if_best(state)
                advance(state.share)
                due = time.monotonic() - saved >= self._settings.checkpoint_seconds
                if state.share < 1 and (due or interrupt.is_set()):
                    self._save(state)
                    saved = time.monotonic()
                    if interrupt.is_set():
                        break
            else:
                if self._checkpoint:
                    state.save(self._checkpoint)
        self._descent.load(state.best)
        self._descent.close()
        return replace(state, best={})

    def _save(self, state: RunState) -> None:
        if self._checkpoint:
            optimizer, methods = self._descent.state_dict(), [method.state_dict() for method in self._methods]
            replace(state, weights=self._descent.weights, optimizer=optimizer, methods=methods).save(self._checkpoint)

    def _resume(self) -> RunState:
        state = RunState.load(self._checkpoint) if self._checkpoint else RunState()
        if state.weights:
            self._descent.load(state.weights)
            self._descent.load_state_dict(state.optimizer)
            for method, saved in zip(self._methods, state.methods, strict=True):
                method.load_state_dict(saved)
        return replace(state, taken=state.taken or [0] * len(self._rounds), weights={}, optimizer={}, methods=[])

    def _step(self, state: RunState) -> float:
        """Train on the next batch, and return the share of the run that is done by steps."""
        count = len(self._rounds)
        turn = int(state.share * count)
        batches = self._rounds[turn]
        batch = batches[state.taken[turn]]
        with seeded_step(self._policy, self._start, self._settings.kl, f"{self._seed} {state.step}") as step:
            loss = batch.method.loss(step, batch.items) + step.anchor()
        # The middle of the step, so that neither the first rate nor the last is 0.
        done = state.share * count - turn
        middle = done + min(0.5 / len(batches), (1 - done) / 2)
        self._descent.backward(loss)
        if not self._descent.step(loss, batch.rate_factor * self._schedule.learning_rate * rise_and_fall(middle)):
            if self._checkpoint:
                self._checkpoint.unlink(missing_ok=True)
            raise BacktalkError(
                f"The loss or its gradient stopped being finite at step {state.step + 1}, so nothing was saved. Lower "
                f"`learning_rate` (now {self._schedule.learning_rate:g}); if this was step 1, the model's "
                "weights are damaged."
            )
        state.note(loss.item(), step.logged)
        state.taken[turn] += 1
        return (turn + state.taken[turn] / len(batches)) / count

    def _keep_if_best(self, state: RunState) -> None:
        if self._evaluate is not None:
            state.scores[state.step] = self._evaluate()
        elif state.share < 1:
            return
        if state.is_best():
            state.best_step, state.best_taken, state.best = state.step, list(state.taken), self._descent.snapshot()


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Hold back Ctrl-C until the block ends, so that a step can finish and be saved. A second one is not held."""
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
