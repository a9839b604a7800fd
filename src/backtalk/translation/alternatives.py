"""Other translations of a text, from the engine's next best outputs. They go through the same pipeline as the best."""

import math
from collections.abc import Sequence
from dataclasses import replace

from backtalk.progress import ProgressCallback
from backtalk.text.segments import Segmenter
from backtalk.translation.checks import Output
from backtalk.translation.engine import Engine, Objections
from backtalk.translation.pipeline import MatchedTranslation, Pipeline

# The engine's outputs also include the best translation, and may include a defective one.
_SPARE_HYPOTHESES = 2


class _Hypotheses(Engine):
    """Answers with each sentence's hypothesis of the rank `rank`. Each sentence is searched once for all ranks."""

    def __init__(self, engine: Engine, width: int, objections: Objections):
        super().__init__(engine.settings, engine.context)
        self._engine, self._width, self._objections = engine, width, objections
        self._outputs, self.rank = dict[str, list[Output]](), 0
        self.takes_instructions = engine.takes_instructions

    @property
    def segmenter(self) -> Segmenter:
        return self._engine.segmenter

    def support(self, sentences: Sequence[str], translations: Sequence[str]) -> list[list[float]]:
        return self._engine.support(sentences, translations)

    def translate(self, sentences: Sequence[str]) -> list[str]:
        return [text for text, _ in self.search(sentences, 1, lambda share: None)]

    def search(self, sentences: Sequence[str], beam: int, advance: ProgressCallback) -> list[Output]:
        for sentence in sentences:
            if sentence not in self._outputs:
                self._outputs[sentence] = self._engine.alternatives(sentence, self._width, self._objections)
        return [(self._outputs[each][: self.rank + 1] or [("", False)])[-1] for each in sentences]


def find_alternatives(
    pipeline: Pipeline, text: str, html: bool, best: MatchedTranslation, count: int, objections: Objections
) -> list[MatchedTranslation]:
    """Return up to `count` translations that differ from `best`, and have no warning that it lacks.

    Exact matches and the glossary apply, and near matches do not.
    """
    knowledge = replace(pipeline.knowledge(), trust=-math.inf)
    engine = _Hypotheses(pipeline.engine.informed(knowledge), count + _SPARE_HYPOTHESES, objections)
    ranked, found = replace(pipeline.alone(), engine=engine, knowledge=lambda: knowledge), {best.text: best}
    while len(found) <= count and engine.rank < count + _SPARE_HYPOTHESES:
        (each,) = ranked.translate([text], html=[html])
        if set(each.warnings) <= set(best.warnings) and not each.cut:
            found.setdefault(each.text, each)
        engine.rank += 1
    return list(found.values())[1:]
