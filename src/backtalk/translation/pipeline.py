"""The steps around an engine. Every interface and every verdict translates through them.

markup -> sentences -> masked placeholders -> engine -> restored placeholders -> corrector -> markup
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import islice
from pathlib import Path

from filelock import FileLock

from backtalk.progress import ProgressCallback
from backtalk.storage.atomic import replacing
from backtalk.text.segments import Translation
from backtalk.translation.engine import Engine, cache_key
from backtalk.translation.local_engine import LocalEngine
from backtalk.translation.markup import cut_html, join_html

ENGINES: dict[str, type[Engine]] = {"local": LocalEngine}
"""The engines, by the name that a version's manifest gives. A new engine needs a module and an entry here."""


@dataclass(frozen=True)
class PostEditor:
    """`edit` takes pairs of a source and its translation, and returns the edited translations."""

    key: str
    edit: Callable[[Sequence[tuple[str, str]]], Sequence[str]]


@dataclass(frozen=True)
class Pipeline:
    engine: Engine
    post_editor: PostEditor | None = None

    @property
    def key(self) -> str:
        """A hash of everything that the translations depend on."""
        return cache_key(self.engine.key, self.post_editor and self.post_editor.key)

    def translate(
        self,
        texts: Sequence[str],
        *,
        html: Sequence[bool] = (),
        beam: int = 1,
        advance: ProgressCallback = lambda share: None,
    ) -> list[Translation]:
        """Return a translation of each text. `html` says which texts are HTML; by default none is."""
        html = html or [False] * len(texts)
        split_texts = [cut_html(text) if is_html else [text] for text, is_html in zip(texts, html, strict=True)]
        source_lines = [line for pieces in split_texts for line in pieces[::2]]
        translated = iter(self._translate_lines(source_lines, beam, advance))
        translations = []
        for pieces, is_html in zip(split_texts, html, strict=True):
            lines = list(islice(translated, len(pieces[::2])))
            flags = (any(getattr(line, flag) for line in lines) for flag in ("repaired", "split", "cut"))
            joined = Translation(join_html(pieces, [line.text for line in lines]), *flags) if is_html else lines[0]
            translations.append(joined)
        return translations

    def _translate_lines(self, lines: Sequence[str], beam: int, advance: ProgressCallback) -> list[Translation]:
        outputs = self.engine.segmenter.translate(lines, lambda sentences: self.engine.search(sentences, beam, advance))
        if self.post_editor is None:
            return outputs
        edited = self.post_editor.edit([(line, output.text) for line, output in zip(lines, outputs, strict=True)])
        return [replace(output, text=text) for output, text in zip(outputs, edited, strict=True)]


def cached_translations(
    folder: Path,
    key: Callable[[], str],
    sources: Sequence[str],
    translate: Callable[[list[str]], dict[str, Translation]],
) -> dict[str, Translation]:
    """Look the sources up in the cache, and call `translate` for the others.

    If translating changes the key, as when a model falls back to torch, the new translations are not cached.
    """
    path = folder / f"{key()}.json"
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    known = {source: Translation(*fields) for source, fields in stored.items()}
    if missing := [source for source in dict.fromkeys(sources) if source not in known]:
        known |= translate(missing)
        if key() == path.stem:
            with FileLock(path.with_suffix(".lock")), replacing(path) as file:
                file.write(json.dumps({source: astuple(each) for source, each in known.items()}).encode())
    return {source: known[source] for source in sources}
