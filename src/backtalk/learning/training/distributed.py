"""Training on several processes, of which only the first has the project and the model's files.

For each training run, the first process broadcasts a `TrainingJob`, and later each page of prepared batches. Every
process then runs the same `Trainer`. Only data is sent: rewards are computed in the first process, and broadcast.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import distributed

from backtalk.errors import BacktalkError
from backtalk.feedback.teachers import LearnedReward, Reward, RewardContext
from backtalk.learning.training.checkpoint import chrf_on
from backtalk.learning.training.trainer import Rounds, Trainer, methods_of
from backtalk.models.loading import ModelDescription, describe_model, empty_policy
from backtalk.models.network.int8 import as_served
from backtalk.models.policy import Policy
from backtalk.models.processes import launched_processes
from backtalk.settings import LearnSettings, Serving


@dataclass(frozen=True)
class TrainingJob:
    """What every process must know about a training run, besides the model and the batches.

    Attributes:
        needs_start: a method uses `Step.start`.
        references: the references of each source on which the best checkpoint is selected.
        serving: the project's setting, which says whether those sources may be translated in int8.
        seconds: the time allowed, if it is limited.
    """

    settings: LearnSettings
    seed: int
    page_count: int
    needs_start: bool
    references: Mapping[str, Sequence[str]]
    serving: Serving
    seconds: float | None


def start_job(job: TrainingJob, policy: Policy, prepare_page: Callable[[int], Rounds], checkpoint: Path) -> Trainer:
    """Hand the job to the other processes, if there are any, and return the first process's trainer."""
    processes = launched_processes()
    if processes.count == 1:
        return _trainer(job, policy, prepare_page, checkpoint)
    processes.broadcast((job, describe_model(policy)))
    return _trainer(job, policy, lambda index: processes.broadcast(_share_rewards(prepare_page(index))), checkpoint)


def join_jobs() -> None:
    """In any process but the first: take part in each training run, until the first process has finished."""
    processes = launched_processes()
    message: tuple[TrainingJob, ModelDescription] | None
    while message := processes.broadcast(None):
        job, model = message
        _trainer(job, empty_policy(model), lambda _: processes.broadcast(None), None).run(job.seconds, lambda _: None)


@contextmanager
def connected() -> Iterator[None]:
    """Connect to the other processes. When the first process reaches the end of the block, their `join_jobs` returns.

    A process that fails sends nothing, since the others may be in any collective. Its exit breaks their connections.
    """
    processes = launched_processes()
    try:
        yield
        if processes.is_first:
            processes.broadcast(None)
    except RuntimeError as error:
        # Gloo has no error class of its own.
        if not (isinstance(error, distributed.DistError) or "gloo" in str(error).lower()):
            raise
        raise BacktalkError(
            "Another process of this launch has stopped, and its output says why. If training had begun, launch "
            "`learn --resume` to go on."
        ) from error
    distributed.destroy_process_group()


def _trainer(job: TrainingJob, policy: Policy, get_page: Callable[[int], Rounds], checkpoint: Path | None) -> Trainer:
    def evaluate() -> float:
        with as_served(policy.model, job.serving):
            return chrf_on(policy, job.references)

    return Trainer(
        policy,
        [partial(get_page, index) for index in range(job.page_count)],
        job.settings,
        job.seed,
        needs_start=job.needs_start,
        checkpoint=checkpoint,
        evaluate=evaluate if job.references else None,
        processes=launched_processes(),
    )


def _share_rewards(rounds: Rounds) -> Rounds:
    for method in methods_of(rounds):
        if isinstance(method.reward, LearnedReward):
            method.reward = _BroadcastLearnedReward(method.reward)
        elif method.reward is not None:
            method.reward = _BroadcastReward(method.reward)
    return rounds


class _BroadcastReward:
    """Computes rewards in the first process, and broadcasts them. The function or the estimator stays behind."""

    def __init__(self, reward: Reward | None = None):
        self._reward = reward

    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        return launched_processes().broadcast(None if self._reward is None else self._reward(contexts, translations))

    def __reduce__(self) -> tuple[Any, ...]:
        return _BroadcastReward, ()


class _BroadcastLearnedReward(_BroadcastReward):
    """In the first process, the estimator can also be updated and saved."""

    def __init__(self, reward: LearnedReward):
        super().__init__(reward)
        self.update, self.state_dict, self.load_state_dict = reward.update, reward.state_dict, reward.load_state_dict
