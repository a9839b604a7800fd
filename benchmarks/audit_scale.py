"""How do the time and memory of `audit` grow? Prints that table of docs/audit.md. Use an idle machine.

python benchmarks/audit_scale.py [TIMES ...]
"""

import multiprocessing
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from corpora import new_project
from panels import Crowd
from quality import backtalk

from backtalk import formats


def fill(folder: Path, times: int) -> None:
    crowd = Crowd(10_000 * times, 50_000 * times, 3, ("random", "constant", "contrary") * 300 * times)
    with (folder / "ratings.jsonl").open("w", encoding="utf-8", newline="") as file:
        formats.write(crowd.records(seed=0), file, "jsonl")
    new_project(folder).import_files(folder / "ratings.jsonl")


def main() -> None:
    print("| Ratings | Raters | Seconds | Ratio | GB |\n|---|---|---|---|---|")
    first = None
    for times in map(int, sys.argv[1:] or (1, 10)):
        with TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory counts what its parent holds.
            filling = multiprocessing.Process(target=fill, args=(Path(folder), times))
            filling.start()
            filling.join()
            result, minutes, memory = backtalk("audit", "-C", folder)
        first = first or minutes
        counts = f"{result['records']:,} | {len(result['raters']):,}"
        print(f"| {counts} | {60 * minutes:.1f} | {minutes / first:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
