"""Training on a run's feedback page by page, so that only one page's records and examples are in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from backtalk.learning.auto import AllMethodData
from backtalk.learning.training.checkpoint import RunState
from backtalk.learning.training.distributed import TrainingJob, start_job
from backtalk.learning.training.method import Feedback
from backtalk.learning.training.optimizer import MemoryPlan
from backtalk.learning.training.preparation import PreparedData
from backtalk.learning.training.schedule import Schedule, choose_frozen_layers, choose_schedule, order_batches
from backtalk.learning.training.trainer import Rounds
from backtalk.models.policy import Policy
from backtalk.results import LessonSummary
from backtalk.storage.database.pages import training_numbers, training_records
from backtalk.storage.manifest import NOT_REACHED, FeedbackUse, Ranges, from_ranges, in_ranges, merge_ranges, to_ranges
from backtalk.workflows.feedback.auditing import filter_feedback
from backtalk.workflows.learn.run_plan import RunPlan
from backtalk.workflows.workspace import Workspace

SelectData = Callable[[Feedback], tuple[Feedback, AllMethodData]]
"""Given a page, returns the records to train on (a control replaces them) and each method's data from them."""


@dataclass(frozen=True)
class _PageUsage:
    """How a page was used. `numbers` lists its records by the reason for setting them aside, or None if learned."""

    numbers: dict[str | None, NDArray[np.int64]]
    summaries: Sequence[LessonSummary] = ()
    skipped_sentences: Counter[str] = field(default_factory=Counter)
    unwritable: Counter[str] = field(default_factory=Counter)
    unlearnable_tokens: int = 0
    rehearsed: int = 0


@dataclass(frozen=True)
class PreparedPage:
    """A page with its batches. `filtered` has the reason for each record that the audit's filters set aside."""

    index: int
    data: PreparedData
    filtered: dict[int, str]
    schedule: Schedule | None
    rounds: Rounds

    def usage(self, taken: Iterable[int]) -> _PageUsage:
        """Return how the page was used, given how many batches of each round were trained on."""
        seen = (batch for batches, count in zip(self.rounds, taken, strict=True) for batch in batches[:count])
        learned = {number for batch in seen for item in batch.items for number in item.records}
        numbers: dict[str | None, list[int]] = {None: list(learned)}
        for number, reason in (self.filtered | self.data.reasons(learned)).items():
            if number not in self.data.inherited:
                numbers.setdefault(reason, []).append(number)
        builder = self.data.builder
        return _PageUsage(
            {reason: np.array(listed, dtype=np.int64) for reason, listed in numbers.items()},
            self.data.summaries(learned),
            builder.skipped_sentences,
            builder.unwritable,
            builder.unlearnable_tokens,
            len(learned & self.data.inherited),
        )


