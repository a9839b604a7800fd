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
from backtalk.formats.references import records_of
from backtalk.learning.loglinear.bandits import BANDITS
from backtalk.learning.loglinear.corpus import Corpus
from backtalk.learning.loglinear.logged import FROM_RATINGS
from backtalk.learning.loglinear.matching import RecordMatcher, casing_differs, lines_for, references_for
from backtalk.learning.loglinear.readers.jsonl import Scorer
from backtalk.learning.loglinear.readers.weights import Weights
from backtalk.learning.loglinear.space import Candidates, OutputSpace
from backtalk.learning.loglinear.tuning import METHODS, TuningFeedback, find_dense, tune
from backtalk.progress import Progress
from backtalk.results.standalone import Gain, Reranker
from backtalk.settings import RaterSettings, RerankSettings, Section
from backtalk.workflows.versions.weights import load_version
from backtalk.workflows.workspace import Workspace

Pairs = Sequence[tuple[str, str]]
References = Sequence[Sequence[str]]

_MIN_SENTENCES_TO_HOLD_OUT, _HELD_OUT_SHARE, _MAX_HELD_OUT = 1000, 0.2, 1000


def scorers_for(settings: RerankSettings, project: Path, progress: Progress) -> dict[str, Scorer]:
    wanted = {"version": (settings.version, _log_probabilities), "estimator": (settings.estimator, _estimates)}
    return {
        name: partial(score, Workspace(project, progress), number)
        for name, (number, score) in wanted.items()
        if number is not None
    }


def _log_probabilities(workspace: Workspace, version: int, pairs: Pairs) -> list[float]:
    """Return each translation's mean log-probability per token. An unusable text gets the lowest of these scores."""
    from backtalk.workflows.judge.record_scores import score_records

    records = {at: Record(source=source, translation=text) for at, (source, text) in enumerate(pairs) if source.strip()}
    scores = score_records(load_version(workspace, version), records)
    means = {at: fmean(text_scores.log_probs) for (at, _), text_scores in scores.items()}
    lowest = min(means.values(), default=0.0)
    return [means.get(at, lowest) for at in range(len(pairs))]


def _estimates(workspace: Workspace, number: int, pairs: Pairs) -> list[float]:
    from backtalk.workflows.learn.estimators import estimate_pairs

    return estimate_pairs(workspace, pairs, number)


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
class _Sentences:
    """The output spaces of some sentences, with their references. Logged feedback has no references."""

    spaces: Sequence[OutputSpace] = ()
    references: References = ()

    def bleu(self, weights: Floats, settings: RerankSettings) -> float:
        fold = str.lower if settings.ignore_case else str
        texts = [fold(each.translate(weights)) for each in self.spaces]
        return get_metric("BLEU", settings.language).overall(texts, [list(map(fold, r)) for r in self.references])

    def gain(self, before: Floats, after: Floats, settings: RerankSettings) -> Gain | None:
        if not self.references:
            return None
        return Gain(len(self.spaces), self.bleu(before, settings), self.bleu(after, settings))


