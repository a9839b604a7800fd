"""The version that the server translates with. It follows promotions and rollbacks."""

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
_PATIENCE = 0.02
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 10, 600


@dataclass(frozen=True)
class Served:
    """One request's translations, all by one version. `log_probs` are None unless they were sampled."""

    version: int
    texts: list[str]
    log_probs: list[float | None]


@dataclass(frozen=True)
class _Job:
    texts: list[str]
    html: bool
    sampled: bool


@dataclass(frozen=True)
class _Loaded:
    """`sample` gives each text's sampled translation with its log-probability."""

    version: int
    pipeline: Pipeline
    sample: Callable[[Sequence[str]], list[tuple[str, float]]] | None


class CurrentVersion:
    """Making one loads the current version. `problem` says why a newer one is not being served, if so."""

    def __init__(self, workspace: Workspace):
        self._workspace, self._settings = workspace, workspace.settings.serve
        version = current_version(workspace)
        self._loaded = self._load(version)
        self._switching, self._failed = threading.Lock(), version
        self._retry_at, self._retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        self.problem: str | None = None
        self.batcher = Batcher("translation", self._work, self._settings.max_queue_length, _BATCH_CHARACTERS, _PATIENCE)

    @property
    def version(self) -> int:
        return self._loaded.version

    def translate(self, texts: list[str], html: bool) -> Future[Served]:
        job = _Job(texts, html, sampled=not html and random.random() < self._settings.sample_share)
        return self.batcher.submit(job, sum(len(text) + 1 for text in texts))

    def follow(self, *, at_once: bool = False) -> None:
        """Load the current version if it is another. The old one serves until then, and goes on if that fails.

        After each failure the wait before the next try doubles, unless the caller asks for a try `at_once`.
        """
        with self._switching:
            version = current_version(self._workspace)
            if version != self._failed or at_once:
                self._failed, self._retry_at, self._retry_seconds = version, 0.0, _FIRST_RETRY_SECONDS
            if version == self.version:
                self.problem = None
            elif time.monotonic() >= self._retry_at:
                try:
                    self._loaded, self.problem = self._load(version), None
                except Exception as error:
                    self._retry_at = time.monotonic() + self._retry_seconds
                    self._retry_seconds = min(2 * self._retry_seconds, _LAST_RETRY_SECONDS)
                    self.problem = (
                        f"Version {version} is current, but {self.version} is being served. {cause_of(error)}"
                    )
                self._workspace.progress.note(self.problem or f"Serving version {version}.")

    @plain_errors()
    def _load(self, version: int) -> _Loaded:
        pipeline = open_pipeline(self._workspace, version, in_bulk=False)
        # Translating nothing loads the models, so a failure comes now and not with the first request.
        pipeline.translate([])
        if not self._settings.sample_share or engine_name(self._workspace, version) != LOCAL:
            return _Loaded(version, pipeline, None)
        # Only sampling needs torch.
        from backtalk.models.policy import Policy
        from backtalk.models.sampling import sampler

        model = getattr(pipeline.engine, "model", None)
        policy = model if isinstance(model, Policy) else load_version(self._workspace, version)
        return _Loaded(version, pipeline, sampler(policy, self._settings.sample_temperature, random.getrandbits(63)))

    def _work(self, jobs: list[_Job]) -> list[Served]:
        loaded = self._loaded
        jobs = jobs if loaded.sample else [replace(job, sampled=False) for job in jobs]
        texts, to_sample = ([text for job in jobs if job.sampled == own for text in job.texts] for own in (False, True))
        html = [job.html for job in jobs if not job.sampled for _ in job.texts]
        outputs: dict[bool, Iterator[tuple[str, float | None]]] = {
            False: ((each.text, None) for each in loaded.pipeline.translate(texts, html=html)),
            True: iter(loaded.sample(to_sample) if loaded.sample else ()),
        }
        by_job = (list(islice(outputs[job.sampled], len(job.texts))) for job in jobs)
        return [Served(loaded.version, [text for text, _ in own], [each for _, each in own]) for own in by_job]
