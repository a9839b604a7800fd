"""A run's feedback, a page at a time: only one page's records and examples are ever in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from backtalk.learning.methods.auto import AllMethodData
from backtalk.learning.training.checkpoint import RunState, chrf_on
from backtalk.learning.training.memory_plan import MemoryPlan
from backtalk.learning.training.method import Feedback
from backtalk.learning.training.preparation import NOT_REACHED, PreparedData
from backtalk.learning.training.schedule import Schedule, choose_schedule, order_batches
from backtalk.learning.training.trainer import Rounds, Trainer
from backtalk.models.policy import Policy
from backtalk.results import LessonSummary
from backtalk.storage.database.pages import training_numbers, training_records
from backtalk.storage.manifest import FeedbackUse, Ranges, from_ranges, to_ranges
from backtalk.workflows.feedback.auditing import filter_feedback
from backtalk.workflows.learn.run_plan import RunPlan
from backtalk.workflows.workspace import Workspace

SelectData = Callable[[Feedback], tuple[Feedback, AllMethodData]]
"""Gives the records that a page's lessons are about, and the lessons."""


@dataclass(frozen=True)
class _PageUse:
    """What became of a page's records: their numbers by the reason for setting them aside, or by None if learned."""

    numbers: dict[str | None, NDArray[np.int64]]
    lessons: Sequence[LessonSummary] = ()
    skipped_sentences: Counter[str] = field(default_factory=Counter)
    unwritable: Counter[str] = field(default_factory=Counter)
    unlearnable_tokens: int = 0


@dataclass(frozen=True)
class PreparedPage:
    """`filtered` gives the reason for each record that the audit's filters set aside."""

    index: int
    curriculum: PreparedData
    filtered: dict[int, str]
    schedule: Schedule | None
    rounds: Rounds

    def account(self, taken: Iterable[int]) -> _PageUse:
        """`taken` says how many batches of each round were trained on."""
        seen = (batch for batches, count in zip(self.rounds, taken, strict=True) for batch in batches[:count])
        learned = {number for batch in seen for item in batch.items for number in item.records}
        numbers: dict[str | None, list[int]] = {None: list(learned)}
        for number, reason in (self.filtered | self.curriculum.reasons(learned)).items():
            numbers.setdefault(reason, []).append(number)
        builder = self.curriculum.builder
        return _PageUse(
            {reason: np.array(own, dtype=np.int64) for reason, own in numbers.items()},
            self.curriculum.summaries(learned),
            builder.skipped_sentences,
            builder.unwritable,
            builder.unlearnable_tokens,
        )


