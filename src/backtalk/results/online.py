"""Simulations, the marker and the corrector."""

from dataclasses import dataclass
from pathlib import Path

from backtalk.results import Judgement, Verdict


@dataclass(frozen=True)
class Convergence:
    """Of the stochastic gradient times the learning rate: its last squared norm, Lipschitz estimate and variance."""

    squared_norm: float
    lipschitz: float
    variance: float


@dataclass(frozen=True)
class Moment:
    """Totals after so many `lines`. `regret` is the mean so far, and the static model is the one that never learns."""

    lines: int
    cumulative_reward: float
    static_reward: float
    regret: float
    static_regret: float
    cost: float
    actions: dict[str, int]


@dataclass(frozen=True)
class HeldOut:
    """Quality on the select part after so many `lines`."""

    lines: int
    cost: float
    bleu: float
    chrf: float


@dataclass(frozen=True)
class SimulatedRun:
    """One method with one seed.

    Attributes:
        regret: the oracle's mean reward minus the learner's. `early_regret` is that of the first quarter of the
            lines, and `late_regret` that of the last.
        scores: BLEU, chrF and TER of the chosen checkpoint on the judge part, if that has references.
        keep: its BLEU on the general test set, if there is one.
        stopped: why the run ended early, if it did.
    """

    method: str
    seed: int
    lines: int
    cumulative_reward: float
    regret: float
    early_regret: float
    late_regret: float
    cost: float
    actions: dict[str, int]
    moments: list[Moment]
    held_out: list[HeldOut]
    scores: dict[str, float]
    keep: float | None = None
    convergence: Convergence | None = None
    stopped: str | None = None


@dataclass(frozen=True)
class Simulation:
    """The run that did best on the select part became `version`, and the fields up to `cost` are its own.

    Attributes:
        static: the model that was started from, on the same lines.
        regulator: the file that holds that run's regulator, if it has one that learns.
    """

    version: int
    method: str
    seed: int
    verdict: Verdict
    promoted: bool
    reasons: list[str]
    cumulative_reward: float
    regret: float
    cost: float
    static: SimulatedRun
    runs: list[SimulatedRun]
    judgement: Judgement
    report: Path
    regulator: Path | None


@dataclass(frozen=True)
class Tagging:
    """How well words are told apart. Precision, recall and `f1_error` are of the class of wrong words."""

    words: int
    error_share: float
    mcc: float
    f1_error: float
    precision: float
    recall: float
    f1_correct: float


@dataclass(frozen=True)
class MarkerResult:
    """A marker, fitted to `fitted` translations and measured on others that it was not stopped on either."""

    marker: int
    fitted: int
    tested: int
    measures: Tagging


@dataclass(frozen=True)
class CorrectorResult:
    """A corrector, with the TER of `tested` held-out translations if they are left alone, and after it."""

    corrector: int
    fitted: int
    tested: int
    ter_before: float
    ter_after: float
    p: float
    changed: int
