"""Scores of translations against references, with intervals and paired tests."""

from backtalk.evidence.metrics.bleu_chrf_ter import length_ratio
from backtalk.evidence.metrics.metric import Metric
from backtalk.evidence.metrics.registry import METRICS, get_metric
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
