"""Other translations of a text, from the model's beam. They go through the same pipeline as the best translation."""

from collections.abc import Sequence
from dataclasses import replace

from backtalk.models.converted.served import ServedTranslator
from backtalk.progress import ProgressCallback
from backtalk.text.segments import Segmenter
from backtalk.translation.checks import Output
from backtalk.translation.engine import Engine
from backtalk.translation.local_engine import LocalEngine
from backtalk.translation.pipeline import Knowledge, MatchedTranslation, Pipeline

# The beam also holds the best translation, and may hold a defective one.
_SPARE_HYPOTHESES = 2


class _Hypotheses(Engine):
    """Answers with each sentence's hypothesis of the rank `rank`. Each sentence is searched once for all ranks."""

    def __init__(self, engine: LocalEngine, width: int):
        super().__init__(engine.settings, engine.context)
        self._engine, self._width, self._beams, self.rank = engine, width, dict[str, list[Output]](), 0

    @property
    def segmenter(self) -> Segmenter:
        return self._engine.segmenter

    def support(self, sentences: Sequence[str], translations: Sequence[str]) -> list[list[float]]:
        return self._engine.support(sentences, translations)

    def translate(self, sentences: Sequence[str]) -> list[str]:
        return [text for text, _ in self.search(sentences, 1, lambda share: None)]

    def search(self, sentences: Sequence[str], beam: int, advance: ProgressCallback) -> list[Output]:
        if not isinstance(model := self._engine.model, ServedTranslator):
            # The search on torch returns only its best output, which often differs between beam sizes.
            return self._engine.search(sentences, self.rank + 1, advance)
        new = [each for each in dict.fromkeys(sentences) if each not in self._beams]
        self._beams.update(zip(new, model.beams(new, self._width), strict=True))
        return [(self._beams[each][: self.rank + 1] or [("", False)])[-1] for each in sentences]


def find_alternatives(pipeline: Pipeline, text: str, html: bool, best: MatchedTranslation, count: int) -> list[str]:
    """Return up to `count` translations that differ from `best`, and have no warning that it lacks.

    The glossary applies, and the memory does not. Only a local model has alternatives.
    """
    if not isinstance(pipeline.engine, LocalEngine):
        return []
    engine, knowledge = (
        _Hypotheses(pipeline.engine, count + _SPARE_HYPOTHESES),
        Knowledge(None, pipeline.knowledge().glossary),
    )
    ranked, found = replace(pipeline, engine=engine, knowledge=lambda: knowledge), list[str]()
    while len(found) < count and engine.rank < count + _SPARE_HYPOTHESES:
        (each,) = ranked.translate([text], html=[html])
        if each.text not in (best.text, *found) and set(each.warnings) <= set(best.warnings):
            found.append(each.text)
        engine.rank += 1
    return found
