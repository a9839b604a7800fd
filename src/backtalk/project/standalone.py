"""The functions of the Python API that need no project, and the type of the paths that callers give."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from backtalk.formats import ReadOptions
from backtalk.progress import Progress
from backtalk.results.effects import MixedModel
from backtalk.results.standalone import Pretrained, Reranker
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.workspace import plain_errors

StrPath = str | PathLike[str]


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


@plain_errors()
def fit_effects(
    formula: str, path: StrPath, *, encoding: str | None = None, progress: Progress | None = None
) -> MixedModel:
    """Fit a mixed-effects model, such as `"ter ~ system + (1 | sentence)"`, to a CSV or TSV file."""
    from backtalk.workflows.feedback.auditing import effects_in_file

    return effects_in_file(formula, Path(path), encoding, progress or Progress())


@plain_errors()
def pretrain(
    *paths: StrPath,
    out: StrPath,
    source_language: str,
    target_language: str,
    dev: StrPath | None = None,
    seed: int = 0,
    minutes: float | None = None,
    settings: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    progress: Progress | None = None,
) -> Pretrained:
    """Train a recurrent translation model from scratch on parallel text, and save it in the folder `out`.

    Args:
        dev: references for selecting the checkpoint. Without them, 5% of the text is held out.
        minutes: the time limit for the training itself.
    """
    from backtalk.workflows.learn.pretraining import pretrain

    learn_options = LearnOptions.of(seed=seed, minutes=minutes, overrides=settings)
    progress = progress or Progress()
    read_options = ReadOptions(source_language, target_language, encoding=encoding, note=progress.note)
    return pretrain(list(map(Path, paths)), Path(out), read_options, optional_path(dev), learn_options, progress)


@plain_errors()
def train_reranker(
    path: StrPath,
    *,
    out: StrPath,
    method: str | None = None,
    references: StrPath | None = None,
    feedback: StrPath | None = None,
    sources: StrPath | None = None,
    grammar: StrPath | None = None,
    dev: StrPath | None = None,
    dev_references: StrPath | None = None,
    start: StrPath | None = None,
    project: StrPath = ".",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    progress: Progress | None = None,
) -> Reranker:
    """Learn weights that pick the best of another system's candidates, and write them to the file `out`.

    Args:
        path: n-best lists, JSON Lines of candidates, or forests. With `grammar`, the sentences to parse.
        method: the default is `pr`, or `dc` for a log of ratings.
        references: the references from which raters' feedback is simulated.
        feedback: real feedback records, in place of `references`.
        sources: the source sentences, one per line, if `path` does not contain them.
        dev: a file like `path` for early stopping, whose references are in `dev_references`.
        start: the weights to start from.
        project: the project whose model or estimator scores the candidates, if the settings ask for that.
    """
    options = {name: value for name, value in locals().items() if name != "progress" and value is not None}
    from backtalk.workflows.learn.reranking import RerankOptions, train_reranker

    return train_reranker(RerankOptions.parse(options, "The reranker"), progress or Progress())


@plain_errors()
def rerank(
    path: StrPath,
    *,
    weights: StrPath,
    grammar: StrPath | None = None,
    project: StrPath = ".",
    encoding: str | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """Return the best candidate of each list or forest. The other arguments are those of `train_reranker`."""
    from backtalk.workflows.learn.reranking import rerank

    return rerank(Path(path), Path(weights), optional_path(grammar), Path(project), encoding, progress or Progress())
