"""The state of a served project, and the two operations that routes share: translating, and storing feedback."""

import asyncio
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, HTTPException, Request

from backtalk.errors import BacktalkError, BusyError, ConflictError, ServiceError
from backtalk.feedback.record import VISITOR_PREFIX
from backtalk.feedback.visitors import ADDRESS
from backtalk.server.access import Caller, address_of
from backtalk.server.batching import Batcher
from backtalk.server.current_version import Assignment, CurrentVersion, LoadedVersion, ServedTranslations
from backtalk.server.learning_process import LearningProcess
from backtalk.server.live_trial import LiveTrial
from backtalk.server.monitor import Monitor
from backtalk.server.neighbours import pair_of
from backtalk.storage.database.shown_translations import LoggedTranslation, add_shown
from backtalk.translation.pipeline import MatchedTranslation
from backtalk.translation.retry import is_retriable
from backtalk.workflows.feedback.collecting import Receipt, Submission, receive
from backtalk.workflows.versions.housekeeping import forget_expired
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from backtalk.server.projects import Projects

_MAX_QUEUED_WRITES, _WRITES_PER_BATCH = 5000, 400
# A response waits at most this long for its translations to be logged, in case the database is busy or down.
_LOGGING_SECONDS = 1.0
_starting_to_learn = threading.Lock()

Shown = list[tuple[LoggedTranslation, MatchedTranslation]]


