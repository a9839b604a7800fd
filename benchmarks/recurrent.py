"""Train a recurrent model from scratch and then on rewards, and print those tables of docs/benchmarks.md.

    python benchmarks/recurrent.py --data DIR [--results FILE] [ROW ...]

The model is pretrained on the first half of the chat lines, and then learns online with `er` on the second half.
"""

import shutil
from functools import partial
from pathlib import Path

from corpora import Corpora
from harness import THREADS, Results, backtalk, parse_arguments

from backtalk import Project

MODELS = {
    "subword": ("GRU, Bahdanau, subwords", []),
    "word": ("LSTM, Luong, words", ["--set=cell=lstm", "--set=attention=luong", "--set=vocabulary=word"]),
}
TUNED = "er:metric=bleu,control_variate=confidence,learning_rate=0.0006"
METRICS = ("BLEU", "chrF", "TER")
RUNS = {"er-default": ("er", 0)} | {f"er-{seed}": (TUNED, seed) for seed in (0, 1, 2)}


def project_of(model: Path, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return Project.init(folder, model=str(model), source_language="en", target_language="de").path


def scores(project: Path, corpora: Corpora, *options: str) -> dict:
    test = corpora.folder / "chat" / "test.tsv"
    return backtalk("evaluate", "-C", project, test, *(f"--metric={name}" for name in METRICS), *options)[0]["scores"]


def pretrain(name: str, corpora: Corpora, out: Path) -> dict:
    shutil.rmtree(model := out / name, ignore_errors=True)
    options = ["--out", model, "--from=en", "--to=de", "--dev", corpora.chat_dev(), *MODELS[name][1]]
    made, minutes, memory = backtalk("pretrain", corpora.halves()[0], *options)
    tested = scores(project_of(model, out / f"{name}-project"), corpora)
    measures = {"weights": made["weights"], "minutes": minutes, "threads": THREADS, "memory": memory}
    return measures | {metric: score["value"] for metric, score in tested.items()}


def reinforce(name: str, corpora: Corpora, out: Path) -> dict:
    if not (out / "subword").exists():
        pretrain("subword", corpora, out)
    project, (method, seed) = project_of(out / "subword", out / name), RUNS[name]
    options = [f"--method={method}", f"--seed={seed}", "--set=oracle=reference", "--dev", corpora.chat_dev()]
    verdict = backtalk("simulate", "-C", project, corpora.halves()[1], *options)[0]["verdict"]
    tested = scores(project, corpora, "--version=1", "--against=0")
    return {"verdict": verdict} | {metric: [score["value"], score["against"]["p"]] for metric, score in tested.items()}


def print_results(results: dict[str, dict]) -> None:
    print("| Model | Weights | Minutes | BLEU | chrF | TER |\n" + "|---" * 6 + "|")
    for name in filter(results.__contains__, MODELS):
        cells = " | ".join(f"{results[name][key]:.1f}" for key in ("minutes", *METRICS))
        print(f"| {MODELS[name][0]} | {results[name]['weights']:,} | {cells} |")
    print("\n| Method | Seed | BLEU | chrF | TER | Verdict |\n" + "|---" * 6 + "|")
    for name in filter(results.__contains__, RUNS):
        cells = " | ".join("{:.1f} (p = {:.2g})".format(*results[name][metric]) for metric in METRICS)
        print("| `{}` | {} | {} | {} |".format(*RUNS[name], cells, results[name]["verdict"]))


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/recurrent"))
    corpora, results = Corpora(arguments.data, arguments.out), Results(arguments)
    for name in results.wanted(MODELS | RUNS):
        results.get(name, partial(pretrain if name in MODELS else reinforce, name, corpora, arguments.out))
    print_results(results.all())


if __name__ == "__main__":
    main()