def train_reranker(options: RerankOptions, progress: Progress) -> Reranker:
    settings, rater_settings = _parse_settings(options)
    given = Weights.read(options.start).weights if options.start else None
    scorers = scorers_for(settings, options.project, progress)
    corpus = Corpus(settings, options.grammar, scorers, progress, options.encoding)
    spaces = _read(options, corpus)
    read_options = formats.ReadOptions("und", settings.language, encoding=options.encoding)
    if options.references:
        method = options.method or "pr"
        feedback = TuningFeedback(
            references_for(spaces, options.path, options.references, read_options), rater_settings
        )
    else:
        method, spaces, feedback = _from_records(
            options, spaces, TuningFeedback((), rater_settings), read_options, progress
        )
    train, held = _hold_out(options, corpus, _Sentences(spaces, feedback.references), read_options)
    feedback = replace(feedback, references=train.references)

    start = corpus.features.vector(given or corpus.decoder_weights(train.spaces))
    if given and not start.any():
        raise InputError(
            f"{options.start} names none of the features, such as {_list_names(list(corpus.features.numbers))}."
        )
    settings = _detect_casing(settings, start, train if train.references else held, progress)
    dense = find_dense(train.spaces, corpus.features)
    evaluate = partial(held.bleu, settings=settings) if held.spaces else None
    with progress.task(f"Learning from {len(train.spaces):,} sentences, by {method}") as advance:
        outcome = tune(method, train.spaces, feedback, start, dense, settings, options.seed, evaluate, advance)
    if not outcome.chosen_update:
        progress.note("No round beat the starting weights on the held-out sentences, so those were written.")

    names = np.array(list(corpus.features.numbers), dtype=object)
    learned = {name: float(value) for name, value in zip(names, outcome.weights, strict=True) if value}
    simulated = feedback.log is None and method != "full"
    dense_names = [each for each in names[dense] if each in learned]
    weights = Weights(method=method, simulated=simulated, settings=settings, dense=dense_names, weights=learned)
    weights.write(options.out)
    tuned, held_out = (part.gain(start, outcome.weights, settings) for part in (train, held))
    counts = len(learned), outcome.judgements, outcome.updates, outcome.chosen_update
    return Reranker(method, options.out.resolve(), *counts, tuned, held_out, outcome.convergence, simulated)


def rerank(
    path: Path, weights: Path, grammar: Path | None, project: Path, encoding: str | None, progress: Progress
) -> list[str]:
    saved = Weights.read(weights)
    corpus = Corpus(saved.settings, grammar, scorers_for(saved.settings, project, progress), progress, encoding)
    spaces = corpus.read(path)
    vector = corpus.features.vector(saved.weights)
    missing = [name for name in saved.dense if name not in corpus.features.numbers]
    if 2 * len(missing) > len(saved.dense) or (saved.weights and not vector.any()):
        raise InputError(
            f"{path} lacks the features {_list_names(missing or list(saved.weights))}. {weights} is for another system."
        )
    if missing:
        progress.note(f"{path} lacks the features {_list_names(missing)}, which count as 0.")
    return [space.translate(vector) for space in spaces]


def _read(options: RerankOptions, corpus: Corpus) -> list[OutputSpace]:
    spaces = corpus.read(options.path)
    if options.sources:
        sources = lines_for(spaces, options.path, options.sources, "sources", options.encoding)
        for space, source in zip(spaces, sources, strict=False):
            if isinstance(space, Candidates):
                space.source = source
    return spaces


def _hold_out(
    options: RerankOptions, corpus: Corpus, whole: _Sentences, read_options: formats.ReadOptions
) -> tuple[_Sentences, _Sentences]:
    """Return the training sentences, and the held-out sentences that choose when to stop."""
    if options.dev and options.dev_references:
        dev = corpus.read(options.dev)
        return whole, _Sentences(dev, references_for(dev, options.dev, options.dev_references, read_options))
    if len(whole.references) < _MIN_SENTENCES_TO_HOLD_OUT:
        return whole, _Sentences()
    cut = len(whole.spaces) - min(_MAX_HELD_OUT, int(_HELD_OUT_SHARE * len(whole.spaces)))
    train = _Sentences(whole.spaces[:cut], whole.references[:cut])
    return train, _Sentences(whole.spaces[cut:], whole.references[cut:])


