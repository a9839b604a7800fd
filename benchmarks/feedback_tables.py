"""Print the tables of docs/benchmarks.md from the results of feedback.py.

python benchmarks/feedback_tables.py benchmarks/feedback.json
"""

import json
import sys
from pathlib import Path
from statistics import fmean

from domains import DOMAINS, LINES

KINDS = {
    "correction": "Corrections",
    "marking": "Markings",
    "query": "Queries",
    "preference": "A/B choices",
    "rating": "Stars",
}
# In the dissertation's study (§6.1.2), a correction took five times as long as a marking, and 42 seconds longer. It
# has no times for stars and choices, so each translation that a person reads counts as one marking.
SECONDS = {"correction": 52.5, "marking": 10.5, "preference": 21.0, "rating": 10.5}


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print("", *(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)), sep="\n")


def main(path: str) -> None:
    results = json.loads(Path(path).read_text())

    def seeds(setup: str, name: str) -> list[float]:
        return [results[key]["BLEU"] for key in (f"{setup}/{name}", f"{setup}-seed-1/{name}") if key in results]

    def gain(domain: str, kind: str) -> float:
        return fmean(seeds(domain, kind)) - fmean(seeds(domain, "none"))

    def cells(setups: list[str], name: str) -> list[str]:
        return [", ".join(f"{each:.1f}" for each in seeds(setup, name)) or "–" for setup in setups]

    setups, labels = [*DOMAINS, "t5-base"], {"static": "Version 0", "none": "No feedback"} | KINDS
    print_table(["Training", *setups], [[label, *cells(setups, name)] for name, label in labels.items()])
    rows = []
    for kind, label in KINDS.items():
        gains = [gain(domain, kind) for domain in DOMAINS]
        shares = [each / gain(domain, "correction") for domain, each in zip(DOMAINS, gains, strict=True)]
        hourly = f"{fmean(gains) / (LINES * SECONDS[kind] / 3600):.2f}" if kind in SECONDS else "–"
        by_domain = (f"{each:+.1f} ({share:.0%})" for each, share in zip(gains, shares, strict=True))
        rows.append([label, *by_domain, f"{fmean(shares):.0%}", hourly])
    print_table(["Feedback", *DOMAINS, "Mean share", "BLEU per hour"], rows)
    trainings = ["static", "none", "shuffled", "auto"]
    people = [key.removesuffix("/auto") for key in results if key.endswith("/auto")]
    print_table(["Feedback", *trainings], [[each, *(cells([each], name)[0] for name in trainings)] for each in people])


if __name__ == "__main__":
    main(*sys.argv[1:])
