"""The model behind the server: it translates in batches, and follows the current version."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice

from backtalk.errors import cause_of
from backtalk.models.translator import Translator
from backtalk.server.batching import Batcher
from backtalk.workflows.switching import current_version
from backtalk.workflows.translators import load_translator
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
class _Loaded:
    """`sample` gives each text's sampled translation with its log-probability."""

    version: int
    translator: Translator
    sample: Callable[[Sequence[str]], list[tuple[str, float]]] | None


class Engine:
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

    def translate(self, texts: list[str], may_sample: bool) -> Future[Served]:
        sampled = may_sample and random.random() < self._settings.sample_share
        return self.batcher.submit((texts, sampled), sum(len(text) + 1 for text in texts))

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
        translator = load_translator(self._workspace, version, in_bulk=False)
        if not self._settings.sample_share:
            return _Loaded(version, translator, None)
        # Only sampling needs torch.
        from backtalk.models.drafts import sampler
        from backtalk.models.policy import Policy
        from backtalk.workflows.policies import load_version

        policy = translator if isinstance(translator, Policy) else load_version(self._workspace, version)
        return _Loaded(version, translator, sampler(policy, self._settings.sample_temperature, random.getrandbits(63)))

    def _work(self, jobs: list[tuple[list[str], bool]]) -> list[Served]:
        loaded = self._loaded
        plain, varied = ([text for texts, own in jobs if own == sampled for text in texts] for sampled in (False, True))
        written: dict[bool, Iterator[tuple[str, float | None]]] = {
            False: ((each.text, None) for each in loaded.translator.translate(plain)),
            True: iter(loaded.sample(varied) if loaded.sample else ()),
        }
        shares = (list(islice(written[sampled], len(texts))) for texts, sampled in jobs)
        return [Served(loaded.version, [text for text, _ in own], [each for _, each in own]) for own in shares]
