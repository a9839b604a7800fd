"""A converted model in a server. Projects share equal weights, and a search can return its whole beam."""

import hashlib
import threading
from collections.abc import Sequence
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

    def _load(self, folder: Path, device: str, in_bulk: bool) -> None:
        key = (device, in_bulk, *_digests(folder))
        with _loading:
            if (loaded := _loaded.get(key)) is None:
                super()._load(folder, device, in_bulk)
                loaded = _loaded[key] = _Loaded(self._model)
        self._shared, self._model = loaded, loaded.model

    def beams(self, sentences: Sequence[str], width: int) -> list[list[tuple[str, bool]]]:
        """Return each sentence's `width` best outputs, best first, each with whether it is complete."""
        return [self._beam(sentence, width) for sentence in sentences]

    def _beam(self, sentence: str, width: int) -> list[tuple[str, bool]]:
        prompt, prefix = self.prompt(sentence), list(map(str, self._template.start[1:]))
        tokens, limit = [list(map(str, prompt))], self.default_limits([prompt])[0]
        options = {"beam_size": width, "num_hypotheses": width, "end_token": self.end_ids, "return_end_token": True}
        if self._template.start:
            options |= {"max_input_length": 0, "max_decoding_length": limit + len(prefix)}
            (result,) = self._model.translate_batch(tokens, target_prefix=[prefix] if prefix else None, **options)
            outputs = [list(map(int, each[len(prefix) :])) for each in result.hypotheses]
        else:
            (result,) = self._model.generate_batch(tokens, max_length=limit, include_prompt_in_result=False, **options)
            outputs = result.sequences_ids
        return [(self.text_of(sentence, each), each[-1] in self.end_ids) for each in outputs if each]
