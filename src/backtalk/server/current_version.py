"""The version that the server translates with, which is replaced after a promotion or a rollback."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import islice

from backtalk.errors import cause_of
from backtalk.server.batching import Batcher
from backtalk.storage.manifest import LOCAL
from backtalk.translation.pipeline import Pipeline
from backtalk.workflows.versions.pipelines import open_pipeline
from backtalk.workflows.versions.switching import current_version
from backtalk.workflows.versions.weights import engine_name, load_version
from backtalk.workflows.workspace import Workspace, plain_errors

_BATCH_CHARACTERS = 4000
_MAX_WAIT_SECONDS = 0.02
_FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS = 10, 600


ServedTranslations = tuple[int, list[tuple[str, float | None]]]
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
        pipeline = open_pipeline(self._workspace, version, in_bulk=False)
        # Translating an empty list loads the models, so that they fail now and not at the first request.
        pipeline.translate([])
        if not self._settings.sample_share or engine_name(self._workspace, version) != LOCAL:
            return _LoadedVersion(version, pipeline, None)
        # Only sampling needs torch.
        from backtalk.models.policy import Policy
        from backtalk.models.sampling import sampler

        model = getattr(pipeline.engine, "model", None)
        policy = model if isinstance(model, Policy) else load_version(self._workspace, version)
        sample = sampler(policy, self._settings.sample_temperature, random.getrandbits(63))
        return _LoadedVersion(version, pipeline, sample)

    def _translate_batch(self, jobs: list[_TranslationJob]) -> list[ServedTranslations]:
        loaded = self._loaded
        jobs = jobs if loaded.sample else [replace(job, sampled=False) for job in jobs]
        texts = [text for job in jobs if not job.sampled for text in job.texts]
        to_sample = [text for job in jobs if job.sampled for text in job.texts]
        html = [job.html for job in jobs if not job.sampled for _ in job.texts]
        outputs: dict[bool, Iterator[tuple[str, float | None]]] = {
            False: ((each.text, None) for each in loaded.pipeline.translate(texts, html=html)),
            True: iter(loaded.sample(to_sample) if loaded.sample else ()),
        }
        return [(loaded.version, list(islice(outputs[job.sampled], len(job.texts)))) for job in jobs]