class Service:
    def __init__(self, workspace: Workspace, projects: "Projects", learn_every: int | None):
        self.workspace, self.settings, self.access = workspace, workspace.settings.serve, projects.access
        self.projects, self._labels = projects, pair_of(workspace) if projects.several else ()
        self.current, self.learner = CurrentVersion(workspace), LearningProcess(workspace, learn_every)
        self.metrics, self.monitor, self.privacy = projects.metrics, Monitor(workspace), workspace.privacy
        self.trial, self._learn_every = LiveTrial(workspace, self.current, self.monitor), learn_every
        version, queue = (
            gauge.labels(*self._labels) if self._labels else gauge
            for gauge in (self.metrics.version, self.metrics.queue)
        )
        version.set_function(lambda: self.current.version)
        queue.set_function(lambda: self.current.characters_in_progress)
        self.metrics.usage.projects[self._labels] = workspace.root
        self.being_logged: set[str] = set()
        """The ids of the translations that were shown, and are still waiting for the database."""
        # All queued writes share one transaction, and so one wait for the disk.
        self._writer = Batcher("the database", self._write, _MAX_QUEUED_WRITES, _WRITES_PER_BATCH)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the periodic tasks in threads. On exit, stop them, the batchers and the learning process."""
        tasks: dict[str, tuple[Callable[[], object], float]] = {
            "keys": (lambda: self.access.reload(self.workspace), 0.5),
            "current version": (self.current.reload_if_changed, 0.5),
            "cache": (self.current.recent.forget_if_due, 0.5),
            "replaced versions": (self.current.free_replaced, 5.0),
            "trial": (self.trial.end_if_decided, 0.2),
            "learning": (self._learn_and_try, 2.0),
            "retention": (lambda: forget_expired(self.workspace), 600.0),
            "documents": (self.projects.documents.forget_old, 60.0),
            "damage": (self.monitor.check_versions, 0.5),
            "disk": (self.monitor.check_disk, 0.5),
            "write check": (self.monitor.check_writing, 10.0),
        }
        stop = threading.Event()
        with ExitStack() as stack:
            stack.enter_context(self.workspace.database.pooled())
            for close in (self.learner.close, self._writer.close, self.current.close, self.trial.batcher.close):
                stack.callback(close)
            for name, (run, seconds) in tasks.items():
                thread = threading.Thread(target=self.monitor.repeat, args=(name, run, seconds, stop), daemon=True)
                thread.start()
                stack.callback(thread.join, 5)
            stack.callback(stop.set)
            yield

    async def translate(self, texts: list[str], html: bool, visitor: str | None = None) -> tuple[Shown, bool]:
        """Translate and log the texts. Also return whether the request is part of a trial."""
        self.check_size(texts)
        assignment, translations = await self._translate_or_fall_back(self.current.assign(visitor), texts, html)
        shown = [
            (self._entry(assignment.shown, text, html, each, log_prob), each)
            for text, (each, log_prob) in zip(texts, translations, strict=True)
        ]
        self.count_translations(assignment.shown.version, len(texts))
        if assignment.trial and visitor is not None:
            self.trial.compare(assignment, visitor, shown, html)
        await self._log(shown)
        return shown, assignment.trial is not None

    async def _translate_or_fall_back(
        self, assignment: Assignment, texts: list[str], html: bool
    ) -> tuple[Assignment, ServedTranslations]:
        """If an outside engine fails, another version translates, and that is no part of a trial."""
        failed, current = assignment.shown, self.current.assign(None).shown
        translating = self.current.translate(failed, texts, html, may_sample=assignment.trial is None)
        try:
            return assignment, await asyncio.wrap_future(translating)
        except ServiceError as error:
            if failed.version != current.version and assignment.trial:
                return await self._translate_or_fall_back(Assignment(current), texts, html)
            if (fallback := self.current.fallback) is None or fallback.version == failed.version:
                raise
            self.workspace.progress.note(f"Warning: version {fallback.version} stands in. {error}")
            warning = f"{error.cause} Version {fallback.version} translated this instead."
        translations = await asyncio.wrap_future(self.current.translate(fallback, texts, html))
        return Assignment(fallback), [
            (each if each.is_exact else replace(each, warnings=(*each.warnings, warning)), None)
            for each, _ in translations
        ]

    async def retry(self, old: LoggedTranslation) -> tuple[LoggedTranslation, MatchedTranslation]:
        """Return and log another translation in place of one that feedback has rejected."""
        loaded, another = self.current.assign(None).shown, None
        if old.may_retry and loaded.pipeline.retry:
            work = partial(loaded.pipeline.retry.another, loaded.pipeline, old.source, old.html, old.translation)
            another = await asyncio.wrap_future(self.current.run(loaded, work, len(old.source) + 1))
        if another is None:
            raise ConflictError("There is no other translation to try, or no feedback that counts rejects this one.")
        shown = self._entry(loaded, old.source, old.html, another, None), another
        self.count_translations(loaded.version, 1)
        await self._log([shown])
        return shown

    def _entry(
        self, loaded: LoadedVersion, source: str, html: bool, translation: MatchedTranslation, log_prob: float | None
    ) -> LoggedTranslation:
        # Feedback on a line with contacts is stored blanked, so it is not found under that line.
        may_retry = bool(loaded.pipeline.retry) and is_retriable(source, translation)
        may_retry = may_retry and self.privacy.text(source) == source
        id, warnings = uuid.uuid4().hex, "\n".join(translation.warnings)
        return LoggedTranslation(
            id, time.time(), source, translation.text, loaded.version, log_prob, warnings, html, may_retry
        )

    async def _log(self, shown: Shown) -> None:
        if self.settings.retention_days and shown:
            with suppress(BusyError):
                logged = asyncio.wrap_future(self._writer.submit([entry for entry, _ in shown], len(shown)))
                logged.add_done_callback(lambda done: done.cancelled() or done.exception())
                self.being_logged.update(ids := [entry.id for entry, _ in shown])
                logged.add_done_callback(lambda _: self.being_logged.difference_update(ids))
                await asyncio.wait([logged], timeout=_LOGGING_SECONDS)

    def count_translations(self, version: int, count: int) -> None:
        self.metrics.translations.labels(*self._labels, version).inc(count)

    def limit_rate(self, request: Request, caller: Caller) -> None:
        """Refuse an untrusted caller who sends too much feedback. Call this before the feedback is validated."""
        if not caller.trusted:
            self.access.limit_rate(request)

    async def submit(self, request: Request, caller: Caller, submission: Submission) -> Receipt:
        """Store feedback, as anonymous unless the caller is trusted. Return once the record is on disk."""
        fields = dict(submission.fields)
        if not caller.trusted:
            fields.pop("moderation", None)
            fields["origin"] = "anonymous"
            if "rater" in fields and not caller.local:
                # Otherwise a visitor could answer in an annotator's name, and get the annotator flagged.
                fields["rater"] = VISITOR_PREFIX + fields["rater"]
            if not (caller.name and caller.rights) and not caller.local:
                # Without a key a rater's name proves nothing, so visitors are told apart by address. A backend with
                # a key sends the feedback of many visitors from one address, and names each of them.
                address = self.privacy.pseudonym(address_of(request))
                fields["extra"] = fields.get("extra", {}) | {ADDRESS: address}
        receipt = await asyncio.wrap_future(self._writer.submit(replace(submission, fields=fields)))
        assert receipt is not None
        self.metrics.feedback.labels(*self._labels, fields.get("origin", "trusted")).inc(not receipt.duplicate)
        return receipt

    def _learn_and_try(self) -> None:
        """Learning waits while an automatic trial runs. Otherwise each new candidate would have to wait for it.

        It also waits for the other projects' runs, since each run plans with all of the free memory.
        """
        if not (self._learn_every and self.settings.auto_trial_share and self.trial.run_automatic_trial()):
            with _starting_to_learn:
                if not any(each.learner.can_stop for each in self.projects.services):
                    self.learner.learn_if_due()

    def check_size(self, texts: list[str]) -> None:
        limits = (
            (len(texts), self.settings.max_texts, "texts in the request"),
            (max(map(len, texts), default=0), self.settings.max_text_length, "characters in a text"),
            (sum(map(len, texts)), self.settings.max_request_length, "characters in the request"),
        )
        for size, limit, what in limits:
            if size > limit:
                raise HTTPException(413, f"There are {size:,} {what}; the limit is {limit:,}.")

    def _write(self, jobs: list[Submission | list[LoggedTranslation]]) -> Sequence[Receipt | Exception | None]:
        redact, trust_visitors = self.privacy.text, self.workspace.settings.learn.trust_visitors
        submissions = [
            replace(job, fields=self.privacy.fields(job.fields)) for job in jobs if isinstance(job, Submission)
        ]
        shown = [each for job in jobs if isinstance(job, list) for each in job]
        shown = [
            replace(
                each, source=redact(each.source), translation=redact(each.translation), warnings=redact(each.warnings)
            )
            for each in shown
        ]
        try:
            with self.workspace.database.writing() as connection:
                add_shown(connection, shown)
                receipts = iter(receive(connection, submissions, trust_visitors, self.settings.retry))
        except BacktalkError as error:
            self.monitor.failed("writing", error)
            raise
        self.monitor.succeeded("writing")
        return [next(receipts) if isinstance(job, Submission) else None for job in jobs]


async def _service(request: Request) -> Service:
    """Return the project that an earlier dependency has found, or else the project that the query names."""
    service: Service = getattr(request.state, "service", None) or request.app.state.projects.choose(request)
    return service


CurrentService = Annotated[Service, Depends(_service)]
