"""Count how often `audit` misses a bad rater or flags an honest rater, and print that table of docs/audit.md.

python benchmarks/flagging.py [--seeds N] [--first SEED]
"""

import argparse
from dataclasses import replace

from panels import Crowd

from backtalk.evidence.audit.log import FeedbackLog
from backtalk.evidence.audit.raters import RaterProfiles

ALL_FAULTS = ("random", "constant", "contrary")
CROWDS = {
    "12 raters, 100 ratings each, 4 per item": Crowd(faults=ALL_FAULTS),
    "As in row 1, but all three bad raters are random": Crowd(faults=("random",) * 3),
    "As in row 1, with noisier honest raters": Crowd(faults=ALL_FAULTS, noise=0.25),
    "As in row 1, but half of all ratings are 5 stars": Crowd(faults=ALL_FAULTS, skew=0.3),
    "As in row 1, with A/B choices": Crowd(faults=ALL_FAULTS, kind="preference"),
    "12 raters, 30 ratings each": Crowd(faults=ALL_FAULTS, items=90),
    "200 raters, 30 ratings each, 2 per item": Crowd(200, 3000, 2, ALL_FAULTS * 10),
    "1,000 raters, 15 ratings each, 3 per item": Crowd(1000, 5000, 3, ALL_FAULTS * 50),
}


def flagged(crowd: Crowd, seed: int) -> set[str]:
    log = FeedbackLog(enumerate(crowd.records(seed)))
    return {log.raters[rater] for rater in RaterProfiles(log, crowd.kind).faults}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=200, help="runs per crowd of 12; larger crowds get a tenth")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    print(
        "| Crowd | Runs | Runs without a mistake | Bad raters missed | Honest raters flagged "
        "| Flagged in a crowd with no bad raters |"
    )
    print("|---" * 6 + "|")
    for label, crowd in CROWDS.items():
        seeds = range(arguments.first, arguments.first + arguments.seeds // (1 if crowd.raters == 12 else 10))
        bad = {name for name, fault in crowd.names().items() if fault != "honest"}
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
