"""Compare methods and settings of `learn` on chat, and print those tables of docs/benchmarks.md.

    python benchmarks/quality.py --data DIR [--results FILE] [ROW ...]

Each row runs the command line in a new project. Rows that the --results file already has are not run again, so a
second call continues where the first stopped. Minutes and memory are those of the whole `learn` process, so use an idle
machine. With OMP_NUM_THREADS=1 the minutes are processor time, and you can run one call on each core.
"""

import json
import re
import shutil
from functools import partial
from pathlib import Path

from corpora import Corpora, new_project
from harness import THREADS, Results, backtalk, parse_arguments, translate
from rows import Row, list_rows

from backtalk.evidence.metrics import approximate_randomisation, get_metric, length_ratio

INFORMAL = re.compile(r"\b(du|dich|dir|dein\w*)\b", re.IGNORECASE)
FORMAL = re.compile(r"\b(Sie|Ihnen|Ihr(e\w?)?)\b")


def measure(name: str, row: Row, corpora: Corpora, out: Path) -> dict:
    project, pairs = out / name, corpora.test_set("chat")
    shutil.rmtree(project, ignore_errors=True)
    new_project(project).import_files(row.feedback())
    learned, minutes, memory = backtalk("learn", "-C", project, *row.options)
    keep, version = learned["keep"].get("BLEU"), ("-m", "backtalk", "translate", "-C", project, "--version")
    result = {
        "verdict": learned["verdict"] + (", promoted" if learned["promoted"] else ""),
        "minutes": minutes,
        "threads": THREADS,
        "memory": memory,
        "keep": keep and [keep["against"]["value"], keep["value"]],
    }
    after, cache = translate(pairs, *version, str(learned["version"])), out / "chat.0.json"
    if not cache.exists():
        cache.write_text(json.dumps(translate(pairs, *version, "0")))
    before, references = json.loads(cache.read_text()), [[reference] for _, reference in pairs]
    bleu = get_metric("BLEU", "de")
    old, new = bleu.statistics(before, references), bleu.statistics(after, references)
    return result | {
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
    done = {name: row for name, row in rows.items() if name in results}
    for table in dict.fromkeys(row.table for row in done.values()):
        print(f"\n{table}\n\n| Feedback | Version 0 | Learned | p | Length ratio | Verdict | Minutes | GB |")
        print("|---" * 8 + "|")
        for row, result in ((row, results[name]) for name, row in done.items() if row.table == table):
            cells = [row.label, *(f"{result[key]:.1f}" for key in ("before", "after"))]
            cells += [f"{result['p']:.2g}", f"{result['length']:.2f}", "", "", ""]
            cells[-3] = result.get("verdict", "")
            if "minutes" in result:
                minutes = f"{result['minutes']:.1f}" + " on one core" * (result["threads"] == 1)
                cells[-2:] = minutes, f"{result['memory']:.1f}"
            print(f"| {' | '.join(cells)} |")
    print()
    if "corrections" in results:
        print("corrections: BLEU on the keep set went from {:.1f} to {:.1f}.".format(*results["corrections"]["keep"]))
    if "style" in results:
        before, after = ("{} of {}".format(*counts) for counts in results["style"]["informal"])
        print(f"style: of the outputs that address someone, {before} said “du” before, and {after} after.")


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/quality"))
    corpora, results = Corpora(arguments.data, arguments.out), Results(arguments)
    rows = list_rows(corpora)
    for name in results.wanted(rows):
        results.get(name, partial(measure, name, rows[name], corpora, arguments.out))
    print_results(rows, results.all())


if __name__ == "__main__":
    main()
