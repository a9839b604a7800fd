"""The versions that the server translates with: the current version, and during a trial the candidate."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

from backtalk.errors import InputError, cause_of
from backtalk.server.batching import Batcher
from backtalk.storage.database.trials import StoredTrial, running_trial
from backtalk.storage.database.version_history import load_history
from backtalk.translation.local_engine import LocalEngine
from backtalk.translation.outside.base import OutsideEngine
from backtalk.translation.outside.sending import MAX_WAITING_CALLS
from backtalk.translation.pipeline import MatchedTranslation, Pipeline
from backtalk.workflows.versions.knowledge import KnowledgeLoader, open_retry
from backtalk.workflows.versions.pipelines import open_pipeline
from backtalk.workflows.workspace import Workspace, plain_errors

_BATCH_CHARACTERS = 4000
_MAX_WAIT_SECONDS = 0.02
_FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS = 10, 600
# Background work goes in parts of about this many characters, and each part lets other requests go first for so long.
_PART_CHARACTERS, _MAX_YIELD_SECONDS = 600, 1.0
# The threads that never wait for an outside engine, so that exact matches are served while it does not answer.
_SPARE_THREADS = 16

ResultT = TypeVar("ResultT")
ServedTranslations = list[tuple[MatchedTranslation, float | None]]
"""Each translation of a request with its log-probability, which is None unless the translation was sampled."""


@dataclass(frozen=True)
class LoadedVersion:
    """A version in memory. `sample`, if set, returns a sampled translation and its log-probability for each text."""

    version: int
    pipeline: Pipeline
    sample: Callable[[Sequence[str]], list[tuple[str, float]]] | None

    @property
    def is_outside(self) -> bool:
        return isinstance(self.pipeline.engine, OutsideEngine)


@dataclass(frozen=True)
class Assignment:
    """The version that translates a request. In a `trial`, `other` is the version of the other arm."""

    shown: LoadedVersion
    trial: StoredTrial | None = None
    other: LoadedVersion | None = None


@dataclass(frozen=True)
class _TranslationJob:
    loaded: LoadedVersion
    texts: list[str]
    html: bool
    sampled: bool

    @property
    def group(self) -> tuple[int, bool]:
        """Equal for the jobs that one pipeline can translate together."""
        return self.loaded.version, self.loaded.pipeline.retry is None


_Job = _TranslationJob | Callable[[], object]


class CurrentVersion:
    """Translates with the project's current version, which the constructor loads, and with a trial's candidate.

    If another version is needed and could not be loaded, `problem` says why. `fallback` is the version that translates
    when an outside engine fails. Local versions share one thread, and each request to an outside version has its own.
    """

    def __init__(self, workspace: Workspace):
        self._workspace, self._settings = workspace, workspace.settings.serve
        # `shown` is the current version, and `other` the candidate. One attribute holds both, so they change together.
        self._served = Assignment(self._load(workspace.history().current))
        self.fallback = self._load_fallback()
        self._outside_threads = ThreadPoolExecutor(MAX_WAITING_CALLS + _SPARE_THREADS, "outside translation")
        self._switching, self._wanted = threading.Lock(), (self.version, self._served.trial)
        self._retry_at, self._retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        self.problem: str | None = None
        self.reload_if_changed()
        capacity = self._settings.max_queue_length
        self.batcher = Batcher[_Job, Any](
            "translation", self._translate_batch, capacity, _BATCH_CHARACTERS, _MAX_WAIT_SECONDS
        )

    @property
    def version(self) -> int:
        return self._served.shown.version

    @property
    def outages(self) -> list[str]:
        """A sentence for each served version whose service is down."""
        engines = {each.version: each.pipeline.engine for each in (self._served.shown, self._served.other) if each}
        return [
            f"The translation service of version {version} {outage.cause}."
            for version, engine in engines.items()
            if isinstance(engine, OutsideEngine) and (outage := engine.sender.outage)
        ]

    def close(self) -> None:
        self.batcher.close()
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
        job = _TranslationJob(loaded, texts, html, sampled)
        if loaded.is_outside:
            return self._outside_threads.submit(_translate_with, loaded, [job])
        return self.batcher.submit(job, sum(len(text) + 1 for text in texts))

    def run(self, loaded: LoadedVersion, work: Callable[[], ResultT], weight: int) -> Future[ResultT]:
        """Queue other work with a version's pipeline. Only the batcher's thread may use a local one."""
        return self._outside_threads.submit(work) if loaded.is_outside else self.batcher.submit(work, weight)

    def run_when_idle(self, loaded: LoadedVersion, work: Callable[[], ResultT]) -> ResultT:
        """Run a small part of a long task after the requests that are waiting. A full queue only delays the part."""
        deadline = time.monotonic() + _MAX_YIELD_SECONDS
        while self.batcher.queued_weight and time.monotonic() < deadline:
            time.sleep(_MAX_WAIT_SECONDS / 4)
        return self.run(loaded, work, 0).result()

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
            elif time.monotonic() >= self._retry_at:
                self._switch(version, trial)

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
        if not self._settings.sample_share or not isinstance(pipeline.engine, LocalEngine):
            return LoadedVersion(version, pipeline, None)
        # Only sampling needs torch.
        from backtalk.models.sampling import sampler

        sample = sampler(pipeline.engine.policy, self._settings.sample_temperature, random.getrandbits(63))
        return LoadedVersion(version, pipeline, sample)

    def _translate_batch(self, all_jobs: list[_Job]) -> list[Any]:
        jobs = [job for job in all_jobs if isinstance(job, _TranslationJob)]
        groups: dict[tuple[int, bool], list[_TranslationJob]] = {}
        for job in jobs:
            groups.setdefault(job.group, []).append(job)
        outputs = {key: iter(_translate_with(group[0].loaded, group)) for key, group in groups.items()}
        return [
            list(islice(outputs[job.group], len(job.texts))) if isinstance(job, _TranslationJob) else job()
            for job in all_jobs
        ]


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


def _translate_with(loaded: LoadedVersion, jobs: list[_TranslationJob]) -> ServedTranslations:
    asked = [(text, job) for job in jobs for text in job.texts]
    best = loaded.pipeline.translate([text for text, _ in asked], html=[job.html for _, job in asked])
    outputs: ServedTranslations = [(each, None) for each in best]
    if loaded.sample:
        # A sample would ignore an exact match, a retry and the terms, so texts that have any of them are not sampled.
        glossary = loaded.pipeline.knowledge().glossary
        free = [at for at, (_, job) in enumerate(asked) if job.sampled and not (best[at].is_exact or best[at].retried)]
        free = [at for at in free if not (glossary and glossary.find(asked[at][0]))]
        for at, (text, log_prob) in zip(free, loaded.sample([asked[at][0] for at in free]), strict=True):
            outputs[at] = MatchedTranslation(text), log_prob
    return outputs
