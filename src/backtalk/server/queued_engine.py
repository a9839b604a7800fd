"""A local engine as the server's requests use it: through the cache and the model's queue."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from typing import Self

from backtalk.progress import ProgressCallback
from backtalk.server.model_queue import ItemT, ModelQueue, Operation, ResultT
from backtalk.server.recent_outputs import OutputCache, RecentOutputs
from backtalk.text.segments import Segmenter
from backtalk.text.terms import Glossary
from backtalk.translation.checks import Output
from backtalk.translation.engine import Engine, LackingTerms, Objections
from backtalk.translation.memory import Memory, Remembered
from backtalk.translation.pipeline import Knowledge, PostEditor

# These run on torch. The search for terms also decodes two versions of each sentence with a wide beam.
_TORCH_COST, _TERMS_COST = 2, 8

Sampler = Callable[[Sequence[str]], list[tuple[str, float]]]
"""Returns a sampled translation of each text, with its log-probability."""


class QueuedEngine(Engine):
    """Any number of threads may use it, and only the queue's thread runs `engine`.

    An output is cached under everything that the model was given for it. The memory, the glossary and retry are still
    asked for every text, so a change to them leads to another call, and no cached output can become stale.
    """

    def __init__(self, engine: Engine, queue: ModelQueue, recent: RecentOutputs):
        super().__init__(engine.settings, engine.context)
        self.engine, self._queue, self._recent = engine, queue, recent
        self.takes_instructions = engine.takes_instructions
        # Stands for the engine in the cache's keys, which must not keep a replaced model in memory.
        self._identity = object()
        self._cache: OutputCache | None = None

    @property
    def segmenter(self) -> Segmenter:
        return self.engine.segmenter

    def informed(self, knowledge: Knowledge) -> Self:
        """A pipeline calls this before it translates. Only the engine that is returned uses the cache."""
        informed = copy(self)
        if (engine := self.engine.informed(knowledge)) is self.engine:
            informed._cache = self._recent.cache
        else:
            informed.engine, informed._identity = engine, object()
        return informed

    def translate(self, sentences: Sequence[str]) -> list[str]:
        return [text for text, _ in self.search(sentences, 1, lambda share: None)]

    def search(self, sentences: Sequence[str], beam: int, advance: ProgressCallback) -> list[Output]:
        def run(items: list[tuple[str]]) -> list[Output]:
            return self.engine.search([each for (each,) in items], beam, lambda share: None)

        return self._cached(self._operation(("search", beam), run, beam), list(zip(sentences)))

    def search_again(self, sentences: Sequence[str], beam: int) -> list[Output]:
        def run(items: list[tuple[str]]) -> list[Output]:
            return self.engine.search_again([each for (each,) in items], beam)

        return self._cached(self._operation(("search again", beam), run, beam), list(zip(sentences)))

    def search_with_examples(
        self,
        sentences: Sequence[str],
        examples: Sequence[Sequence[Remembered]],
        memory: Memory | None,
        beam: int,
        trust: float,
    ) -> list[Output | None]:
        def run(items: list[tuple[str, tuple[Remembered, ...]]]) -> list[Output | None]:
            some, their_examples = zip(*items, strict=True)
            return self.engine.search_with_examples(some, their_examples, memory, beam, trust)

        key = "examples", beam, trust, memory and memory.revision
        items = list(zip(sentences, map(tuple, examples), strict=True))
        return self._cached(self._operation(key, run, _TORCH_COST * beam), items)

    def search_with_terms(self, sentences: Sequence[LackingTerms], glossary: Glossary) -> list[tuple[str, ...] | None]:
        def run(items: list[LackingTerms]) -> list[tuple[str, ...] | None]:
            return self.engine.search_with_terms(items, glossary)

        return self._cached(self._operation(("terms", glossary), run, _TERMS_COST), sentences)

    def support(self, sentences: Sequence[str], translations: Sequence[str]) -> list[list[float]]:
        def run(items: list[tuple[str, str]]) -> list[list[float]]:
            return self.engine.support(*zip(*items, strict=True))

        return self._queue.run(self._operation("support", run, 1), list(zip(sentences, translations, strict=True)))

    def alternatives(self, sentence: str, count: int, objections: Objections) -> list[Output]:
        def run(items: list[tuple[str]]) -> list[list[Output]]:
            return [self.engine.alternatives(each, count, objections) for (each,) in items]

        # The searches of several requests gain nothing from one batch.
        return self._queue.run(self._operation(object(), run, count), [(sentence,)])[0]

    def queued_editor(self, editor: PostEditor) -> PostEditor:
        operation = self._operation("edit", editor.edit, _TORCH_COST)
        return PostEditor(editor.key, lambda pairs: self._queue.run(operation, pairs))

    def queued_sampler(self, sample: Sampler) -> Sampler:
        """Equal texts get separate samples."""

        def run(items: list[tuple[str, object]]) -> list[tuple[str, float]]:
            return sample([text for text, _ in items])

        operation = self._operation("sample", run, _TORCH_COST)
        return lambda texts: self._queue.run(operation, [(text, object()) for text in texts])

    def _operation(
        self, key: Hashable, run: Callable[[list[ItemT]], Sequence[ResultT]], cost: int
    ) -> Operation[ItemT, ResultT]:
        return Operation((self._identity, key), run, cost)

    def _cached(self, operation: Operation[ItemT, ResultT], items: Sequence[ItemT]) -> list[ResultT]:
        if self._cache is None:
            return self._queue.run(operation, items)
        keys: list[Hashable] = [(operation.key, hashlib.sha256(ascii(item).encode()).digest()) for item in items]
        outputs = self._cache.find(keys)
        if new := {key: item for key, item in zip(keys, items, strict=True) if key not in outputs}:
            outputs |= (made := dict(zip(new, self._queue.run(operation, [*new.values()]), strict=True)))
            self._cache.add(made)
        return [outputs[key] for key in keys]
