"""Scores of translations against references, with intervals and paired tests."""

from collections.abc import Callable

from backtalk.errors import InputError
from backtalk.evidence.metrics.bleu_chrf_ter import Bleu, Chrf, Ter, length_ratio
from backtalk.evidence.metrics.gleu_meteor import Gleu, Meteor
from backtalk.evidence.metrics.metric import Metric
from backtalk.evidence.metrics.plugins import CustomMetric, load_callable, name_of
from backtalk.evidence.metrics.significance import approximate_randomisation, bootstrap_interval, paired_interval

__all__ = [
    "METRICS",
    "Metric",
    "approximate_randomisation",
    "bootstrap_interval",
    "get_metric",
    "length_ratio",
    "paired_interval",
]

_BUILT_IN: dict[str, Callable[[str], Metric]] = {
    Bleu.name: Bleu,
    Chrf.name: lambda language: Chrf(),
    Ter.name: Ter,
    Gleu.name: Gleu,
    Meteor.name: Meteor,
}
METRICS = tuple(_BUILT_IN)


def get_metric(name_or_callable: str | Callable[[str, str], float], target_language: str) -> Metric:
    """Return a metric, given a name from `METRICS` (in any case), a function, or a name `module:function`."""
    if callable(name_or_callable):
        return CustomMetric(name_of(name_or_callable), name_or_callable)
    if ":" in name_or_callable:
        return CustomMetric(name_or_callable, load_callable(name_or_callable))
    for name, build in _BUILT_IN.items():
        if name.lower() == name_or_callable.lower():
            return build(target_language)
    raise InputError(
        f"There is no metric `{name_or_callable}`. Use {', '.join(METRICS)}, or name your function as module:function."
    )
