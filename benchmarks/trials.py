"""How often and how soon a trial decides, with simulated visitors and a look after every vote.

Stars run from 1 to 5. The current version's stars have a mean of 3.5 and a standard deviation of 1.2.
"""

import argparse
import json
import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq, fsolve
from scipy.stats import norm

from backtalk.evidence.sequential import level_of_attempt
from backtalk.evidence.trials.votes import MIN_VOTES, Vote, VoteTest, cap_votes

ALPHA, MEAN, DEVIATION, LINES = 0.05, 3.5, 1.2, 1000
STARS, THRESHOLDS = np.arange(1, 6), np.arange(1.5, 5)


@dataclass(frozen=True)
class Case:
    """`habits` and `lines` are the shares of the variance that are due to the visitor and to the line.

    Each vote is by a new visitor, unless there is a fixed number of returning `visitors`. One further visitor sends the
    share `heavy` of the votes, and always gives five stars or always one.
    """

    gain: float = 0.0
    votes: int = 10_000
    visitors: int | None = None
    heavy: float = 0.0
    habits: float = 0.0
    lines: float = 0.0
    share: float = 0.5


CASES = {
    "equal": Case(),
    "equal, one heavy visitor": Case(heavy=1 / 3),
    "equal, habits, 1,000 visitors": Case(habits=0.5, visitors=1000),
    "equal, habits, 50 visitors": Case(habits=0.5, visitors=50),
    "equal, no habits, 1,000 visitors": Case(visitors=1000),
    "equal, share 0.1": Case(share=0.1, lines=0.5),
    "gain 0.2": Case(0.2, 4000),
    "gain 0.2, lines differ": Case(0.2, 4000, lines=0.5),
    "gain 0.2, habits, 1,000 visitors": Case(0.2, 4000, habits=0.2, visitors=1000),
    "gain 0.5": Case(0.5, 2000),
    "loss 1": Case(-1.0, 1000),
}


def moments(centre: float, spread: float) -> tuple[float, float]:
    """Return the mean and the deviation of a normal variable after it is rounded to 1 to 5 stars."""
    shares = np.diff(norm.cdf([-np.inf, *THRESHOLDS, np.inf], centre, spread))
    return shares @ STARS, math.sqrt(shares @ STARS**2 - (shares @ STARS) ** 2)


CENTRE, SPREAD = fsolve(lambda values: np.subtract(moments(*values), (MEAN, DEVIATION)), (MEAN, DEVIATION))


def simulate(case: Case, shift: float, rng: np.random.Generator) -> list[Vote]:
    count, people = case.votes, case.visitors or case.votes
    visitor = rng.integers(people, size=count) if case.visitors else np.arange(count)
    visitor = np.where(rng.random(count) < case.heavy, people, visitor)
    is_candidate = (rng.random(people + 1) < case.share)[visitor]
    frequency = 1 / np.arange(1, LINES + 1)
    line = rng.choice(LINES, count, p=frequency / frequency.sum())
    impression = (
        math.sqrt(case.habits) * rng.normal(size=people + 1)[visitor]
        + math.sqrt(case.lines) * rng.normal(size=LINES)[line]
        + math.sqrt(1 - case.habits - case.lines) * rng.normal(size=count)
    )
    value = np.searchsorted(THRESHOLDS, CENTRE + SPREAD * impression + shift * is_candidate) / 4
    # The heavy visitor always votes in the candidate's favour.
    value = np.where(visitor == people, is_candidate, value)
    return list(map(Vote, visitor.tolist(), is_candidate.tolist(), line.tolist(), ["stars"] * count, value.tolist()))


def first_decision(votes: list[Vote], share: float) -> tuple[str, float]:
    """Return the decision of a project's first trial, and how many votes had been sent by then."""
    counted = cap_votes(votes)
    test, position = VoteTest(counted, share), {id(vote): at for at, vote in enumerate(votes, 1)}
    better = test.log_wealth_after_each_vote() >= -math.log(level_of_attempt(ALPHA, 1))
    better[: MIN_VOTES - 1] = False
    decided = np.flatnonzero(better | (test.log_wealth_after_each_vote(-1) >= -math.log(ALPHA / 2)))
    if not len(decided):
        return "running", math.inf
    return "better" if better[decided[0]] else "worse", position[id(counted[decided[0]])]


def measure(case: Case, runs: int, seed: int) -> dict:
    rng, shift = np.random.default_rng(seed), brentq(lambda x: moments(CENTRE + x, SPREAD)[0] - MEAN - case.gain, -3, 3)
    decisions = [first_decision(simulate(case, shift, rng), case.share) for _ in range(runs)]
    result = {state: sum(found == state for found, _ in decisions) / runs for state in ("better", "worse")}
    if case.gain:
        right = "better" if case.gain > 0 else "worse"
        needed = np.array([votes if found == right else math.inf for found, votes in decisions])
        result["right within"] = {limit: float(np.mean(needed <= limit)) for limit in (300, 1200, 2000)}
        result["votes"] = {f"{q:.0%}": float(np.quantile(needed, q, method="higher")) for q in (0.5, 0.8, 0.95)}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name, case in CASES.items():
        print(name, json.dumps(measure(case, arguments.runs, arguments.seed)), flush=True)


if __name__ == "__main__":
    main()
