"""The model behind the server: it translates in batches, and follows the current version."""

import random
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass

import torch

from backtalk.errors import BacktalkError
from backtalk.models.drafts import sample_drafts
from backtalk.server.batching import Batcher
from backtalk.workflows.policies import load_version
from backtalk.workflows.switching import current_version
from backtalk.workflows.workspace import Workspace

_BATCH_CHARACTERS = 4000
_PATIENCE = 0.02
_RETRY_SECONDS = 10


@dataclass(frozen=True)
class Served:
    """One request's translations, all by one version. `log_probs` are None unless they were sampled."""

    version: int
    texts: list[str]
    log_probs: list[float | None]


class Engine:
    """Making one loads the current version. `problem` says why a newer one is not being served, if so."""

    def __init__(self, workspace: Workspace):
        self._workspace, self._settings = workspace, workspace.settings.serve
        version = current_version(workspace)
        self._loaded = version, load_version(workspace, version)
        self._switching, self._failed = threading.Lock(), (version, 0.0)
        self._generator = torch.Generator().manual_seed(random.getrandbits(63))
        self.problem: str | None = None
        self.batcher = Batcher("translation", self._work, self._settings.max_queue_length, _BATCH_CHARACTERS, _PATIENCE)

    @property
    def version(self) -> int:
        return self._loaded[0]

    def translate(self, texts: list[str], may_sample: bool) -> Future[Served]:
        sampled = may_sample and random.random() < self._settings.sample_share
        return self.batcher.submit((texts, sampled), sum(len(text) + 1 for text in texts))

    def follow(self) -> None:
        """Load the current version if it is another. The old one serves until then, and goes on if that fails."""
        with self._switching:
            version = current_version(self._workspace)
            if version == self.version:
                self.problem = None
            elif self._failed[0] != version or time.monotonic() - self._failed[1] > _RETRY_SECONDS:
                try:
                    self._loaded, self.problem = (version, load_version(self._workspace, version)), None
                except BacktalkError as error:
                    self._failed = version, time.monotonic()
                    self.problem = f"Version {version} is current, but {self.version} is being served. {error}"
                self._workspace.progress.note(self.problem or f"Serving version {version}.")

    def _work(self, jobs: list[tuple[list[str], bool]]) -> list[Served]:
        version, policy = self._loaded
        best = iter(policy.translate([text for texts, sampled in jobs if not sampled for text in texts]))
        lines = [policy.split(text) for texts, sampled in jobs if sampled for text in texts]
        drafts = iter(sample_drafts(policy, lines, self._generator, self._settings.sample_temperature, 1))
        results = []
        for texts, sampled in jobs:
            if sampled:
                own = [next(drafts)[0] for _ in texts]
                results.append(Served(version, [draft.text for draft in own], [draft.log_prob for draft in own]))
            else:
                results.append(Served(version, [next(best).text for _ in texts], [None] * len(texts)))
        return results
