"""Measure the gains and the speed of the log-linear methods, and print those tables of docs/benchmarks.md.

    python benchmarks/rerank.py --data DIR [--results FILE] [ROW ...]

All feedback is simulated, from smoothed sentence BLEU. The row `speed` needs an idle machine.
"""

import gzip
import json
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from corpora import Corpora
from harness import Results, parse_arguments, timed
from sacrebleu import BLEU

from backtalk import Progress
from backtalk.evidence.metrics import approximate_randomisation, get_metric
from backtalk.learning.loglinear.corpus import Corpus
from backtalk.learning.loglinear.forest import Edge, Forest
from backtalk.learning.loglinear.tuning import TuningFeedback, find_dense, tune
from backtalk.settings import RaterSettings, RerankSettings

SEEDS, FOLDS, T5_LINES = (0, 1, 2), 5, 768
METHODS = ("er", "pr", "pr preference=continuous", "ce", "szo", "dpm", "dc", "full")
OPTIMISERS = ("er optimiser=sgd", "er optimiser=adadelta", "er baseline=average")
SAME_RATE = "optimiser=sgd learning_rate=0.001 baseline=none epochs=100"


class Task:
    """A corpus of candidates with references, which is read once and used for many training runs."""

    def __init__(self, path: Path, references: list[str], bleu: BLEU, grammar: Path | None = None, **settings):
        self.settings, self.bleu = RerankSettings(**settings), bleu
        self.corpus = Corpus(self.settings, grammar, {}, Progress())
        self.spaces, self.references = self.corpus.read(path), references
        self.start = self.corpus.features.vector(self.corpus.decoder_weights(self.spaces))

    def learn(self, method: str, seed: int, train: Sequence[int], dev: Sequence[int] = ()):
        name, *changes = method.split()
        settings = RerankSettings(**self.settings.model_dump() | dict(change.split("=") for change in changes))
        spaces = [self.spaces[at] for at in train]
        feedback = TuningFeedback([[self.references[at]] for at in train], RaterSettings(metric="bleu"))
        evaluate = (lambda weights: self.score(self.texts(weights, dev), dev)) if dev else None
        dense = find_dense(spaces, self.corpus.features)
        return tune(name, spaces, feedback, self.start, dense, settings, seed, evaluate)

    def texts(self, weights: np.ndarray, lines: Sequence[int]) -> list[str]:
        return [self.spaces[at].translate(weights) for at in lines]

    def score(self, texts: list[str], lines: Sequence[int]) -> float:
        return self.bleu.corpus_score(texts, [[self.references[at] for at in lines]]).score

    def held_out(self, train: range, dev: range, test: range, seeds: Sequence[int]) -> dict:
        metric, wanted = get_metric("BLEU", self.settings.language), [[self.references[at]] for at in test]
        before = self.texts(self.start, test)
        rows = {"The start": {"BLEU": [self.score(before, test)]}}
        for method in METHODS:
            runs = [self.learn(method, seed, train, dev) for seed in seeds]
            texts = [self.texts(run.weights, test) for run in runs]
            rows[method] = {
                "BLEU": [self.score(each, test) for each in texts],
                "p": [approximate_randomisation(metric, *(metric.statistics(t, wanted) for t in (texts[0], before)))],
                "Updates": [run.chosen_update for run in runs],
            }
        return rows


def moses(corpora: Corpora) -> Task:
    references = (corpora.folder / "nbest" / "reference.txt").read_text(encoding="utf-8").lower().splitlines()
    return Task(corpora.folder / "nbest" / "nbest.out", references, BLEU(tokenize="none", force=True))


def lists(corpora: Corpora, out: Path) -> dict:
    """Cross-validate on the Moses lists, with three folds for training, one for early stopping and one for testing."""
    task, lines = moses(corpora), range(100)
    folds = [lines[fold::FOLDS] for fold in range(FOLDS)]
    rows = {
        "The start": dict.fromkeys(["Tuned on", "Cross-validated"], (task.score(task.texts(task.start, lines), lines),))
    }
    for method in (*METHODS, *OPTIMISERS):
        row = rows[method] = {"Tuned on": [], "Cross-validated": [], "Updates": []}
        for seed in SEEDS:
            row["Tuned on"].append(task.score(task.texts(task.learn(method, seed, lines).weights, lines), lines))
            texts = []
            for test, dev in zip(folds, folds[1:] + folds[:1], strict=True):
                run = task.learn(method, seed, sorted({*lines} - {*test, *dev}), dev)
                texts += task.texts(run.weights, test)
                row["Updates"].append(run.chosen_update)
            row["Cross-validated"].append(task.score(texts, [at for fold in folds for at in fold]))
    return rows