class PagedTraining:
    """Making one prepares the first page, which is `feedback`, within `seconds`. `control` names a control's run."""

    def __init__(
        self,
        workspace: Workspace,
        plan: RunPlan,
        policy: Policy,
        feedback: Feedback,
        teach: SelectData,
        *,
        seconds: float | None = None,
        control: str | None = None,
    ):
        self._workspace, self._plan, self._policy, self._first, self._teach = workspace, plan, policy, feedback, teach
        self._control, self._name = control, f"the control “{control}”" if control else "the feedback"
        self._accounts: dict[int, _PageUse] = {}
        self._open: PreparedPage | None = self._prepare(0, seconds)
        self.prepared = self._open.curriculum.prepared
        # With no time to prepare all of the first page, there is none for others.
        self._count = plan.page.count if self._open.curriculum.complete else 1

    def first_usable(self) -> PreparedPage:
        """Return the first page that has anything to learn from, or else the last."""
        usable = (index for index in range(self._count) if self._page(index).rounds)
        return self._page(next(usable, self._count - 1))

    def train(self, seconds: float | None) -> tuple[RunState, MemoryPlan]:
        """Train the policy in place."""
        plan, lessons = self._plan, self.first_usable().curriculum.lessons
        size = f"{sum(len(lesson.items) for lesson in lessons):,} examples"
        trainer = Trainer(
            self._policy,
            [partial(self._rounds, index) for index in range(self._count)],
            plan.settings,
            plan.request.seed,
            needs_start=any(lesson.method.needs_start for lesson in lessons),
            checkpoint=self._workspace.run_folder / f"{self._control or 'checkpoint'}.pt",
            evaluate=partial(chrf_on, self._policy, plan.select) if plan.select else None,
        )
        del lessons
        if rank := trainer.optimizer.fit.lora_rank:
            self._workspace.progress.note(f"Training adapters of rank {rank}, which are merged into the weights after.")
        size = size if self._count == 1 else f"{plan.total:,} records, in {self._count:,} pages"
        with self._workspace.progress.task(f"Training {self._name + ' ' if self._control else ''}on {size}") as advance:
            return trainer.run(seconds, advance), trainer.optimizer.fit

    def use(self, state: RunState) -> FeedbackUse:
        """Return what the chosen checkpoint has seen, and why it has not seen the rest."""
        accounts = [self._page(state.best_page).account(state.best_taken)]
        accounts += [self._whole_account(index) for index in range(state.best_page)]
        with self._workspace.database.reading() as connection:
            later = map(self._plan.page.turned_to, range(state.best_page + 1, self._plan.page.count))
            accounts += [_PageUse({NOT_REACHED: np.array(training_numbers(connection, p), np.int64)}) for p in later]

        def ranges(reason: str | None) -> Ranges:
            return to_ranges(np.concatenate([a.numbers[reason] for a in accounts if reason in a.numbers]).tolist())

        reasons = dict.fromkeys(
            reason for each in accounts for reason, own in each.numbers.items() if reason and len(own)
        )
        return FeedbackUse(
            newest=self._plan.page.newest,
            learned=ranges(None),
            held_out=self._plan.held_out,
            set_aside={reason: ranges(reason) for reason in reasons},
            lessons=_summed(lesson for each in accounts for lesson in each.lessons),
            skipped_sentences=sum((each.skipped_sentences for each in accounts), Counter()),
            unwritable=dict(sum((each.unwritable for each in accounts), Counter[str]()).most_common()),
            unlearnable_tokens=sum(each.unlearnable_tokens for each in accounts),
            warnings=self._plan.warnings,
        )

    def _rounds(self, index: int) -> Rounds:
        return self._page(index).rounds

    def _whole_account(self, index: int) -> _PageUse:
        if index not in self._accounts:
            page = self._page(index)
            self._accounts[index] = page.account(map(len, page.rounds))
        return self._accounts[index]

    def _page(self, index: int) -> PreparedPage:
        if self._open is None or self._open.index != index:
            if self._open:
                self._whole_account(self._open.index)
            self._open = None
            self._open = self._prepare(index)
        return self._open

    def _prepare(self, index: int, seconds: float | None = None) -> PreparedPage:
        plan, settings, page = self._plan, self._plan.settings, self._plan.page.turned_to(index)
        if index:
            with self._workspace.database.reading() as connection:
                records = training_records(connection, page)
            feedback, filtered, _ = filter_feedback(self._workspace, settings, page, records)
        else:
            feedback = dict(self._first)
            filtered = {number: reason for reason, own in plan.filtered.items() for number in from_ranges(own)}
        taught, lessons = self._teach(feedback)
        curriculum = PreparedData(self._policy, lessons, taught, plan.request.seed)
        if index:
            curriculum.prepare(lambda share: None)
        else:
            with self._workspace.progress.task(f"Preparing {self._name}") as advance:
                curriculum.prepare(advance, plan.prepared if plan.request.minutes else None, seconds)
        if not curriculum.records():
            return PreparedPage(index, curriculum, filtered, None, [])
        schedule = choose_schedule(settings, lessons, self._policy.learning_rate)
        return PreparedPage(
            index, curriculum, filtered, schedule, order_batches(settings, lessons, schedule, plan.request.seed)
        )


def _summed(lessons: Iterable[LessonSummary]) -> list[LessonSummary]:
    sums: dict[tuple[str, str], LessonSummary] = {}
    for each in lessons:
        before = sums.get((each.kind, each.method))
        counts = {name: getattr(each, name) + getattr(before, name, 0) for name in ("records", "learned", "examples")}
        sums[each.kind, each.method] = replace(each, **counts)
    return list(sums.values())
