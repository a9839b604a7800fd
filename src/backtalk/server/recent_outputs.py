"""The cache of a local model's recent outputs."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from datetime import timedelta
from typing import Any

from backtalk.storage.database.keys import load_value
from backtalk.workflows.workspace import Workspace

_MOST_OUTPUTS = 20_000


class OutputCache:
    """Drops the output that has been unused for longest. Any number of threads may use it."""

    def __init__(self) -> None:
        self._outputs, self._lock = OrderedDict[Hashable, Any](), threading.Lock()

    def __len__(self) -> int:
        return len(self._outputs)

    def find(self, keys: list[Hashable]) -> dict[Hashable, Any]:
        with self._lock:
            found = {key: self._outputs[key] for key in keys if key in self._outputs}
            for key in found:
                self._outputs.move_to_end(key)
        return found

    def add(self, outputs: dict[Hashable, Any]) -> None:
        with self._lock:
            self._outputs.update(outputs)
            while len(self._outputs) > _MOST_OUTPUTS:
                self._outputs.popitem(last=False)


class RecentOutputs:
    """Holds a project's `cache`, and replaces it when its texts may no longer be kept.

    A request keeps the cache that it started with. So one that is under way during an erasure cannot put erased text
    into the new cache.
    """

    def __init__(self, workspace: Workspace):
        self._workspace, self.cache = workspace, OutputCache()
        self._retention_days = workspace.settings.serve.retention_days
        self._started, self._last_erasure = time.monotonic(), self._load_last_erasure()

    def forget_if_due(self) -> None:
        """Start afresh after an erasure by any process, and after `retention_days`."""
        if (time.monotonic() - self._started) / timedelta(days=1).total_seconds() >= self._retention_days:
            self.cache, self._started = OutputCache(), time.monotonic()
        if (erasure := self._load_last_erasure()) != self._last_erasure:
            self.cache, self._last_erasure = OutputCache(), erasure

    def _load_last_erasure(self) -> str | None:
        with self._workspace.database.reading() as connection:
            return load_value(connection, "last erasure")
