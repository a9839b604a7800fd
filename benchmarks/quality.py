"""How much better does t5-small get, with default settings? Prints the tables of docs/benchmarks.md.

    python benchmarks/quality.py --data DIR --out DIR [ROW ...]

Each row runs the command line in a fresh project. Its result is saved in --out, so that a second call goes on
where the first stopped. Minutes and memory are those of the whole `learn` process: use an idle machine.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from corpora import Corpora

from backtalk import Project
from backtalk.metrics import approximate_randomisation, get_metric, length_ratio

MODEL = "google-t5/t5-small"
INFORMAL = re.compile(r"\b(du|dich|dir|dein\w*)\b", re.IGNORECASE)
FORMAL = re.compile(r"\b(Sie|Ihnen|Ihr(e\w?)?)\b")


@dataclass(frozen=True)
class Row:
    label: str
    feedback: Path
    test: str
    options: list[str | Path] = field(default_factory=list)


def list_rows(corpora: Corpora) -> dict[str, Row]:
    chat, dev = corpora.folder / "chat", ["--dev", corpora.folder / "chat" / "dev.tsv"]
    timed = ["--minutes", "7"]
    return {
        "corrections": Row("1,024 corrections", chat / "corrections.jsonl", "chat", [*dev, "--keep", corpora.news()]),
        "ratings": Row("1,024 ratings", chat / "ratings.jsonl", "chat", dev),
        "markings": Row("1,024 markings", chat / "markings.jsonl", "chat", dev),
        "style": Row("400 corrections that say “du”, no `--dev`", corpora.informal(), "chat"),
        "ted": Row("MQM TED markings", corpora.ted_markings(), "ted", ["--dev", corpora.ted_dev(), *timed]),
        "mlqe-pe": Row("MLQE-PE post-edits", corpora.folder / "mlqe-pe" / "train.pe", "mlqe-pe", timed),
    }


def backtalk(*arguments: str | Path) -> tuple[dict, float, float]:
    """Run a command, and return its JSON, its minutes and its peak memory in GB."""
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "backtalk", *arguments, "--json"], stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"backtalk {arguments[0]} failed")
    return json.loads(output), (time.monotonic() - started) / 60, usage.ru_maxrss * 1024 / 1e9


def translate(project: Path, version: int, pairs: list[tuple[str, str]], cache: Path) -> list[str]:
    """Translate in a process of its own: a child's peak memory would count a model loaded in this one."""
    if not cache.exists():
        command = [sys.executable, "-m", "backtalk", "translate", "-C", project, "--version", str(version)]
        sources = "".join(f"{source}\n" for source, _ in pairs).encode()
        cache.write_bytes(subprocess.run(command, input=sources, stdout=subprocess.PIPE, check=True).stdout)
    return cache.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def measure(name: str, row: Row, corpora: Corpora, out: Path) -> dict:
    project = out / name
    if not project.exists():
        Project.init(project, model=MODEL, source_language="en", target_language="de").import_files(row.feedback)
    learned, minutes, memory = backtalk("learn", "-C", project, *row.options)
    pairs = corpora.test_set(row.test)
    references = [[reference] for _, reference in pairs]
    before = translate(project, 0, pairs, out / f"{row.test}.0.txt")
    after = translate(project, learned["version"], pairs, out / f"{name}.txt")
    bleu = get_metric("BLEU", "de")
    old, new = bleu.statistics(before, references), bleu.statistics(after, references)
    return {
        "learned": learned,
        "minutes": minutes,
        "memory": memory,
        "before": float(bleu.score(old.sum(axis=0))),
        "after": float(bleu.score(new.sum(axis=0))),
        "p": approximate_randomisation(bleu, new, old),
        "length": length_ratio(after, references, "de"),
        "informal": [count_informal(before), count_informal(after)],
    }


def count_informal(texts: list[str]) -> tuple[int, int]:
    """Return how many texts say "du" and never "Sie", and how many address someone in either way."""
    informal = sum(bool(INFORMAL.search(text)) and not FORMAL.search(text) for text in texts)
    return informal, sum(bool(INFORMAL.search(text) or FORMAL.search(text)) for text in texts)


def print_results(rows: dict[str, Row], results: dict[str, dict]) -> None:
    print("| Feedback | Test set | Version 0 | Learned | p | Length ratio | Verdict | Minutes | GB |")
    print("|---|---|---|---|---|---|---|---|---|")
    for name, result in results.items():
        verdict = result["learned"]["verdict"] + (", promoted" if result["learned"]["promoted"] else "")
        print(
            f"| {rows[name].label} | {rows[name].test} | {result['before']:.1f} | {result['after']:.1f} "
            f"| {result['p']:.2g} | {result['length']:.2f} | {verdict} | {result['minutes']:.1f} "
            f"| {result['memory']:.1f} |"
        )
    print()
    for name, result in results.items():
        if keep := result["learned"]["keep"].get("BLEU"):
            print(f"{name}: BLEU on the keep set went from {keep['against']['value']:.1f} to {keep['value']:.1f}.")
        if name == "style":
            before, after = ("{} of {}".format(*counts) for counts in result["informal"])
            print(f"{name}: of the outputs that address someone, {before} said “du” before, and {after} after.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to run; all unless given")
    parser.add_argument("--data", type=Path, default=os.environ.get("BACKTALK_DATA"), help="the public data")
    parser.add_argument("--out", type=Path, default=Path("build/quality"), help="where projects and results go")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data, or set BACKTALK_DATA")
    arguments.out.mkdir(parents=True, exist_ok=True)
    corpora = Corpora(arguments.data, arguments.out)
    rows, results = list_rows(corpora), {}
    if unknown := set(arguments.rows) - rows.keys():
        parser.error(f"no row {', '.join(unknown)}; choose from {', '.join(rows)}")
    for name in arguments.rows or rows:
        saved = arguments.out / f"{name}.json"
        if not saved.exists():
            saved.write_text(json.dumps(measure(name, rows[name], corpora, arguments.out), indent=1))
        results[name] = json.loads(saved.read_text())
    print_results(rows, results)


if __name__ == "__main__":
    main()
