"""Measure the time and memory of `audit` on large logs, and print that table of docs/audit.md.

    python benchmarks/audit_scale.py [SCALE ...]

A scale of 1 is 150,000 ratings by 10,000 raters. Use an idle machine.
"""

import multiprocessing
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from corpora import new_project
from panels import Crowd
from quality import backtalk

from backtalk import formats


def import_ratings(folder: Path, scale: int) -> None:
    crowd = Crowd(10_000 * scale, 50_000 * scale, 3, ("random", "constant", "contrary") * 300 * scale)
    with (folder / "ratings.jsonl").open("w", encoding="utf-8", newline="") as file:
        formats.write(crowd.records(seed=0), file, "jsonl")
    new_project(folder).import_files(folder / "ratings.jsonl")


def main() -> None:
    print("| Ratings | Raters | Seconds | Time relative to row 1 | Peak GB |\n|---|---|---|---|---|")
    first_minutes = None
    for scale in map(int, sys.argv[1:] or (1, 10)):
        with TemporaryDirectory() as folder:
            # A separate process imports the log, since a child's peak memory includes the memory of its parent.
            importer = multiprocessing.Process(target=import_ratings, args=(Path(folder), scale))
            importer.start()
            importer.join()
            result, minutes, memory = backtalk("audit", "-C", folder)
        first_minutes = first_minutes or minutes
        counts = f"{result['records']:,} | {len(result['raters']):,}"
        print(f"| {counts} | {60 * minutes:.1f} | {minutes / first_minutes:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
