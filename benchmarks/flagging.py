"""How often does `audit` miss a bad rater, or flag an honest one? Prints that table of docs/audit.md.

python benchmarks/flagging.py [--seeds N] [--first SEED]
"""

import argparse
from dataclasses import replace

from panels import Crowd

from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.raters import Profiles

THREE = ("random", "constant", "contrary")
CROWDS = {
    "12 raters, 100 ratings each, 4 to an item": Crowd(faults=THREE),
    "The same, all three random": Crowd(faults=("random",) * 3),
    "The same, noisy": Crowd(faults=THREE, noise=0.25),
    "The same, half of all ratings 5 stars": Crowd(faults=THREE, skew=0.3),
    "The same, A/B choices": Crowd(faults=THREE, kind="preference"),
    "12 raters, 30 ratings each": Crowd(faults=THREE, items=90),
    "200 raters, 30 ratings each, 2 to an item": Crowd(200, 3000, 2, THREE * 10),
    "1,000 raters, 15 ratings each, 3 to an item": Crowd(1000, 5000, 3, THREE * 50),
}


def flagged(crowd: Crowd, seed: int) -> set[str]:
    log = FeedbackLog(enumerate(crowd.records(seed)))
    return {log.raters[rater] for rater in Profiles(log, crowd.kind).faults}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=200, help="for 12 raters; a larger crowd gets a tenth as many")
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    print("| Crowd | Runs | Exactly right | Bad raters missed | Honest ones flagged | The same with no bad rater |")
    print("|---" * 6 + "|")
    for label, crowd in CROWDS.items():
        seeds = range(arguments.first, arguments.first + arguments.seeds // (1 if crowd.raters == 12 else 10))
        bad = {name for name, sort in crowd.names().items() if sort != "honest"}
        found = [flagged(crowd, seed) for seed in seeds]
        counts = [
            (sum(len(bad - each) for each in found), len(bad)),
            (sum(len(each - bad) for each in found), crowd.raters - len(bad)),
            (sum(len(flagged(replace(crowd, faults=()), seed)) for seed in seeds), crowd.raters),
        ]
        shares = " | ".join(f"{count:,} of {each * len(seeds):,}" for count, each in counts)
        print(f"| {label} | {len(seeds)} | {found.count(bad)} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
