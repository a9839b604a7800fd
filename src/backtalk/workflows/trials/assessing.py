"""What the votes and the guards say about a running trial. Nothing is written here."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from statistics import fmean

from sqlalchemy import Connection

from backtalk.evidence.trials.live_guards import CheckedLine, live_guards
from backtalk.evidence.trials.votes import (
    MAX_VOTES_PER_VISITOR,
    MIN_VOTES,
    Vote,
    VoteTest,
    cap_votes,
    response_test,
    votes_needed,
)
from backtalk.evidence.verdict.guards import CheckedOutput
from backtalk.feedback.record import parse_time
from backtalk.results import Guard, Interval, TrialState
from backtalk.results.trials import Trial, TrialArm, TrialPoint
from backtalk.storage.database import trials
from backtalk.storage.database.trials import StoredTrial
from backtalk.workflows.trials.recording import MARKING

# A vote's value runs from 0 to 1, and is reported on the scale from 1 to 5 stars.
_STARS = 4
_SMALLEST_GAIN = 0.1
_MAX_AUTOMATIC_DAYS = 30
_MAX_ALIKE_TRANSLATIONS = 1000
_GUARDED_TRANSLATIONS = 5000
_HISTORY_POINTS = 16
_RESPONSE_LEVEL = 0.01


def assess(connection: Connection, trial: StoredTrial, alpha: float, *, history: bool = True) -> Trial:
    """Return the trial as it stands. Its `state` is the one that the evidence calls for."""
    every_vote, same_address = _load_votes(connection)
    votes = cap_votes(every_vote)
    test, count = VoteTest(votes, trial.share), len(votes)
    steps = sorted({round(count * (step / _HISTORY_POINTS) ** 2) for step in range(1, _HISTORY_POINTS + 1)} - {0})

    def interval_after(number: int) -> Interval:
        low, high = test.interval(number, trial.level, alpha / 2)
        return _STARS * low, _STARS * high

    interval, guards, visitors = interval_after(count), _guards(connection), trials.count_visitors(connection)
    arms = [
        _arm(version, visitors[side], [vote for vote in votes if vote.is_candidate == side])
        for version, side in ((trial.version, True), (trial.against, False))
    ]
    response_p = response_test(*((arm.voters, arm.visitors) for arm in arms))
    needed = votes_needed(count, interval, _SMALLEST_GAIN)
    alike = 0 if any(visitors.values()) else trials.count_translations(connection)
    state, conclusion = _conclude(trial, count, interval, guards, needed, alike)
    notes = [_describe_response(arms, response_p) if count else _explain_no_votes(guards, arms)]
    if past_cap := len(every_vote) - count:
        notes.append(f"{past_cap:,} votes do not count, since only a visitor's first {MAX_VOTES_PER_VISITOR} do.")
    if same_address:
        notes.append(f"{same_address:,} votes do not count: they had no key, and came from another voter's address.")
    return Trial(
        version=trial.version,
        against=trial.against,
        share=trial.share,
        automatic=trial.automatic,
        started=trial.started,
        ended=None,
        state=state,
        promoted=False,
        votes=count,
        interval=interval,
        votes_needed=needed if state == "running" else None,
        arms=arms,
        response_p=response_p,
        guards=guards,
        reasons=[*_describe_votes(arms, count, interval), *conclusion],
        notes=notes,
        history=[TrialPoint(step, interval_after(step)) for step in steps if history],
    )


def _load_votes(connection: Connection) -> tuple[list[Vote], int]:
    """Return a vote for each shown translation that got feedback, and the number left out for their address.

    Anyone can pose as many visitors, so among votes without a key only an address's first visitor counts. A
    translation's vote is its latest rating, or else its latest marking.
    """
    first_visitor: dict[str, str] = {}
    votes: dict[str, Vote] = {}
    left_out = 0
    for row in trials.load_votes(connection):
        translation, vote = row.id, Vote(row.visitor, row.is_candidate, row.line, row.kind, row.value)
        if row.address is not None and first_visitor.setdefault(row.address, row.visitor) != row.visitor:
            left_out += 1
        elif vote.kind != MARKING or votes.get(translation, vote).kind == MARKING:
            votes[translation] = vote
    return list(votes.values()), left_out


def _guards(connection: Connection) -> list[Guard]:
    checks = {line: json.loads(text) for line, text in trials.recent_checks(connection, _GUARDED_TRANSLATIONS).items()}
    return live_guards(
        {
            line: CheckedLine(size, CheckedOutput(*now), CheckedOutput(*before))
            for line, (size, now, before) in checks.items()
        }
    )


def _arm(version: int, visitors: int, votes: Sequence[Vote]) -> TrialArm:
    mean = 1 + _STARS * fmean(vote.value for vote in votes) if votes else None
    return TrialArm(version, visitors, len({vote.visitor for vote in votes}), len(votes), mean)


def _conclude(
    trial: StoredTrial, votes: int, interval: Interval, guards: Sequence[Guard], needed: int, alike: int
) -> tuple[TrialState, list[str]]:
    """`alike` is the number of compared translations if the versions have never differed, and otherwise 0."""
    low, high = interval
    if vetoes := [f"The guard “{guard.name}” objects: {guard.detail}." for guard in guards if guard.objects]:
        return "worse", vetoes
    if high < 0:
        return "worse", ["That loss is too large to be chance."]
    if low > 0 and votes >= MIN_VOTES:
        return "better", ["That gain is too large to be chance, and no guard objects."]
    # Automatic learning waits for an automatic trial, so such a trial must end even if the versions are equal.
    if trial.automatic and high < _SMALLEST_GAIN:
        return "stopped", [f"Any gain is below {_SMALLEST_GAIN} stars, so the trial makes way for a new candidate."]
    if trial.automatic and alike >= _MAX_ALIKE_TRANSLATIONS:
        return "stopped", [f"The versions agreed on all {alike:,} translations, so there is nothing to vote on."]
    if trial.automatic and datetime.now(UTC) - parse_time(trial.started) > timedelta(_MAX_AUTOMATIC_DAYS):
        return "stopped", [f"An automatic trial ends after {_MAX_AUTOMATIC_DAYS} days."]
    if votes < MIN_VOTES:
        return "running", [f"It needs at least {needed:,} more votes. A gain of 0.2 stars usually takes about 1,000."]
    if abs(low + high) / 2 < _SMALLEST_GAIN:
        return "running", [f"It needs about {needed:,} more votes to show a difference of {_SMALLEST_GAIN} stars."]
    return "running", [f"At the present difference, it needs about {needed:,} more votes."]


def _describe_votes(arms: Sequence[TrialArm], votes: int, interval: Interval) -> list[str]:
    candidate, baseline = arms
    if candidate.mean is None or baseline.mean is None:
        return []
    return [
        f"In {votes:,} votes, version {candidate.version} got {candidate.mean:.2f} stars and version "
        f"{baseline.version} got {baseline.mean:.2f}. The confidence interval of the difference is from "
        f"{interval[0]:+.2f} to {interval[1]:+.2f} stars."
    ]


def _explain_no_votes(guards: Sequence[Guard], arms: Sequence[TrialArm]) -> str:
    if not guards:
        return "Nothing has been compared yet. A request to /v1/translate takes part if it has a `visitor`."
    if not any(arm.visitors for arm in arms):
        return "The versions have not differed on any line yet, so no vote can count."
    return "No vote has come yet. Feedback counts if it is sent to /v1/feedback with a `translation_id`."


def _describe_response(arms: Sequence[TrialArm], p: float) -> str:
    first, second = (f"{arm.voters / max(1, arm.visitors):.0%} with version {arm.version}" for arm in arms)
    finding = f"The share of visitors who voted is {first} and {second} (p = {p:.2g})."
    if p >= _RESPONSE_LEVEL:
        return finding
    return (
        f"Warning: {finding[0].lower()}{finding[1:]} The two versions' votes may come from different kinds of visitors."
    )
