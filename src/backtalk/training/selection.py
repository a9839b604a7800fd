"""The score by which a checkpoint is picked."""

from collections.abc import Mapping, Sequence

from backtalk.metrics import get_metric
from backtalk.models.translator import Translator


def chrf_on(translator: Translator, references: Mapping[str, Sequence[str]]) -> float:
    texts = [translation.text for translation in translator.translate(list(references))]
    return get_metric("chrF", translator.target_language).overall(texts, list(references.values()))
