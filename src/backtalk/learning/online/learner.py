"""The online learner, which shows translations to a teacher and takes a step for each batch of answered lines."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import torch

from backtalk.errors import BacktalkError
from backtalk.feedback.record import Record
from backtalk.feedback.teachers import FREE_ACTIONS, Question, Reply, Teacher, cost_of
from backtalk.learning.online.method import REMEMBERED, OnlineMethod, StepContext
from backtalk.learning.online.monitoring import CollapseDetector, Diagnostics
from backtalk.learning.training.checkpoint import RunState
from backtalk.learning.training.optimizer import Optimizer
from backtalk.learning.training.schedule import warmup_and_decay
from backtalk.learning.training.step import Step, seeded_step

_MIN_TEMPERATURE = 0.05


class PolicyCollapse(BacktalkError):
    """The policy has collapsed. The message says how that shows."""


@dataclass
class OnlineState(RunState):
    """The progress of an online run.

    Attributes:
        shown: how many lines of the stream have been shown.
        learned: the lines that have been learned from, in that order.
        records: the numbers of their records in the store. The first `best_records` went into the best checkpoint.
        cost: what the feedback on those lines cost.
        actions: how often each action was taken for those lines. `best_actions` counts up to the best checkpoint.
    """

    shown: int = 0
    learned: list[int] = field(default_factory=list)
    records: list[int] = field(default_factory=list)
    best_records: int = 0
    cost: float = 0.0
    actions: dict[str, int] = field(default_factory=dict)
    best_actions: dict[str, int] = field(default_factory=dict)


class OnlineLearner:
    """Runs an online method over the stream of `sources`, each of which has at least one sentence to translate.

    `evaluate` scores the policy on the select part. Without it, the last checkpoint that is not degraded is kept.
    """

    def __init__(self, method: OnlineMethod, sources: Sequence[str], seed: int, evaluate: Callable[[], float] | None):
        self.method, self._sources, self._seed, self._evaluate = method, sources, seed, evaluate
        self._policy, self._settings = method.policy, method.settings
        self._optimizer = Optimizer(self._policy, method.learn)
        self._start = self._policy.frozen_copy() if method.learn.kl or method.needs_start else None
        self.diagnostics = Diagnostics(self._optimizer.weights.values(), seed) if self._settings.diagnostics else None
        self.learning_rate = self._settings.learning_rate or method.rate_factor * self._policy.learning_rate
        self.state, self._detector = OnlineState(), CollapseDetector(self._policy.target_language)
        self._waiting: dict[int, list[Reply]] = {}

    @property
    def spent(self) -> float:
        """The cost of all replies so far, including those that have not been learned from yet."""
        return self.state.cost + self._cost(list(self._waiting.values()))

    @property
    def mean_cost(self) -> float:
        """The mean cost of a line that a teacher was asked about, or 0 before the first reply."""
        actions = Counter(self.state.actions) + Counter(line[0].question.action for line in self._waiting.values())
        return self.spent / max(1, sum(count for action, count in actions.items() if action not in FREE_ACTIONS))

    def may_show(self, promised: float = 0.0) -> bool:
        """Return whether lines and budget are left. `promised` is the expected cost of the unanswered questions."""
        budget = self._settings.budget
        return self.state.shown < len(self._sources) and (budget is None or self.spent + promised < budget)

    def show(self, teacher: Teacher) -> list[Question]:
        """Translate the next batch of lines, and ask the teacher. Return all questions, including the free ones."""
        first = self.state.shown
        sources = self._sources[first : first + self._settings.batch_lines]
        with self._step_context(f"show {first}") as context:
            questions = self.method.questions(context, dict(enumerate(map(self._policy.split, sources), first)))
        self.state.shown += len(sources)
        for question in (each for each in questions if not each.part and REMEMBERED not in each.memo):
            self._detector.watch(question.source, question.translation)
        if symptom := self._detector.collapse():
            raise PolicyCollapse(
                f"The policy collapsed: {symptom}. Lower `learning_rate`, or check what the reward favours."
            )
        teacher.ask([question for question in questions if question.action not in FREE_ACTIONS])
        self._receive([Reply(each, Record(source=each.source)) for each in questions if each.action in FREE_ACTIONS])
        return questions

    def listen(self, teacher: Teacher, *, last: bool = False) -> None:
        """Collect the teacher's replies, and take a step for each full batch. With `last`, also for a partial batch."""
        self._receive(teacher.replies())
        size = self._settings.batch_lines
        answered = [line for line, replies in self._waiting.items() if len(replies) == replies[0].question.parts]
        for start in range(0, len(answered) if last else len(answered) - size + 1, size):
            lines = sorted(answered[start : start + size])
            self._learn([sorted(self._waiting.pop(line), key=lambda reply: reply.question.part) for line in lines])

    def finish(self, failure: BacktalkError | None = None) -> BacktalkError | None:
        """Load the best checkpoint into the policy. There is none if `state.best_step` is 0.

        Return the `failure` that ended the run, or else a collapse that the final evaluation finds.
        """
        state = self.state
        try:
            if state.step > state.best_step and not isinstance(failure, PolicyCollapse):
                self._keep_if_good(last=True)
        except PolicyCollapse as collapse:
            failure = failure or collapse
        self._optimizer.load(state.best)
        self._optimizer.close()
        self._start, state.best = None, {}
        return failure

    def save(self, path: Path) -> None:
        weights, optimizer = self._optimizer.weights, self._optimizer.state_dict()
        methods = [self.method.state_dict(), asdict(self._detector)]
        replace(self.state, weights=weights, optimizer=optimizer, methods=methods).save(path)

    def resume(self, path: Path) -> None:
        """Resume from the saved state, if any. The teacher must give again the replies that were not learned from."""
        state = OnlineState.load(path)
        if state.weights:
            self._optimizer.load(state.weights)
            self._optimizer.load_state_dict(state.optimizer)
            self.method.load_state_dict(state.methods[0])
            self._detector = CollapseDetector(**state.methods[1])
        self.state = replace(state, weights={}, optimizer={}, methods=[])

    def _receive(self, replies: Sequence[Reply]) -> None:
        for reply in replies:
            self._waiting.setdefault(reply.question.line, []).append(reply)

    def _cost(self, batch: Sequence[Sequence[Reply]]) -> float:
        return sum(cost_of(reply.record, self._settings.effort) for line in batch for reply in line)

    def _annealed(self, decay: float) -> float:
        return decay ** max(0, self.state.step - self._settings.anneal_start)

    @contextmanager
    def _step_context(self, name: str) -> Iterator[StepContext]:
        initial = self._settings.temperature
        temperature = max(initial * self._annealed(self._settings.temperature_decay), min(initial, _MIN_TEMPERATURE))
        with seeded_step(self._policy, self._start, self.method.learn.kl, f"{self._seed} {name}") as step:
            yield StepContext(step, temperature, self.state.step, len(self._sources))

    def _learn(self, batch: list[list[Reply]]) -> None:
        state, settings = self.state, self._settings
        state.cost += self._cost(batch)
        spent = state.cost / settings.budget if settings.budget else 0.0
        before, state.share = state.share, min(1.0, max((len(state.learned) + len(batch)) / len(self._sources), spent))
        decay = settings.rate_decay
        # Answers that arrive once the budget is spent were paid for too, and get the rate of a stream's last batch.
        middle = min((before + state.share) / 2, 1 - len(batch) / len(self._sources) / 2)
        factor = warmup_and_decay(middle) if decay is None else self._annealed(decay)
        with self._step_context(f"learn {len(state.learned)}") as context:
            loss = self.method.loss(context, batch)
            if loss is not None:
                self._update(loss + context.step.kl_penalty(), factor * self.learning_rate, context.step)
            self.method.after_step(batch)
        state.learned += [line[0].question.line for line in batch]
        state.records += [reply.number for line in batch for reply in line if reply.number is not None]
        state.actions = dict(Counter(state.actions) + Counter(line[0].question.action for line in batch))
        if state.step and int(state.share * settings.evaluations) > int(before * settings.evaluations):
            self._keep_if_good()

    def _update(self, loss: torch.Tensor, rate: float, step: Step) -> None:
        self.method.backward(loss, self._optimizer)
        if self.diagnostics:
            self.diagnostics.note(rate)
        if not self._optimizer.step(loss, rate):
            raise PolicyCollapse(
                "The loss or its gradient stopped being finite. Lower `learning_rate`, or scale the reward."
            )
        self.state.note(loss.item(), step.logged)

    def _keep_if_good(self, *, last: bool = False) -> None:
        """Keep the weights if they are the best so far, or raise `PolicyCollapse` if the score has halved.

        Without a score, degraded weights are kept only at the end of a run that has no other checkpoint.
        """
        state = self.state
        if self._evaluate is not None and state.step not in state.scores:
            state.scores[state.step] = self._evaluate()
        start = state.scores.get(0, 0.0)
        # Below 20 chrF a model hardly translates, and its score says little.
        fallen = [start > 20 and score < start / 2 for score in (start, start, *state.scores.values())]
        if fallen[-1] and (last or fallen[-2]):
            raise PolicyCollapse(
                f"The policy collapsed: its chrF on the select part fell from {start:.0f} to "
                f"{state.scores[state.step]:.0f}. Lower `learning_rate`, or check what the reward favours."
            )
        degraded = self._evaluate is None and self._detector.is_degraded() and not (last and not state.best_step)
        if state.is_best() and not fallen[-1] and not degraded:
            state.best_step, state.best = state.step, self._optimizer.snapshot()
            state.best_actions, state.best_records = state.actions, len(state.records)
