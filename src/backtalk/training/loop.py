"""The one training loop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor

from backtalk.errors import BacktalkError
from backtalk.models.policy import Policy
from backtalk.progress import Advance
from backtalk.settings import LearnSettings
from backtalk.training.checkpoint import RunState
from backtalk.training.examples import Example
from backtalk.training.method import Method
from backtalk.training.schedule import Schedule

_EVALUATIONS = 4
# A later checkpoint has seen more feedback, so an earlier one must beat it by more than this.
_SCORE_NOISE = 0.5
_MAX_GRADIENT_NORM = 1.0


class Trainer:
    """Runs batches through their methods, and leaves the policy at its best checkpoint.

    Args:
        evaluate: scores the policy on the select part. Without it, the last step counts as the best.
        checkpoint: the file to save to, and to go on from if it exists.
    """

    def __init__(
        self,
        policy: Policy,
        schedule: Schedule,
        settings: LearnSettings,
        checkpoint: Path,
        evaluate: Callable[[], float] | None = None,
    ):
        self._policy, self._schedule, self._settings = policy, schedule, settings
        self._checkpoint, self._evaluate = checkpoint, evaluate
        if not settings.train_embeddings:
            policy.freeze_embeddings()
        self._weights = {name: weight for name, weight in policy.model.named_parameters() if weight.requires_grad}
        self._accelerator = Accelerator(cpu=policy.device.type == "cpu", mixed_precision="no")
        optimizer = torch.optim.AdamW(self._weights.values(), betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        policy.model, self._optimizer = self._accelerator.prepare(policy.model, optimizer)

    def run(
        self, batches: Sequence[tuple[Method, Sequence[Example]]], seconds: float | None, advance: Advance
    ) -> RunState:
        """Train on the batches in order. Given `seconds`, the schedule is squeezed to end within them."""
        state = self._resume()
        started = time.monotonic() - state.seconds
        saved = time.monotonic()
        if self._evaluate is not None and not state.step:
            state.scores[0] = self._evaluate()
        with _deferred_interrupt() as interrupt:
            while state.share < 1:
                # The middle of the step, so that neither the first rate nor the last is 0.
                rate = self._schedule.rate_at(state.share + min(0.5 / len(batches), (1 - state.share) / 2))
                state.losses.append(self._step(*batches[state.step], rate, state.step))
                state.step += 1
                state.seconds = time.monotonic() - started
                by_time = 0.0 if seconds is None else state.seconds / max(seconds, 1e-9)
                before, state.share = state.share, min(1.0, max(state.step / len(batches), by_time))
                if int(state.share * _EVALUATIONS) > int(before * _EVALUATIONS):
                    self._keep_if_best(state)
                advance(state.share)
                due = time.monotonic() - saved >= self._settings.checkpoint_seconds
                if state.share < 1 and (due or interrupt.is_set()):
                    replace(state, weights=self._weights, optimizer=self._optimizer.state_dict()).save(self._checkpoint)
                    saved = time.monotonic()
                    if interrupt.is_set():
                        break
            else:
                state.save(self._checkpoint)
        self._load(state.best)
        self._accelerator.free_memory()
        return replace(state, best={})

    def _resume(self) -> RunState:
        state = RunState.load(self._checkpoint)
        if state.weights:
            self._load(state.weights)
            self._optimizer.load_state_dict(state.optimizer)
        return replace(state, weights={}, optimizer={})

    def _step(self, method: Method, batch: Sequence[Example], rate: float, step: int) -> float:
        loss = method.loss(self._policy, batch)
        self._accelerator.backward(loss)
        norm = self._accelerator.clip_grad_norm_(self._weights.values(), _MAX_GRADIENT_NORM)
        if not (loss.isfinite() and norm.isfinite()):
            self._checkpoint.unlink(missing_ok=True)
            raise BacktalkError(
                f"The loss or its gradient stopped being finite at step {step + 1}, so nothing was saved. Lower "
                f"`learning_rate` (now {self._schedule.learning_rate:g}); if this was step 1, the model's "
                "weights are damaged."
            )
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss.item()

    def _keep_if_best(self, state: RunState) -> None:
        if self._evaluate is not None:
            state.scores[state.step] = self._evaluate()
            trained = (score for step, score in state.scores.items() if step)
            if state.scores[state.step] < max(trained) - _SCORE_NOISE:
                return
        elif state.share < 1:
            return
        state.best_step = state.step
        state.best = {name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()}

    @torch.no_grad()
    def _load(self, weights: dict[str, Tensor]) -> None:
        for name, value in weights.items():
            self._weights[name].copy_(value)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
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
