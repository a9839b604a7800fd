"""Scores of translations against references, with intervals and paired tests."""

from backtalk.metrics.metric import Metric
from backtalk.metrics.registry import METRICS, get_metric
from backtalk.metrics.significance import approximate_randomisation, bootstrap_interval, paired_interval
from backtalk.metrics.surface import length_ratio

__all__ = [
    "METRICS",
    "Metric",
    "approximate_randomisation",
    "bootstrap_interval",
    "get_metric",
    "length_ratio",
    "paired_interval",
]