def _parse_settings(options: RerankOptions) -> tuple[RerankSettings, RaterSettings]:
    if options.method not in (None, *METHODS):
        raise InputError(f"There is no method `{options.method}` for reranking. Choose from {', '.join(METHODS)}.")
    if (options.references is None) == (options.feedback is None):
        raise InputError("Give either --references, for simulated raters, or --feedback, with real records.")
    if (options.dev is None) != (options.dev_references is None):
        raise InputError("--dev and --dev-references go together.")
    if options.out.is_dir() or not options.out.parent.is_dir():
        raise InputError(f"--out must name a file in a folder that exists, not {options.out}.")
    inputs = options.model_dump(exclude={"out", "start"}).values()
    if options.out.resolve() in [each.resolve() for each in inputs if isinstance(each, Path)]:
        raise InputError(f"--out would overwrite {options.out}, which is read. Choose another name.")
    if options.out.exists() and options.out.stat().st_size and not _is_weights_file(options.out):
        raise InputError(f"{options.out} exists, and holds no weights that `rerank train` wrote. Choose another name.")
    rater_changes = {name: value for name, value in options.settings.items() if name in RaterSettings.model_fields}
    rerank_changes = {name: value for name, value in options.settings.items() if name not in rater_changes}
    settings = RerankSettings.parse(rerank_changes, "--set")
    return settings, RaterSettings.parse({"metric": "bleu"} | rater_changes, "--set")


def _from_records(
    options: RerankOptions,
    spaces: list[OutputSpace],
    empty_feedback: TuningFeedback,
    read_options: formats.ReadOptions,
    progress: Progress,
) -> tuple[str, list[OutputSpace], TuningFeedback]:
    """Match real feedback to the candidates: ratings for `dpm` and `dc`, choices for `pr`, corrections for any."""
    assert options.feedback is not None
    rows = (row for file in formats.read([options.feedback], read_options) for row in file.rows)
    records = dict(enumerate(records_of(rows)))
    finder = RecordMatcher(spaces)
    ratings, choices = list(finder.ratings(records)), list(finder.choices(records))
    corrections = list(finder.corrections(records))
    method = options.method or ("full" if corrections else "dc" if len(ratings) >= len(choices) else "pr")
    logged = ratings if method in FROM_RATINGS else choices if method == "pr" else []
    used = sum(len(numbers) for _, numbers in logged) or len(corrections)
    if not used:
        needs = "choices or corrections" if method == "pr" else "corrections" if method in BANDITS else "ratings"
        raise InputError(
            f"`{method}` needs {needs} of the candidates, and {options.feedback} has {len(ratings):,} rated "
            f"candidates, {len(choices):,} compared pairs and {len(corrections):,} corrections that match "
            f"{options.path}. Ratings go with `dpm` or `dc`. If the lists have no sources, give them with --sources."
        )
    if used < len(records):
        progress.note(
            f"{len(records) - used:,} of {len(records):,} records match no candidate, or are of another kind."
        )
    if logged:
        if method in FROM_RATINGS and len({entry.reward for entry, _ in logged}) < 2:
            raise InputError(f"All ratings in {options.feedback} are equal, so they favour no candidate.")
        return method, spaces, replace(empty_feedback, log=[entry for entry, _ in logged])
    references: dict[int, list[str]] = {}
    for at, text, _ in corrections:
        references.setdefault(at, []).append(text)
    return method, [spaces[at] for at in references], replace(empty_feedback, references=list(references.values()))


def _detect_casing(settings: RerankSettings, start: Floats, part: _Sentences, progress: Progress) -> RerankSettings:
    """Turn an unset `ignore_case` on if either the translations or the references, but not both, are lower case."""
    if settings.ignore_case is not None or not part.references:
        return settings
    if not (lower := casing_differs(part.spaces, start, part.references)):
        return settings
    progress.note(
        f"The casing differs: the {lower} are in lower case, and the other side is not. Both are compared in lower "
        "case; --set ignore_case=false compares them as they are."
    )
    return settings.model_copy(update={"ignore_case": True})


def _list_names(names: Sequence[str]) -> str:
    return ", ".join(f"`{name[:40]}`" for name in names[:5])


def _is_weights_file(path: Path) -> bool:
    try:
        return {"format", "method"} <= Weights.model_validate_json(path.read_bytes()).model_fields_set
    except ValidationError:
        return False
