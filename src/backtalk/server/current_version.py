"""The version that the server translates with, which is replaced after a promotion or a rollback."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice

from backtalk.errors import cause_of
from backtalk.server.batching import Batcher
from backtalk.translation.local_engine import LocalEngine
from backtalk.translation.pipeline import MatchedTranslation, Pipeline
from backtalk.workflows.versions.knowledge import KnowledgeLoader
from backtalk.workflows.versions.pipelines import open_pipeline
from backtalk.workflows.versions.switching import current_version
from backtalk.workflows.workspace import Workspace, plain_errors

_BATCH_CHARACTERS = 4000
_MAX_WAIT_SECONDS = 0.02
_FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS = 10, 600


ServedTranslations = tuple[int, list[tuple[MatchedTranslation, float | None]]]
"""The version that translated a request, and each translation with its log-probability (None unless sampled)."""


@dataclass(frozen=True)
class _TranslationJob:
    texts: list[str]
    html: bool
    sampled: bool


@dataclass(frozen=True)
class _LoadedVersion:
    """A version in memory. `sample`, if set, returns a sampled translation and its log-probability for each text."""

    version: int
    pipeline: Pipeline
    sample: Callable[[Sequence[str]], list[tuple[str, float]]] | None


class CurrentVersion:
    """Translates with the project's current version, which the constructor loads.

    If another version has become current and could not be loaded, `problem` says why.
    """

    def __init__(self, workspace: Workspace):
        self._workspace, self._settings = workspace, workspace.settings.serve
        version = current_version(workspace)
        self._loaded = self._load(version)
        self._switching, self._retry_version = threading.Lock(), version
        self._retry_at, self._retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        self.problem: str | None = None
        capacity = self._settings.max_queue_length
        self.batcher = Batcher("translation", self._translate_batch, capacity, _BATCH_CHARACTERS, _MAX_WAIT_SECONDS)

    @property
    def version(self) -> int:
        return self._loaded.version

    def translate(self, texts: list[str], html: bool) -> Future[ServedTranslations]:
        job = _TranslationJob(texts, html, sampled=not html and random.random() < self._settings.sample_share)
        return self.batcher.submit(job, sum(len(text) + 1 for text in texts))

    def reload_if_changed(self, *, retry_now: bool = False) -> None:
        """Load the project's current version if it has changed. The old version serves until that succeeds.

        After each failure, the wait before the next attempt doubles. `retry_now` skips the wait.
        """
        with self._switching:
            version = current_version(self._workspace)
            if version != self._retry_version or retry_now:
                self._retry_version, self._retry_at, self._retry_seconds = version, 0.0, _FIRST_RETRY_SECONDS
            if version == self.version:
                self.problem = None
            elif time.monotonic() >= self._retry_at:
                try:
                    self._loaded, self.problem = self._load(version), None
                except Exception as error:
                    self._retry_at = time.monotonic() + self._retry_seconds
                    self._retry_seconds = min(2 * self._retry_seconds, _MAX_RETRY_SECONDS)
                    self.problem = (
                        f"Version {version} is current, but {self.version} is being served. {cause_of(error)}"
                    )
                self._workspace.progress.note(self.problem or f"Serving version {version}.")

    @plain_errors()
    def _load(self, version: int) -> _LoadedVersion:
        knowledge = KnowledgeLoader(self._workspace, version, tolerant=True)
        pipeline = open_pipeline(self._workspace, version, knowledge=knowledge, in_bulk=False)
        pipeline.load()
        if not self._settings.sample_share or not isinstance(pipeline.engine, LocalEngine):
            return _LoadedVersion(version, pipeline, None)
        # Only sampling needs torch.
        from backtalk.models.sampling import sampler

        sample = sampler(pipeline.engine.policy, self._settings.sample_temperature, random.getrandbits(63))
        return _LoadedVersion(version, pipeline, sample)

    def _translate_batch(self, jobs: list[_TranslationJob]) -> list[ServedTranslations]:
        loaded, asked = self._loaded, [(text, job) for job in jobs for text in job.texts]
        best = loaded.pipeline.translate([text for text, _ in asked], html=[job.html for _, job in asked])
        outputs: list[tuple[MatchedTranslation, float | None]] = [(each, None) for each in best]
        if loaded.sample:
            # A sample would ignore an exact match and the terms, so texts that have either are not sampled.
            glossary = loaded.pipeline.knowledge().glossary
            free = [at for at, (_, job) in enumerate(asked) if job.sampled and not _is_exact(best[at])]
            free = [at for at in free if not (glossary and glossary.find(asked[at][0]))]
            for at, (text, log_prob) in zip(free, loaded.sample([asked[at][0] for at in free]), strict=True):
                outputs[at] = MatchedTranslation(text), log_prob
        remaining = iter(outputs)
        return [(loaded.version, list(islice(remaining, len(job.texts)))) for job in jobs]


def _is_exact(translation: MatchedTranslation) -> bool:
    return translation.match is not None and translation.match.kind == "exact"
