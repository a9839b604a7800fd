"""The versions that the server translates with: the current version, and during a trial the candidate."""

import gc
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from backtalk.errors import BusyError, InputError, cause_of
from backtalk.models.heap import release_free_memory
from backtalk.server.model_queue import ModelQueue
from backtalk.server.queued_engine import QueuedEngine, Sampler
from backtalk.server.recent_outputs import RecentOutputs
from backtalk.storage.database.trials import StoredTrial, running_trial
from backtalk.storage.database.version_history import load_history
from backtalk.translation.engine import Engine
from backtalk.translation.local_engine import LocalEngine
from backtalk.translation.outside.base import OutsideEngine
from backtalk.translation.outside.sending import MAX_WAITING_CALLS
from backtalk.translation.pipeline import MatchedTranslation, Pipeline
from backtalk.workflows.versions.knowledge import KnowledgeLoader, open_retry
from backtalk.workflows.versions.pipelines import open_pipeline
from backtalk.workflows.workspace import Workspace, plain_errors

_FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS = 10, 600
# Background work goes in parts of about this many characters.
_PART_CHARACTERS = 600
# So many requests to local versions are in progress at once, and can share a batch.
_LOCAL_THREADS = 64
# The threads that never wait for an outside engine, so that exact matches are served while it does not answer.
_SPARE_THREADS = 16

ResultT = TypeVar("ResultT")
ServedTranslations = list[tuple[MatchedTranslation, float | None]]
"""Each translation of a request with its log-probability, which is None unless the translation was sampled."""


@dataclass(frozen=True)
class LoadedVersion:
    """A version in memory. Any number of threads may use it."""

    version: int
    pipeline: Pipeline
    sample: Sampler | None

    @property
    def engine(self) -> Engine:
        """The engine itself, without the cache and the queue."""
        engine = self.pipeline.engine
        return engine.engine if isinstance(engine, QueuedEngine) else engine

    @property
    def is_outside(self) -> bool:
        return isinstance(self.engine, OutsideEngine)


@dataclass(frozen=True)
class Assignment:
    """The version that translates a request. In a `trial`, `other` is the version of the other arm."""

    shown: LoadedVersion
    trial: StoredTrial | None = None
    other: LoadedVersion | None = None