def convergence(corpora: Corpora, out: Path) -> dict:
    task, rows = moses(corpora), {}
    for method in METHODS[:4]:
        runs = [asdict(task.learn(f"{method} {SAME_RATE}", seed, range(100)).convergence) for seed in SEEDS]
        rows[method] = {name: [run[name] for run in runs] for name in runs[0]}
    return rows


def t5(corpora: Corpora, out: Path) -> dict:
    pairs = corpora.training()[:T5_LINES] + corpora.test_set("chat")
    if not (path := out / "candidates.jsonl").exists():
        (sources := out / "sources.txt").write_text("".join(f"{source}\n" for source, _ in pairs), encoding="utf-8")
        path.write_bytes(timed(sys.executable, Path(__file__).with_name("candidates.py"), given=sources)[0])
    assert [json.loads(line)["source"] for line in path.read_bytes().splitlines()] == [source for source, _ in pairs]
    task = Task(path, [reference for _, reference in pairs], BLEU(), language="de")
    return task.held_out(range(T5_LINES), range(0), range(T5_LINES, len(pairs)), SEEDS)


def forests(corpora: Corpora, out: Path) -> dict:
    folder = corpora.folder / "forests"
    references = gzip.decompress((folder / "nc-wmt11.en.gz").read_bytes()).decode().splitlines()
    task = Task(
        folder / "nc-wmt11.de.gz", references, BLEU(tokenize="none", force=True), folder / "nc-wmt11.grammar.gz"
    )
    three = task.corpus.features.vector({f"PhraseModel_{at}": -1 for at in (0, 3, 4)} | {"PassThrough": -1})
    test = range(800, 999)
    other = {"The three translation costs alone": {"BLEU": [task.score(task.texts(three, test), test)]}}
    return other | task.held_out(range(600), range(600, 800), test, SEEDS[:1])


def speed(corpora: Corpora, out: Path) -> dict:
    task, rows, rng = moses(corpora), {}, np.random.default_rng(0)
    for method in ("er", "pr", "ce", "szo"):
        started = time.perf_counter()
        updates = task.learn(method, 0, range(100)).updates
        rows[f"{method}, on 100-best lists"] = {"Updates a second": [updates / (time.perf_counter() - started)]}
    for width in (25, 100, 400, 1600):
        nodes = [[Edge((), ("a",), ((), ()))] for _ in range(width)]
        for depth in range(20):
            tails = np.add(rng.integers(width, size=(width, 20, 2)), [depth * width, 0]).tolist()
            nodes += [[Edge(tuple(pair), (0, 1), ((), ())) for pair in node_tails] for node_tails in tails]
        forest = Forest([*nodes, [Edge((len(nodes) - at - 1,), (0,), ((), ())) for at in range(width)]], len(nodes), "")
        scores, times = rng.normal(size=len(forest.heads)), []
        for _ in range(10):
            started = time.perf_counter()
            forest.gibbs(scores).covariance(scores)
            forest.best(scores)
            times.append(time.perf_counter() - started)
        rows[f"All passes, on {len(scores):,} edges"] = {"Nanoseconds an edge": [1e9 * min(times) / len(scores)]}
    return rows


def cell(name: str, values: Sequence[float]) -> str:
    number_format = ".2f" if name in ("BLEU", "Tuned on", "Cross-validated") else ",.0f" if name[0].isupper() else ".2g"
    deviation = f" ± {stdev(values):{number_format}}" if len(values) > 1 and number_format == ".2f" else ""
    return f"{fmean(values):{number_format}}{deviation}" if values else ""


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/rerank"))
    corpora, results = Corpora(arguments.data, arguments.out), Results(arguments)
    tables = {each.__name__: each for each in (lists, convergence, t5, forests, speed)}
    for name in results.wanted(tables):
        rows = results.get(name, partial(tables[name], corpora, arguments.out))
        columns = list({column: None for row in rows.values() for column in row})
        print(f"\n{name}\n\n| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
        for label, row in rows.items():
            print(f"| {label} | {' | '.join(cell(column, row.get(column, ())) for column in columns)} |")


if __name__ == "__main__":
    main()
