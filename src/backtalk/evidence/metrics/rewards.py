"""Rewards that need no model: sentence metrics, query recall, and a user's function."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from backtalk.errors import InputError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.metrics.bleu_chrf_ter import Bleu
from backtalk.evidence.metrics.metric import Metric
from backtalk.evidence.metrics.plugins import call_for_number
from backtalk.feedback.queries import query_recall
from backtalk.feedback.teachers import RewardContext

METRIC_REWARDS = ("bleu", "gleu", "chrf", "ter")


@dataclass(frozen=True)
class MetricReward:
    """A reward from 0 to 1: the sentence score against the references. For TER, it is max(0, 1 - TER)."""

    metric: Metric

    @classmethod
    def named(cls, name: str, language: str) -> "MetricReward":
        return cls(get_metric(name, language))

    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        counts = self.metric.statistics(translations, [context.references for context in contexts])
        scores = (self.metric.smoothed(counts) if isinstance(self.metric, Bleu) else self.metric.score(counts)) / 100
        return [float(score) for score in (scores if self.metric.higher_is_better else 1 - scores).clip(0, 1)]


@dataclass(frozen=True)
class QueryRecall:
    """A reward from 0 to 1: the share of a query's words that occur in the translation, averaged over queries."""

    soft: bool = False

    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        return [
            fmean(query_recall(query, translation, soft=self.soft) for query in context.queries)
            for context, translation in zip(contexts, translations, strict=True)
        ]


class FunctionReward:
    """A user's `function(source, translation[, reference])`. With several references, the best value counts."""

    def __init__(self, name: str, function: Callable[..., float]):
        self._name, self._function = name, function
        arities = [count for count in (2, 3) if _takes(function, count)]
        if not arities:
            raise InputError(
                f"The reward `{name}` must take (source, translation) or (source, translation, reference)."
            )
        self.needs_references = arities[0] == 3

    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        return [
            max(
                call_for_number(self._name, self._function, context.source, translation, *rest)
                for rest in ([[reference] for reference in context.references] if self.needs_references else [[]])
            )
            for context, translation in zip(contexts, translations, strict=True)
        ]


def _takes(function: Callable[..., float], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[""] * count)
    except TypeError:
        return False
    return True
