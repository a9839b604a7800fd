"""`rerank train` and `rerank apply`. torch is imported only if a project's model or estimator scores the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import numpy as np
from pydantic import Field, ValidationError

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.metrics.metric import Floats
from backtalk.feedback.record import Record
from backtalk.formats.sources import records_of
from backtalk.learning.loglinear.bandits import BANDITS
from backtalk.learning.loglinear.corpus import Corpus
from backtalk.learning.loglinear.logged import FROM_RATINGS
from backtalk.learning.loglinear.matching import Finder, casing_differs, lines_for, references_for
from backtalk.learning.loglinear.readers.jsonl import Scorer
from backtalk.learning.loglinear.readers.weights import Weights
from backtalk.learning.loglinear.space import Candidates, Space
from backtalk.learning.loglinear.tuning import METHODS, Feedback, find_dense, tune
from backtalk.progress import Progress
from backtalk.results.standalone import Gain, Reranker
from backtalk.settings import RaterSettings, RerankSettings, Section
from backtalk.workflows.workspace import Workspace

Pairs = Sequence[tuple[str, str]]


def scorers_for(settings: RerankSettings, project: Path, progress: Progress) -> dict[str, Scorer]:
    wanted = {"version": (settings.version, _log_probabilities), "estimator": (settings.estimator, _estimates)}
    return {
        name: partial(score, Workspace(project, progress), number)
        for name, (number, score) in wanted.items()
        if number is not None
    }


def _log_probabilities(workspace: Workspace, version: int, pairs: Pairs) -> list[float]:
    """Per token. A text that the model cannot read gets the lowest of the others."""
    from backtalk.workflows.judge.held_out_outputs import score_records
    from backtalk.workflows.versions.weights import load_version

    records = {at: Record(source=source, translation=text) for at, (source, text) in enumerate(pairs) if source.strip()}
    readings = score_records(load_version(workspace, version), records)
    means = {at: fmean(reading.log_probs) for (at, _), reading in readings.items()}
    lowest = min(means.values(), default=0.0)
    return [means.get(at, lowest) for at in range(len(pairs))]


def _estimates(workspace: Workspace, number: int, pairs: Pairs) -> list[float]:
    from backtalk.workflows.learn.estimators import estimate_pairs

    return estimate_pairs(workspace, pairs, number)


_FEWEST_TO_HOLD_OUT, _HELD_OUT_SHARE, _MOST_HELD_OUT = 1000, 0.2, 1000

References = Sequence[Sequence[str]]


class RerankOptions(Section):
    """The arguments of `train_reranker`."""

    path: Path
    out: Path
    method: str | None = None
    references: Path | None = None
    feedback: Path | None = None
    sources: Path | None = None
    grammar: Path | None = None
    dev: Path | None = None
    dev_references: Path | None = None
    start: Path | None = None
    project: Path = Path()
    encoding: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**62)] = 0
    settings: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class _Part:
    """Sentences and, unless they come with a log, their references."""

    spaces: Sequence[Space] = ()
    references: References = ()

    def bleu(self, weights: Floats, settings: RerankSettings) -> float:
        fold = str.lower if settings.ignore_case else str
        texts = [fold(each.translate(weights)) for each in self.spaces]
        return get_metric("BLEU", settings.language).overall(texts, [list(map(fold, r)) for r in self.references])

    def gain(self, before: Floats, after: Floats, settings: RerankSettings) -> Gain | None:
        if not self.references:
            return None
        return Gain(len(self.spaces), self.bleu(before, settings), self.bleu(after, settings))


def train_reranker(brief: RerankOptions, progress: Progress) -> Reranker:
    settings, habits = _check(brief)
    given = Weights.read(brief.start).weights if brief.start else None
    corpus = Corpus(settings, brief.grammar, scorers_for(settings, brief.project, progress), progress, brief.encoding)
    spaces, options = _read(brief, corpus), formats.ReadOptions("und", settings.language, encoding=brief.encoding)
    if brief.references:
        method = brief.method or "pr"
        feedback = Feedback(references_for(spaces, brief.path, brief.references, options), habits)
    else:
        method, spaces, feedback = _from_records(brief, spaces, Feedback((), habits), options, progress)
    train, held = _hold_out(brief, corpus, _Part(spaces, feedback.references), options)
    feedback = replace(feedback, references=train.references)

    start = corpus.features.vector(given or corpus.opinion(train.spaces))
    if given and not start.any():
        raise InputError(f"{brief.start} names none of the features, such as {_some(list(corpus.features.numbers))}.")
    settings = _settle_case(settings, start, train if train.references else held, progress)
    dense = find_dense(train.spaces, corpus.features)
    evaluate = partial(held.bleu, settings=settings) if held.spaces else None
    with progress.task(f"Learning from {len(train.spaces):,} sentences, by {method}") as advance:
        outcome = tune(method, train.spaces, feedback, start, dense, settings, brief.seed, evaluate, advance)
    if not outcome.chosen_update:
        progress.note("No round beat the starting weights on the held-out sentences, so those were written.")

    names = np.array(list(corpus.features.numbers), dtype=object)
    learned = {name: float(value) for name, value in zip(names, outcome.weights, strict=True) if value}
    simulated = feedback.log is None and method != "full"
    everywhere = [each for each in names[dense] if each in learned]
    Weights(method=method, simulated=simulated, settings=settings, dense=everywhere, weights=learned).write(brief.out)
    tuned, held_out = (part.gain(start, outcome.weights, settings) for part in (train, held))
    counts = len(learned), outcome.judgements, outcome.updates, outcome.chosen_update
    return Reranker(method, brief.out.resolve(), *counts, tuned, held_out, outcome.convergence, simulated)


def rerank(
    path: Path, weights: Path, grammar: Path | None, project: Path, encoding: str | None, progress: Progress
) -> list[str]:
    saved = Weights.read(weights)
    corpus = Corpus(saved.settings, grammar, scorers_for(saved.settings, project, progress), progress, encoding)
    spaces = corpus.read(path)
    vector = corpus.features.vector(saved.weights)
    lacking = [name for name in saved.dense if name not in corpus.features.numbers]
    if 2 * len(lacking) > len(saved.dense) or (saved.weights and not vector.any()):
        raise InputError(
            f"{path} lacks the features {_some(lacking or list(saved.weights))}. {weights} is for another system."
        )
    if lacking:
        progress.note(f"{path} lacks the features {_some(lacking)}, which count as 0.")
    return [space.translate(vector) for space in spaces]


def _read(brief: RerankOptions, corpus: Corpus) -> list[Space]:
    spaces = corpus.read(brief.path)
    if brief.sources:
        for space, source in zip(
            spaces, lines_for(spaces, brief.path, brief.sources, "sources", brief.encoding), strict=False
        ):
            if isinstance(space, Candidates):
                space.source = source
    return spaces


def _hold_out(brief: RerankOptions, corpus: Corpus, whole: _Part, options: formats.ReadOptions) -> tuple[_Part, _Part]:
    """Return what is learned from, and what stops the learning."""
    if brief.dev and brief.dev_references:
        dev = corpus.read(brief.dev)
        return whole, _Part(dev, references_for(dev, brief.dev, brief.dev_references, options))
    if len(whole.references) < _FEWEST_TO_HOLD_OUT:
        return whole, _Part()
    cut = len(whole.spaces) - min(_MOST_HELD_OUT, int(_HELD_OUT_SHARE * len(whole.spaces)))
    return _Part(whole.spaces[:cut], whole.references[:cut]), _Part(whole.spaces[cut:], whole.references[cut:])


def _check(brief: RerankOptions) -> tuple[RerankSettings, RaterSettings]:
    if brief.method not in (None, *METHODS):
        raise InputError(f"There is no method `{brief.method}` for reranking. Choose from {', '.join(METHODS)}.")
    if (brief.references is None) == (brief.feedback is None):
        raise InputError("Give either --references, for simulated raters, or --feedback, with real records.")
    if (brief.dev is None) != (brief.dev_references is None):
        raise InputError("--dev and --dev-references go together.")
    if brief.out.is_dir() or not brief.out.parent.is_dir():
        raise InputError(f"--out must name a file in a folder that exists, not {brief.out}.")
    inputs = brief.model_dump(exclude={"out", "start"}).values()
    if brief.out.resolve() in [each.resolve() for each in inputs if isinstance(each, Path)]:
        raise InputError(f"--out would overwrite {brief.out}, which is read. Choose another name.")
    if brief.out.exists() and brief.out.stat().st_size and not _holds_our_weights(brief.out):
        raise InputError(f"{brief.out} exists, and holds no weights that `rerank train` wrote. Choose another name.")
    habits = {name: value for name, value in brief.settings.items() if name in RaterSettings.model_fields}
    own = {name: value for name, value in brief.settings.items() if name not in habits}
    return RerankSettings.parse(own, "--set"), RaterSettings.parse({"metric": "bleu"} | habits, "--set")


def _from_records(
    brief: RerankOptions, spaces: list[Space], blank: Feedback, options: formats.ReadOptions, progress: Progress
) -> tuple[str, list[Space], Feedback]:
    """Ratings serve `dpm` and `dc`, and choices `pr`. Corrections are references, which serve all."""
    assert brief.feedback is not None
    records = dict(enumerate(records_of(row for file in formats.read([brief.feedback], options) for row in file.rows)))
    finder = Finder(spaces)
    ratings, choices = list(finder.ratings(records)), list(finder.choices(records))
    corrections = list(finder.corrections(records))
    method = brief.method or ("full" if corrections else "dc" if len(ratings) >= len(choices) else "pr")
    logged = ratings if method in FROM_RATINGS else choices if method == "pr" else []
    used = sum(len(numbers) for _, numbers in logged) or len(corrections)
    if not used:
        needs = "choices or corrections" if method == "pr" else "corrections" if method in BANDITS else "ratings"
        raise InputError(
            f"`{method}` needs {needs} of the candidates, and {brief.feedback} has {len(ratings):,} rated candidates, "
            f"{len(choices):,} compared pairs and {len(corrections):,} corrections that match {brief.path}. "
            "Ratings go with `dpm` or `dc`. If the lists have no sources, give them with --sources."
        )
    if used < len(records):
        progress.note(
            f"{len(records) - used:,} of {len(records):,} records match no candidate, or are of another kind."
        )
    if logged:
        if method in FROM_RATINGS and len({entry.reward for entry, _ in logged}) < 2:
            raise InputError(f"All ratings in {brief.feedback} are equal, so they favour no candidate.")
        return method, spaces, replace(blank, log=[entry for entry, _ in logged])
    references: dict[int, list[str]] = {}
    for at, text, _ in corrections:
        references.setdefault(at, []).append(text)
    return method, [spaces[at] for at in references], replace(blank, references=list(references.values()))


def _settle_case(settings: RerankSettings, start: Floats, part: _Part, progress: Progress) -> RerankSettings:
    if settings.ignore_case is not None or not part.references:
        return settings
    if not (lower := casing_differs(part.spaces, start, part.references)):
        return settings
    progress.note(
        f"The casing differs: the {lower} are in lower case, and the other side is not. Both are compared in lower "
        "case; --set ignore_case=false compares them as they are."
    )
    return settings.model_copy(update={"ignore_case": True})


def _some(names: Sequence[str]) -> str:
    return ", ".join(f"`{name[:40]}`" for name in names[:5])


def _holds_our_weights(path: Path) -> bool:
    try:
        return {"format", "method"} <= Weights.model_validate_json(path.read_bytes()).model_fields_set
    except ValidationError:
        return False