class CurrentVersion:
    """Translates with the project's current version, which the constructor loads, and with a trial's candidate.

    If another version is needed and could not be loaded, `problem` says why. `fallback` is the version that translates
    when an outside engine fails. Each request runs on its own thread, and local models run on that of `queue`.
    """

    def __init__(self, workspace: Workspace):
        self._workspace, self._settings = workspace, workspace.settings.serve
        self.queue, self.recent = ModelQueue(), RecentOutputs(workspace)
        # `shown` is the current version, and `other` the candidate. One attribute holds both, so they change together.
        self._served = Assignment(self._load(workspace.history().current))
        self.fallback = self._load_fallback()
        self._outside_threads = ThreadPoolExecutor(MAX_WAITING_CALLS + _SPARE_THREADS, "outside translation")
        self._local_threads = ThreadPoolExecutor(_LOCAL_THREADS, "local translation")
        self._counting, self._in_progress = threading.Lock(), dict[Future[Any], int]()
        self._replaced: list[weakref.ref[Engine]] = []
        self._switching, self._wanted = threading.Lock(), (self.version, self._served.trial)
        self._retry_at, self._retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        self.problem: str | None = None
        self.reload_if_changed()

    @property
    def version(self) -> int:
        return self._served.shown.version

    @property
    def characters_in_progress(self) -> int:
        with self._counting:
            return sum(self._in_progress.values())

    @property
    def outages(self) -> list[str]:
        """A sentence for each served version whose service is down."""
        engines = {each.version: each.engine for each in (self._served.shown, self._served.other) if each}
        return [
            f"The translation service of version {version} {outage.cause}."
            for version, engine in engines.items()
            if isinstance(engine, OutsideEngine) and (outage := engine.sender.outage)
        ]

    def close(self) -> None:
        self._local_threads.shutdown()
        self.queue.batcher.close()
        self._outside_threads.shutdown()

    def assign(self, visitor: str | None) -> Assignment:
        """Choose the version for a request. A request without a visitor takes no part in a trial."""
        served = self._served
        if visitor is None or served.trial is None or served.other is None:
            return Assignment(served.shown)
        # A retry would let one visitor's vote change what the next visitor is shown.
        arms = [replace(each, pipeline=replace(each.pipeline, retry=None)) for each in (served.shown, served.other)]
        shown, other = arms[::-1] if served.trial.shows_candidate(visitor) else arms
        return Assignment(shown, served.trial, other)

    def translate(
        self, loaded: LoadedVersion, texts: list[str], html: bool, *, may_sample: bool = False
    ) -> Future[ServedTranslations]:
        sampled = may_sample and not html and random.random() < self._settings.sample_share
        return self.run(loaded, partial(_translate, loaded, texts, html, sampled), sum(len(text) + 1 for text in texts))

    def run(self, loaded: LoadedVersion, work: Callable[[], ResultT], characters: int) -> Future[ResultT]:
        """Start work with a version's pipeline. Work of no characters is accepted even if the server is busy."""
        if loaded.is_outside:
            return self._outside_threads.submit(work)
        with self._counting:
            sizes = self._in_progress.values()
            # The largest request is not counted, so that it cannot shut out all others.
            if characters and len(sizes) > 1 and sum(sizes) - max(sizes) + characters > self._settings.max_queue_length:
                raise BusyError("Too many requests are waiting for translation. Try again in a moment.")
            self._in_progress[future := self._local_threads.submit(work)] = characters
        future.add_done_callback(self._ended)
        return future

    def _ended(self, future: Future[Any]) -> None:
        with self._counting:
            del self._in_progress[future]

    def free_replaced(self) -> None:
        """Give the memory of replaced versions back to the system. A version stays while a request still uses it."""
        with self._switching:
            if self._replaced:
                gc.collect()
                release_free_memory()
                self._replaced = [each for each in self._replaced if each() is not None]

    def reload_if_changed(self, *, retry_now: bool = False) -> None:
        """Load the current version and the trial's candidate if they have changed. Until then, the old version serves.

        After each failure, the wait before the next attempt doubles. `retry_now` skips the wait.
        """
        with self._switching:
            with self._workspace.database.reading() as connection:
                version, trial = wanted = load_history(connection).current, running_trial(connection)
            if wanted != self._wanted or retry_now:
                self._wanted, self._retry_at, self._retry_seconds = wanted, 0.0, _FIRST_RETRY_SECONDS
            if wanted == (self.version, self._served.trial):
                self.problem = None
                return
            if time.monotonic() < self._retry_at:
                return
            self._switch(version, trial)
        self.free_replaced()

    def _switch(self, version: int, trial: StoredTrial | None) -> None:
        loaded = {each.version: each for each in (self.fallback, self._served.shown, self._served.other) if each}
        # Stop showing the candidate first, since loading takes time and may fail.
        self._served = Assignment(loaded.get(version, self._served.shown))
        try:
            self._served = Assignment(loaded.get(version) or self._load(version))
            if trial:
                self._served = Assignment(
                    self._served.shown, trial, loaded.get(trial.version) or self._load(trial.version)
                )
            self.problem = None
        except Exception as error:
            self._retry_at = time.monotonic() + self._retry_seconds
            self._retry_seconds = min(2 * self._retry_seconds, _MAX_RETRY_SECONDS)
            needed = f"{trial.version} is on trial" if trial and version == self.version else f"{version} is current"
            self.problem = f"Version {needed}, but {self.version} is being served. {cause_of(error)}"
        kept = self.fallback, self._served.shown, self._served.other
        self._replaced += [weakref.ref(each.engine) for each in loaded.values() if each not in kept]
        on_trial = f", and version {trial.version} on trial" if trial else ""
        self._workspace.progress.note(self.problem or f"Serving version {version}{on_trial}.")

    def _load_fallback(self) -> LoadedVersion | None:
        if (version := self._settings.fallback_version) is None:
            return None
        if not self._workspace.versions.has(version):
            raise InputError(f"`fallback_version` under [serve] is {version}, but there is no such version.")
        return self._served.shown if version == self.version else self._load(version)

    @plain_errors()
    def _load(self, version: int) -> LoadedVersion:
        knowledge = KnowledgeLoader(self._workspace, version, tolerant=True)
        pipeline = open_pipeline(
            self._workspace, version, knowledge=knowledge, retry=open_retry(self._workspace, version), in_bulk=False
        )
        pipeline.load()
        # The first full stop inside a text loads the lists of abbreviations, which would hold up all requests.
        pipeline.engine.segmenter.split("One. Two.")
        if isinstance(engine := pipeline.engine, OutsideEngine):
            return LoadedVersion(version, pipeline, None)
        queued, editor = QueuedEngine(engine, self.queue, self.recent), pipeline.post_editor
        pipeline = replace(pipeline, engine=queued, post_editor=editor and queued.queued_editor(editor))
        if not self._settings.sample_share or not isinstance(engine, LocalEngine):
            return LoadedVersion(version, pipeline, None)
        # Only sampling needs torch.
        from backtalk.models.sampling import sampler

        sample = sampler(engine.policy, self._settings.sample_temperature, random.getrandbits(63))
        return LoadedVersion(version, pipeline, queued.queued_sampler(sample))


def small_parts(texts: Sequence[str]) -> Iterator[slice]:
    """Split a long list of texts, so that other requests can go in between."""
    start = length = 0
    for at, text in enumerate(texts):
        if length and length + len(text) > _PART_CHARACTERS:
            yield slice(start, at)
            start, length = at, 0
        length += len(text) + 1
    if texts:
        yield slice(start, None)


def _translate(loaded: LoadedVersion, texts: list[str], html: bool, sampled: bool) -> ServedTranslations:
    best = loaded.pipeline.translate(texts, html=[html] * len(texts))
    outputs: ServedTranslations = [(each, None) for each in best]
    if sampled and loaded.sample:
        # A sample would ignore an exact match, a retry and the terms, so texts that have any of them are not sampled.
        glossary = loaded.pipeline.knowledge().glossary
        free = [at for at, each in enumerate(best) if not (each.is_exact or each.retried)]
        free = [at for at in free if not (glossary and glossary.find(texts[at]))]
        for at, (text, log_prob) in zip(free, loaded.sample([texts[at] for at in free]), strict=True):
            outputs[at] = MatchedTranslation(text), log_prob
    return outputs
