"""A converted model in a server. Projects share equal weights."""

import hashlib
import threading
from pathlib import Path
from weakref import WeakValueDictionary

from backtalk.models.converted.decoder import ConvertedTranslator

# The files that CTranslate2 reads. The prompt and the languages are in another.
_MODEL_FILES = ("model.bin", "config.json", "*vocabulary.*")


class _Loaded:
    """Holds CTranslate2's object, which cannot be referenced weakly."""

    def __init__(self, model: object):
        self.model = model


_loaded: WeakValueDictionary[tuple[object, ...], _Loaded] = WeakValueDictionary()
_loading = threading.Lock()


def _digests(folder: Path) -> list[bytes]:
    digests = []
    for path in (path for pattern in _MODEL_FILES for path in sorted(folder.glob(pattern))):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return digests


class ServedTranslator(ConvertedTranslator):
    """Shared weights stay in memory until the last translator that uses them is gone."""

    def _load(self, folder: Path, device: str, in_parallel: bool) -> None:
        key = (device, in_parallel, *_digests(folder))
        with _loading:
            if (loaded := _loaded.get(key)) is None:
                super()._load(folder, device, in_parallel)
                loaded = _loaded[key] = _Loaded(self._model)
        self._shared, self._model = loaded, loaded.model
