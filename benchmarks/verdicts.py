"""Count right and wrong promotions on simulated evidence, and print that table of docs/judging.md.

    python benchmarks/verdicts.py [RUNS]

A simulated version translates a line by dropping words of its reference at random. Versions that drop equally many are
equally good. Attempts are numbered, and verdicts reached, by the functions that `judge` calls.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import Connection

from backtalk import formats
from backtalk.evidence.metrics import approximate_randomisation, get_metric
from backtalk.evidence.verdict.choices import count_choices
from backtalk.evidence.verdict.rule import Threshold, by_choices, by_references
from backtalk.evidence.verdict.scores import paired_p
from backtalk.results import Contrast
from backtalk.settings import JudgeSettings
from backtalk.storage.database import Database, version_history
from backtalk.storage.database.attempts import CHOICES, Attempt, add_attempts, number_attempts, references_evidence
from backtalk.workflows.demo import LANGUAGES, SAMPLE

SETTINGS, CHRF = JudgeSettings(), get_metric("chrF", "de")
LINES, VARIANTS, START, STEP = 100, 12, 0.25, 0.05


@cache
def variants(dropped: float) -> np.ndarray:
    """Return the chrF statistics of several translations of each line, as [LINES, VARIANTS, K]."""
    rng = np.random.default_rng(round(1000 * dropped))
    references = [text for _, text in formats.read_references(SAMPLE, formats.ReadOptions(*LANGUAGES))[:LINES]]
    repeated = [text for text in references for _ in range(VARIANTS)]
    texts = [" ".join(word for word in text.split() if rng.random() >= dropped) for text in repeated]
    return CHRF.statistics(texts, [[text] for text in repeated]).reshape(LINES, VARIANTS, -1)


class Simulation:
    """One project, in which simulated candidates are judged against the current version."""

    def __init__(self, connection: Connection, seed: int):
        self.connection, self.rng, self.current = connection, np.random.default_rng(seed), 0
        self.baseline = self.translate(START)

    def translate(self, dropped: float) -> np.ndarray:
        return variants(round(dropped, 2))[np.arange(LINES), self.rng.integers(VARIANTS, size=LINES)]

    def threshold(self, version: int, evidence: str) -> Threshold:
        attempts = [Attempt(version, self.current, evidence)]
        (number,) = number_attempts(self.connection, attempts)
        add_attempts(self.connection, attempts)
        return Threshold(SETTINGS.alpha, number)

    def wins_by_references(self, version: int, counts: np.ndarray, lines: int = LINES) -> bool:
        threshold = self.threshold(version, references_evidence(lines, "same"))
        new, old = counts[:lines], self.baseline[:lines]
        value = float(CHRF.score(old.sum(axis=0)))
        gain = float(CHRF.score(new.sum(axis=0))) - value
        # To save time, a short test first rules out the candidates that are far from any threshold.
        hopeless = gain <= 0 or approximate_randomisation(CHRF, new, old, trials=200) > 0.12
        p = 1.0 if hopeless else paired_p(CHRF, new, old, threshold.p)
        chrf = Contrast(value, (0, 0), gain, (0, 0), p)
        won = by_references(chrf, lines, self.current, SETTINGS, threshold)[0] == "better"
        if won:
            version_history.add_switch(self.connection, version, "verdict")
            self.current, self.baseline = version, counts
        return won

    def wins_by_choices(self, version: int, preferred: float, sources: int, raters: int = 1) -> bool:
        """Judge after every 10 choices. One rater after the other chooses on all of the sources."""
        threshold, leads = self.threshold(version, CHOICES), {}
        for at, wins in enumerate(self.rng.random(sources * raters) < preferred, 1):
            leads[str(at % sources)] = leads.get(str(at % sources), 0) + (1 if wins else -1)
            if at % 10 == 0 and by_choices(count_choices(leads), self.current, threshold)[0] == "better":
                return True
        return False


def choices(preferred: float, sources: int, project: Simulation, raters: int = 1) -> float:
    return project.wins_by_choices(1, preferred, sources, raters)


def useless_candidates(project: Simulation, with_choices: bool = False) -> float:
    return any(
        project.wins_by_references(version, project.translate(START))
        or (with_choices and project.wins_by_choices(version, 0.5, 100))
        for version in range(1, 51)
    )


def growing_references(project: Simulation) -> float:
    counts = project.translate(START)
    return any(project.wins_by_references(1, counts, lines) for lines in range(30, LINES + 1, 5))


def after_failures(failures: int, steps: int, project: Simulation) -> float:
    for version in range(1, failures + 1):
        project.threshold(version, CHOICES)
    return project.wins_by_references(failures + 1, project.translate(START - steps * STEP))


def weekly_gains(project: Simulation) -> float:
    """Return the share of four weeks with a promotion, if each week's candidate is a step better than the last."""
    return np.mean([project.wins_by_references(week, project.translate(START - week * STEP)) for week in range(1, 5)])


CASES: dict[str, Callable[[Simulation], float]] = {
    "Equal versions: 1,000 choices, judged after every 10": partial(choices, 0.5, 1000),
    "Equal versions: 10 raters choose on the same 100 sources, judged after every 10 choices": partial(
        choices, 0.5, 100, raters=10
    ),
    "Equal versions: 30 references grow to 100, judged after every 5": growing_references,
    "50 useless candidates on the same references": useless_candidates,
    "The same, each with 100 choices as well": partial(useless_candidates, with_choices=True),
    "People prefer the candidate on 85% of 30 sources": partial(choices, 0.85, 30),
    "People prefer the candidate on 70% of 100 sources": partial(choices, 0.7, 100),
    "A gain of one step, at the first attempt": partial(after_failures, 0, 1),
    "A gain of one step, after 5 failed attempts": partial(after_failures, 5, 1),
    "A gain of two steps, after 50 failed attempts": partial(after_failures, 50, 2),
    "A gain of one step each week, for four weeks (share of weeks)": weekly_gains,
}


@contextmanager
def empty_project(database: Database, seed: int) -> Iterator[Simulation]:
    with database.writing() as connection:
        yield Simulation(connection, seed)
        connection.rollback()


def promoted_share(case: Callable[[Simulation], float], runs: int) -> float:
    with TemporaryDirectory() as folder:
        database, outcomes = Database(Path(folder) / "feedback.db"), []
        for seed in range(runs):
            with empty_project(database, seed) as project:
                outcomes.append(case(project))
    return float(np.mean(outcomes))


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    first, last = (float(CHRF.score(variants(round(START - at * STEP, 2)).sum(axis=(0, 1)))) for at in (0, 4))
    print(f"{runs:,} runs. A step is {(last - first) / 4:.1f} chrF.\n\n| Case | Promoted |\n|---|---|")
    for name, case in CASES.items():
        print(f"| {name} | {promoted_share(case, runs):.1%} |", flush=True)


if __name__ == "__main__":
    main()
