"""Make a machine-translation model better from user feedback, and show whether it worked.

The names in `__all__`, and the result types in `backtalk.results`, are the public API.
"""

from typing import TYPE_CHECKING

from backtalk.lazy import lazy_getattr

if TYPE_CHECKING:
    from backtalk.errors import BacktalkError, InputError
    from backtalk.feedback.record import Record, Span
    from backtalk.progress import Progress
    from backtalk.project import Project
    from backtalk.project.serving import serve
    from backtalk.project.standalone import fit_effects, pretrain, rerank, train_reranker

__all__ = [
    "BacktalkError",
    "InputError",
    "Progress",
    "Project",
    "Record",
    "Span",
    "fit_effects",
    "pretrain",
    "rerank",
    "serve",
    "train_reranker",
]
_NAMES_BY_MODULE = {
    "errors": ("BacktalkError", "InputError"),
    "feedback.record": ("Record", "Span"),
    "progress": ("Progress",),
    "project": ("Project",),
    "project.serving": ("serve",),
    "project.standalone": ("fit_effects", "pretrain", "rerank", "train_reranker"),
}

if not TYPE_CHECKING:
    __getattr__ = lazy_getattr(__name__, _NAMES_BY_MODULE)
