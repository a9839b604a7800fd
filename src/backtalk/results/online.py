"""The results of simulations, and of training a marker or a corrector."""

from dataclasses import dataclass, field
from pathlib import Path

from backtalk.results import Judgement, Verdict


@dataclass(frozen=True)
class Convergence:
    """The last squared norm, Lipschitz estimate and variance of the stochastic gradient times the learning rate."""

    squared_norm: float
    lipschitz: float
    variance: float


@dataclass(frozen=True)
class Moment:
    """Running totals after `lines` lines. `regret` is the mean so far. The static model does not learn."""

    lines: int
    cumulative_reward: float
    static_reward: float
    regret: float
    static_regret: float
    cost: float
    actions: dict[str, int]


@dataclass(frozen=True)
class HeldOut:
    """The quality on the select part after `lines` lines."""

    lines: int
    cost: float
    bleu: float
    chrf: float


@dataclass(frozen=True)
class SimulatedRun:
    """The run of one method with one seed.

    Attributes:
        regret: the oracle's mean reward minus the learner's. `early_regret` is that of the first quarter of the
            lines, and `late_regret` that of the last.
        scores: BLEU, chrF and TER of the chosen checkpoint on the judge part, if that has references.
        keep: the BLEU of the chosen checkpoint on the keep set, if there is a keep set.
        stopped: why the run ended early, if it did.
        corrected: the sources whose corrections the run asked for, in that order.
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
    corrected: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Simulation:
    """A simulation. The best run on the select part became `version`, and the fields up to `cost` describe that run.

    Attributes:
        static: the results of the starting model, without learning, on the same lines.
        regulator: the file with the best run's regulator, if that regulator learns.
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
    """The quality of word-level error tags. `precision`, `recall` and `f1_error` refer to the wrong words."""

    words: int
    error_share: float
    mcc: float
    f1_error: float
    precision: float
    recall: float
    f1_correct: float


@dataclass(frozen=True)
class MarkerResult:
    """A marker, trained on `fitted` translations and measured on `tested` others, unused in early stopping too."""

    marker: int
    fitted: int
    tested: int
    measures: Tagging


@dataclass(frozen=True)
class CorrectorResult:
    """A corrector, with the TER of `tested` held-out translations before and after it corrects them."""

    corrector: int
    fitted: int
    tested: int
    ter_before: float
    ter_after: float
    p: float
    changed: int