class PagedTraining:
    """Trains page by page. The constructor tokenises the first page, `feedback`, within `seconds`.

    `control` is the name of the control that is being trained, or None for the candidate.
    """

    def __init__(
        self,
        workspace: Workspace,
        plan: RunPlan,
        policy: Policy,
        feedback: Feedback,
        select_data: SelectData,
        *,
        seconds: float | None = None,
        control: str | None = None,
    ):
        self._workspace, self._plan, self._policy = workspace, plan, policy
        self._first_page, self._select_data = feedback, select_data
        self._control, self._name = control, f"the control “{control}”" if control else "the feedback"
        self._inherited = plan.inherited.records if plan.inherited else []
        self._usages: dict[int, _PageUsage] = {}
        self._loaded: PreparedPage | None = self._prepare(0, seconds)
        self.prepared = self._loaded.data.prepared
        # If the time did not suffice to prepare the whole first page, the other pages are left out.
        self._page_count = plan.page.count if self._loaded.data.complete else 1

    def first_usable(self) -> PreparedPage:
        """Return the first page that has anything to learn from, or else the last."""
        usable = (index for index in range(self._page_count) if self._page(index).rounds)
        return self._page(next(usable, self._page_count - 1))

    def adds_to(self, known: Ranges) -> bool:
        """Return whether training would learn from any record that is not among the `known`."""
        learned = (self._full_usage(index).numbers[None].tolist() for index in range(self._page_count))
        return not all(in_ranges(known, number) for numbers in learned for number in numbers)

    def train(self, seconds: float | None) -> tuple[RunState, MemoryPlan]:
        """Train the policy in place."""
        plan, method_data = self._plan, self.first_usable().data.method_data
        size = f"{sum(len(data.items) + len(data.rehearsal) for data in method_data):,} examples"
        needs_start = any(data.method.needs_start for data in method_data)
        frozen = choose_frozen_layers(plan.settings, method_data, len(self._policy.freezable_layers()))
        del method_data
        # A resumed run of the first release lacks the setting, and its checkpoint has all layers.
        has_setting = "frozen_layers" in plan.settings.model_fields_set
        settings = plan.settings.model_copy(update={"frozen_layers": frozen if has_setting else 0})
        serving = self._workspace.settings.serving
        job = TrainingJob(settings, plan.request.seed, self._page_count, needs_start, plan.select, serving, seconds)
        checkpoint = self._workspace.run_folder / f"{self._control or 'checkpoint'}.pt"
        trainer = start_job(job, self._policy, lambda index: self._page(index).rounds, checkpoint)
        if rank := trainer.optimizer.memory_plan.lora_rank:
            self._workspace.progress.note(f"Training adapters of rank {rank}, which are merged into the weights after.")
        size = size if self._page_count == 1 else f"{plan.total:,} records, in {self._page_count:,} pages"
        with self._workspace.progress.task(f"Training {self._name + ' ' if self._control else ''}on {size}") as advance:
            return trainer.run(seconds, advance), trainer.optimizer.memory_plan

    def feedback_use(self, state: RunState) -> FeedbackUse:
        """Return which records the chosen checkpoint was trained on, and why the others were left out."""
        usages = [self._page(state.best_page).usage(state.best_taken)]
        return self._combined(usages + [self._full_usage(index) for index in range(state.best_page)])

    def planned_use(self) -> FeedbackUse:
        """Return which records a complete run would train on, and why it would leave out the others."""
        return self._combined([self._full_usage(index) for index in range(self._page_count)])

    def _combined(self, usages: list[_PageUsage]) -> FeedbackUse:
        """Combine the usages of the first pages. The records on the later pages count as not reached."""
        with self._workspace.database.reading() as connection:
            for page in map(self._plan.page.with_index, range(len(usages), self._plan.page.count)):
                new = [n for n in training_numbers(connection, page) if not in_ranges(self._inherited, n)]
                usages.append(_PageUsage({NOT_REACHED: np.array(new, np.int64)}))

        def ranges(reason: str | None) -> Ranges:
            return to_ranges(np.concatenate([a.numbers[reason] for a in usages if reason in a.numbers]).tolist())

        reasons = dict.fromkeys(
            reason for each in usages for reason, listed in each.numbers.items() if reason and len(listed)
        )
        return FeedbackUse(
            newest=self._plan.page.newest,
            learned=merge_ranges(ranges(None), self._inherited),
            held_out=self._plan.held_out,
            set_aside={reason: ranges(reason) for reason in reasons},
            lessons=_summed(summary for each in usages for summary in each.summaries),
            skipped_sentences=sum((each.skipped_sentences for each in usages), Counter()),
            unwritable=dict(sum((each.unwritable for each in usages), Counter[str]()).most_common()),
            unlearnable_tokens=sum(each.unlearnable_tokens for each in usages),
            warnings=self._plan.warnings,
            inherited=self._plan.inherited,
            rehearsed=sum(each.rehearsed for each in usages),
            afresh=self._plan.afresh,
        )

    def _full_usage(self, index: int) -> _PageUsage:
        if index not in self._usages:
            page = self._page(index)
            self._usages[index] = page.usage(map(len, page.rounds))
        return self._usages[index]

    def _page(self, index: int) -> PreparedPage:
        if self._loaded is None or self._loaded.index != index:
            if self._loaded:
                self._full_usage(self._loaded.index)
            self._loaded = None
            self._loaded = self._prepare(index)
        return self._loaded

    def _prepare(self, index: int, seconds: float | None = None) -> PreparedPage:
        plan, settings, page = self._plan, self._plan.settings, self._plan.page.with_index(index)
        if index:
            with self._workspace.database.reading() as connection:
                records = training_records(connection, page)
            feedback, filtered, _ = filter_feedback(self._workspace, settings, page, records)
        else:
            feedback = dict(self._first_page)
            filtered = {number: reason for reason, listed in plan.filtered.items() for number in from_ranges(listed)}
        selected, method_data = self._select_data(feedback)
        inherited = {number for number in (*feedback, *filtered) if in_ranges(self._inherited, number)}
        prepared = PreparedData(self._policy, method_data, selected, plan.request.seed, inherited)
        if index:
            prepared.prepare(lambda share: None)
        else:
            with self._workspace.progress.task(f"Preparing {self._name}") as advance:
                prepared.prepare(advance, plan.prepared if plan.request.minutes else None, seconds)
        if not prepared.records():
            return PreparedPage(index, prepared, filtered, None, [])
        schedule = choose_schedule(settings, method_data, self._policy.learning_rate, prepared.new_share)
        rounds = order_batches(settings, method_data, schedule, plan.request.seed, new_first=bool(plan.request.minutes))
        return PreparedPage(index, prepared, filtered, schedule, rounds)


def _summed(summaries: Iterable[LessonSummary]) -> list[LessonSummary]:
    sums: dict[tuple[str, str], LessonSummary] = {}
    for each in summaries:
        before = sums.get((each.kind, each.method))
        counts = {name: getattr(each, name) + getattr(before, name, 0) for name in ("records", "learned", "examples")}
        sums[each.kind, each.method] = replace(each, **counts)
    return list(sums.values())
