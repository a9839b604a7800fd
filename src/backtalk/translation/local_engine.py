"""A local model as an engine. It runs on CTranslate2 if it can be converted, and otherwise on torch."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ctranslate2 import __version__ as decoder_version
from filelock import FileLock

from backtalk.models.converted.decoder import ConvertedTranslator, device_name
from backtalk.models.converted.served import ServedTranslator
from backtalk.models.translator import TokenTranslator
from backtalk.progress import ProgressCallback
from backtalk.storage.atomic import new_folder
from backtalk.text.segments import Segmenter
from backtalk.text.terms import Glossary
from backtalk.translation.engine import Engine, LackingTerms, Objections, cache_key
from backtalk.translation.terminology import search_with_terms

if TYPE_CHECKING:
    from backtalk.models.neighbours import NeighbourDecoder
    from backtalk.models.policy import Policy
    from backtalk.translation.memory import Memory, Remembered

# Increase this when a change to the code invalidates converted models or cached translations.
_CACHE_FORMAT = 3
_UNCONVERTIBLE_FILE = "unconvertible.txt"
_REFERENCE_SENTENCES = 32


class LocalEngine(Engine):
    """The model is loaded on first use. torch is imported only to convert it, or to run it if conversion fails."""

    _conversion_failed = False
    _neighbours: "NeighbourDecoder | None" = None

    def translate(self, sentences: Sequence[str]) -> list[str]:
        return [text for text, _ in self.search(sentences, 1, lambda share: None)]

    def search(self, sentences: Sequence[str], beam: int, advance: ProgressCallback) -> list[tuple[str, bool]]:
        return self.model.decode_sentences(sentences, beam, advance)

    def alternatives(self, sentence: str, count: int, objections: Objections) -> list[tuple[str, bool]]:
        return self.model.alternatives(sentence, count, objections.words)

    def support(self, sentences: Sequence[str], translations: Sequence[str]) -> list[list[float]]:
        return self.model.support(sentences, translations)

    def search_with_examples(
        self,
        sentences: Sequence[str],
        examples: Sequence[Sequence["Remembered"]],
        memory: "Memory | None",
        beam: int,
        trust: float,
    ) -> list[tuple[str, bool] | None]:
        """This runs on torch, because CTranslate2 gives no access to the decoder's states."""
        from backtalk.models.neighbours import NeighbourDecoder
        from backtalk.models.network.int8 import as_served

        first = memory.first_sentences(_REFERENCE_SENTENCES) if memory else []
        reference = [(each.source, each.translation) for each in first]
        plain = [[(each.source, each.translation, each.similarity) for each in found] for found in examples]
        with as_served(self.policy.model, self.settings.serving):
            if self._neighbours is None or self._neighbours.reference != reference:
                self._neighbours = NeighbourDecoder(self.policy, reference)
            return self._neighbours.translate(sentences, plain, beam, trust)

    def search_with_terms(self, sentences: Sequence[LackingTerms], glossary: Glossary) -> list[tuple[str, ...] | None]:
        return [*search_with_terms(self.policy, sentences, glossary)]

    @cached_property
    def policy(self) -> "Policy":
        """The model on torch, which near matches and the constrained search for terms need."""
        from backtalk.models.policy import Policy

        return self.model if isinstance(self.model, Policy) else self.context.load_policy()

    @property
    def key(self) -> str:
        return cache_key(super().key, _CACHE_FORMAT, decoder_version, device_name(), self._conversion_failed)

    @property
    def segmenter(self) -> Segmenter:
        return self.model.segmenter

    @cached_property
    def model(self) -> TokenTranslator:
        if self.settings.serving == "torch":
            return self.context.load_policy()
        self.context.cache_folder.mkdir(exist_ok=True)
        if self.context.temporary:
            with TemporaryDirectory(dir=self.context.cache_folder) as scratch:
                return self._load(Path(scratch, "model"))
        return self._load(self.context.cache_folder / self.key)

    def convert(self, policy: "Policy") -> None:
        """Convert the model while its weights are already loaded, unless it has been converted before."""
        if self.settings.serving != "torch":
            self._convert(policy, self.context.cache_folder / self.key)

    def _load(self, folder: Path) -> TokenTranslator:
        policy = None
        if not folder.exists():
            self._convert(policy := self.context.load_policy(), folder)
        self._conversion_failed = not folder.exists()
        try:
            if folder.exists() and not (folder / _UNCONVERTIBLE_FILE).exists():
                translator = ConvertedTranslator if self.context.in_bulk else ServedTranslator
                return translator(folder, in_bulk=self.context.in_bulk, note=self.context.note)
        except Exception:
            # Three libraries read the folder, and each raises different errors. Convert again if it is damaged.
            if policy is not None:
                raise
            shutil.rmtree(folder, ignore_errors=True)
            return self._load(folder)
        return policy or self.context.load_policy()

    def _convert(self, policy: "Policy", folder: Path) -> None:
        """Convert the model. An unsupported model is remembered, but a failure such as low memory is retried later."""
        from backtalk.models.converted.converting import ConversionFailed, Unconvertible, convert

        name = self.context.name.capitalize()
        note = (lambda message: None) if self.context.temporary else self.context.note
        with FileLock(folder.with_suffix(".lock")):
            if folder.exists():
                return
            try:
                with new_folder(folder) as temporary:
                    convert(policy, temporary, self.settings.serving)
            except Unconvertible as reason:
                with new_folder(folder) as temporary:
                    (temporary / _UNCONVERTIBLE_FILE).write_text(str(reason), encoding="utf-8")
                note(f"{name} runs on torch, as CTranslate2 cannot run it: {reason}.")
            except ConversionFailed as failure:
                note(
                    f"{name} runs on torch for now, as converting it for CTranslate2 failed: {failure}. "
                    "Converting is tried again when the version is next loaded."
                )
