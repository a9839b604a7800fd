"""What correcting the first lines of `review` gains on t5-small, against correcting as many random lines.

python benchmarks/review.py --data DIR --results benchmarks/review.json

The traffic is the support stream's `learn` part, and the simulated reviewer corrects a line to its first reference
there. The memory serves the corrections, so nothing is trained. Random lines are drawn in two ways. The rows `distinct`
draw from the different lines, each equally likely. The rows `traffic` shuffle the traffic and take its first 130
different lines, so a frequent line is drawn more often. The row `all` corrects every line.
"""

import json
import random
from collections.abc import Iterable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean

from harness import Results, parse_arguments
from memory import Benchmark, bleu

from backtalk.text.source_keys import normalise

LINES, DRAWS, WAYS = 130, 5, ("distinct", "traffic")
TRAFFIC, TEST = "streams/support-de/learn.jsonl", "streams/support-de/test.jsonl"


def score(benchmark: Benchmark, sources: Iterable[str]) -> dict:
    """Correct these sources in a new project, and translate the test lines."""
    references, test = dict(reversed(benchmark.pairs(TRAFFIC))), benchmark.pairs(TEST)
    corrections = [(source, references[source]) for source in sources]
    served = benchmark.project(corrections).translate_lines([source for source, _ in test])
    return {
        "BLEU": bleu([each.translation for each in served], test),
        "exact": sum(each.match is not None and each.match.kind == "exact" for each in served),
        "corrected words": sum(len(source.split()) for source, _ in corrections),
    }


def drawn(benchmark: Benchmark, seed: int, by_frequency: bool) -> dict:
    traffic, lines, rng = [source for source, _ in benchmark.pairs(TRAFFIC)], {}, random.Random(seed)
    rng.shuffle(traffic)
    for source in traffic:
        lines.setdefault(normalise(source), source)
    distinct = list(lines.values())
    return score(benchmark, distinct[:LINES] if by_frequency else rng.sample(distinct, LINES))


def reviewed(benchmark: Benchmark, traffic: Path) -> dict:
    return score(benchmark, [item.source for item in benchmark.project([]).review(traffic, top=LINES).items])


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/review"))
    benchmark, results = Benchmark(arguments.data, arguments.out), Results(arguments)
    rows = {
        "none": partial(score, benchmark, []),
        "review": partial(reviewed, benchmark, arguments.data / TRAFFIC),
        "all": partial(score, benchmark, dict(benchmark.pairs(TRAFFIC))),
    }
    for way, seed in product(WAYS, range(DRAWS)):
        rows[f"{way}-{seed}"] = partial(drawn, benchmark, seed, way == "traffic")
    for name in results.wanted(rows):
        print(name, json.dumps(results.get(name, rows[name])), flush=True)
    if rows.keys() <= (found := results.all()).keys():
        gains = {name: found[name]["BLEU"] - found["none"]["BLEU"] for name in rows}
        for way in WAYS:
            ratio = gains["review"] / mean(gains[f"{way}-{seed}"] for seed in range(DRAWS))
            print(f"`review` gains {ratio:.2f} times as much as the rows `{way}`.")


if __name__ == "__main__":
    main()
