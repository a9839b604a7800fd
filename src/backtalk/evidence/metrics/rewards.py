"""Rewards that need no model: sentence metrics, query recall, and a user's function."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from backtalk.errors import InputError
from backtalk.evidence.metrics.bleu_chrf_ter import Bleu
from backtalk.evidence.metrics.metric import Metric
from backtalk.evidence.metrics.plugins import call_for_number
from backtalk.evidence.metrics.registry import get_metric
from backtalk.feedback.queries import query_recall
from backtalk.feedback.rewards import RewardContext

METRIC_REWARDS = ("bleu", "gleu", "chrf", "ter")


@dataclass(frozen=True)
class MetricReward:
    """A sentence's score against its references, from 0 to 1. TER gives 1 - TER, and no less than 0."""

    metric: Metric

    @classmethod
    def named(cls, name: str, language: str) -> "MetricReward":
        return cls(get_metric(name, language))

    def __call__(self, goals: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        counts = self.metric.statistics(translations, [goal.references for goal in goals])
        scores = (self.metric.smoothed(counts) if isinstance(self.metric, Bleu) else self.metric.score(counts)) / 100
        return [float(score) for score in (scores if self.metric.higher_is_better else 1 - scores).clip(0, 1)]


@dataclass(frozen=True)
class QueryRecall:
    """The mean share of a query's words that the translation holds."""

    soft: bool = False

    def __call__(self, goals: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        return [
            fmean(query_recall(query, translation, soft=self.soft) for query in goal.queries)
            for goal, translation in zip(goals, translations, strict=True)
        ]


class FunctionReward:
    """`function(source, translation)`, or `function(source, translation, reference)` for the best reference."""

    def __init__(self, name: str, function: Callable[..., float]):
        self._name, self._function = name, function
        fitting = [count for count in (2, 3) if _takes(function, count)]
        if not fitting:
            raise InputError(
                f"The reward `{name}` must take (source, translation) or (source, translation, reference)."
            )
        self.needs_references = fitting[0] == 3

    def __call__(self, goals: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        return [
            max(
                call_for_number(self._name, self._function, goal.source, translation, *rest)
                for rest in ([[reference] for reference in goal.references] if self.needs_references else [[]])
            )
            for goal, translation in zip(goals, translations, strict=True)
        ]


def _takes(function: Callable[..., float], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[""] * count)
    except TypeError:
        return False
    return True
