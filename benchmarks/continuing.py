"""Compare a `learn` that continues from the current version with one that starts from version 0.

    OMP_NUM_THREADS=1 python benchmarks/continuing.py --data DIR [--results FILE] [ROW ...]

The rows `continued` and `from-0` add 100 corrections to a project that has learned 1,024. The rows `round-N` learn
those 1,024 in eight parts. That project is the row `now-0` of `learn_speed.py`, which shares its folder and results.
"""

import shutil
from functools import partial
from pathlib import Path

import learn_speed
from corpora import Corpora
from harness import Results, parse_arguments
from learn_speed import TimedProject

OLD, NEW, ROUNDS = 1024, 100, 8


def scores(project: TimedProject, version: int, corpora: Corpora) -> dict:
    tests = {"BLEU": "chat", "news BLEU": "news"}
    return {key: project.bleu(version, corpora.test_set(name)) for key, name in tests.items()}


def first_project(corpora: Corpora, out: Path) -> TimedProject:
    if not (out / "now-0/versions/1").exists():
        learn_speed.measure("now", 0, corpora, out)
    return TimedProject(out / "now-0")


def one_run(corpora: Corpora, out: Path) -> dict:
    project = first_project(corpora, out)
    return scores(project, 1, corpora) | {"news BLEU of version 0": project.bleu(0, corpora.test_set("news"))}


def add_corrections(name: str, corpora: Corpora, out: Path) -> dict:
    project = TimedProject(out / name)
    shutil.rmtree(project.folder, ignore_errors=True)
    shutil.copytree(first_project(corpora, out).folder, project.folder)
    result = project.learn(corpora.training_part(OLD, OLD + NEW), *["--from", "0"] * (name == "from-0"))
    return result | {"BLEU": project.bleu(result["version"], corpora.test_set("chat"))}


def learn_round(number: int, corpora: Corpora, out: Path) -> dict:
    """The rounds must be run in order. Each candidate is promoted, so that the chain of versions is longest."""
    project, size = TimedProject(out / "rounds"), OLD // ROUNDS
    if number == 1:
        project.create("auto")
    result = project.learn(corpora.corrections_part((number - 1) * size, number * size), "--dev", corpora.chat_dev())
    if result["verdict"] != "better":
        project.promote(result["version"])
    return result | (scores(project, result["version"], corpora) if number == ROUNDS else {})


def main() -> None:
    arguments = parse_arguments(__doc__, learn_speed.OUT)
    corpora, results = Corpora(arguments.data, arguments.out), Results(arguments)
    rows = {name: partial(add_corrections, name) for name in ("continued", "from-0")} | {"one-run": one_run}
    rows |= {f"round-{number}": partial(learn_round, number) for number in range(1, ROUNDS + 1)}
    for name in results.wanted(rows):
        print(name, results.get(name, partial(rows[name], corpora, arguments.out)), flush=True)


if __name__ == "__main__":
    main()
