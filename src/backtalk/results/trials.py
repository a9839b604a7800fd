"""The result of a trial, in which visitors' feedback decides between a candidate and the current version."""

from dataclasses import dataclass

from backtalk.results import Guard, Interval, TrialState


@dataclass(frozen=True)
class TrialArm:
    """The visitors who were shown one version. `voters` of them gave feedback, and `votes` of their votes count.

    `mean` is the mean of those votes, in stars from 1 to 5, or None if there are none.
    """

    version: int
    visitors: int
    voters: int
    votes: int
    mean: float | None


@dataclass(frozen=True)
class TrialPoint:
    """The interval of a trial after its first `votes` votes."""

    votes: int
    interval: Interval


@dataclass(frozen=True)
class Trial:
    """A trial of `version` against the version that was current at its start, `against`.

    Differences are in stars on a scale from 1 to 5, on which a thumb down is 1 and a thumb up is 5.

    Attributes:
        share: the share of visitors who are shown `version`.
        automatic: whether the server started the trial by itself.
        votes: the number of votes that count.
        interval: the confidence interval of the candidate's gain. It is valid however often one looks.
        votes_needed: about how many more votes a running trial needs to decide.
        arms: the candidate's arm, and then the baseline's.
        response_p: the p-value of the difference between the arms in the share of visitors who give feedback.
        reasons: the sentences that explain the state.
        notes: further remarks and warnings.
        history: the interval at several earlier numbers of votes.
    """

    version: int
    against: int
    share: float
    automatic: bool
    started: str
    ended: str | None
    state: TrialState
    promoted: bool
    votes: int
    interval: Interval
    votes_needed: int | None
    arms: list[TrialArm]
    response_p: float
    guards: list[Guard]
    reasons: list[str]
    notes: list[str]
    history: list[TrialPoint]
