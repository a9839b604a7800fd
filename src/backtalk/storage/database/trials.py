"""Trials: their settings and results, the translations that they show, and the votes on those translations."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from backtalk.results import TrialState
from backtalk.storage.database import now
from backtalk.storage.database.records import IS_RETRACTED
from backtalk.storage.database.schema import records, switches, trial_translations, trial_votes, trials, verdicts
from backtalk.storage.database.visitors import has_status


@dataclass(frozen=True)
class StoredTrial:
    """A row of `trials`. `level` is the significance level for a promotion. `result` is set when the trial ends."""

    number: int
    version: int
    against: int
    switches: int
    share: float
    level: float
    salt: str
    automatic: bool
    started: str
    state: TrialState
    result: str | None

    def pseudonym(self, text: str) -> str:
        """Return a hash of the text that is the same on every server, and that nobody outside can predict."""
        return hashlib.blake2b(text.encode(), key=self.salt.encode(), digest_size=16).hexdigest()

    def shows_candidate(self, visitor: str) -> bool:
        return int(self.pseudonym(visitor), 16) < self.share * 2**128


@dataclass(frozen=True)
class TrialTranslation:
    """A row of `trial_translations`."""

    id: str
    trial: int
    moment: float
    visitor: str
    is_candidate: bool
    line: str
    differs: bool
    checks: str


@dataclass(frozen=True)
class NewVote:
    """A row of `trial_votes`, without its number."""

    fingerprint: str
    translation: str
    kind: str
    value: float
    address: str | None


_SELECT = select(*(trials.c[field.name] for field in fields(StoredTrial))).order_by(trials.c.number)


def _count_switches(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(switches)) or 0


def last_trial(connection: Connection) -> StoredTrial | None:
    row = connection.execute(_SELECT.order_by(None).order_by(trials.c.number.desc()).limit(1)).first()
    return None if row is None else StoredTrial(*row)


def is_interrupted(connection: Connection, trial: StoredTrial) -> bool:
    """Whether a promotion or a rollback came after the trial's start. That stops a running trial."""
    return _count_switches(connection) != trial.switches


def is_judged_worse(connection: Connection, trial: StoredTrial) -> bool:
    """Whether the candidate got the verdict `worse` after the trial's start."""
    since = verdicts.c.version == trial.version, verdicts.c.verdict == "worse", verdicts.c.time > trial.started
    return connection.scalar(select(verdicts.c.number).where(*since).limit(1)) is not None


def running_trial(connection: Connection) -> StoredTrial | None:
    trial = last_trial(connection)
    return trial if trial and trial.state == "running" and not is_interrupted(connection, trial) else None


def trial_states(connection: Connection) -> dict[int, TrialState]:
    """Return the state of each version's latest trial."""
    running = running_trial(connection)
    states = connection.execute(select(trials.c.version, trials.c.state).order_by(trials.c.number))
    return {version: "stopped" if state == "running" and not running else state for version, state in states}


def count_attempts(connection: Connection) -> int:
    """Count the trials that got votes since a verdict or a trial last promoted a version."""
    causes = list(connection.scalars(select(switches.c.cause).order_by(switches.c.number)))
    since = max((at + 1 for at, cause in enumerate(causes) if cause == "verdict"), default=0)
    results = connection.scalars(select(trials.c.result).where(trials.c.switches >= since))
    return sum(json.loads(result)["votes"] > 0 for result in results if result)


def untried_candidate(connection: Connection, current: int) -> int | None:
    """Return the newest judged version, if it is inconclusive against `current` and has never had a trial."""
    newest = select(verdicts).order_by(verdicts.c.version.desc(), verdicts.c.number.desc()).limit(1)
    row = connection.execute(newest).first()
    if row is None or (row.verdict, row.against) != ("inconclusive", current) or row.version == current:
        return None
    return None if row.version in trial_states(connection) else int(row.version)


def add_trial(connection: Connection, version: int, against: int, share: float, level: float, automatic: bool) -> None:
    number = (connection.scalar(select(func.max(trials.c.number))) or 0) + 1
    switched, salt = _count_switches(connection), secrets.token_hex(16)
    trial = StoredTrial(number, version, against, switched, share, level, salt, automatic, now(), "running", None)
    connection.execute(insert(trials).values(asdict(trial)))


def end_trial(connection: Connection, number: int, state: TrialState, result: str) -> None:
    """Store the result, and delete what was known about the visitors. Their feedback stays in `records`."""
    connection.execute(update(trials).where(trials.c.number == number).values(state=state, result=result))
    connection.execute(delete(trial_translations))
    connection.execute(delete(trial_votes))


def add_translations(connection: Connection, rows: Sequence[TrialTranslation]) -> None:
    """Store the rows that belong to the running trial."""
    running = running_trial(connection)
    if current := [asdict(row) for row in rows if running and row.trial == running.number]:
        connection.execute(insert(trial_translations), current)


def add_votes(connection: Connection, votes: Sequence[NewVote]) -> None:
    if votes:
        first = (connection.scalar(select(func.max(trial_votes.c.number))) or 0) + 1
        connection.execute(insert(trial_votes), [asdict(vote) | {"number": n} for n, vote in enumerate(votes, first)])


def load_votes(connection: Connection) -> Sequence[Any]:
    """Return the votes on translations that differ, oldest first, except for retracted, rejected or erased records."""
    shown, votes = trial_translations.c, trial_votes.c
    query = (
        select(shown.id, votes.address, shown.visitor, shown.is_candidate, shown.line, votes.kind, votes.value)
        .join_from(trial_votes, trial_translations, shown.id == votes.translation)
        .join(records, records.c.fingerprint == votes.fingerprint)
        .where(shown.differs, ~IS_RETRACTED, ~has_status("rejected"))
    )
    return connection.execute(query.order_by(votes.number)).all()


def count_visitors(connection: Connection) -> dict[bool, int]:
    """Count the visitors who saw a line on which the versions differ, by whether they got the candidate."""
    shown = trial_translations.c
    query = select(shown.is_candidate, func.count(shown.visitor.distinct())).where(shown.differs)
    return {True: 0, False: 0} | dict(connection.execute(query.group_by(shown.is_candidate)).all())


def count_translations(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(trial_translations)) or 0


def recent_checks(connection: Connection, limit: int) -> dict[str, str]:
    """Return the `checks` of each distinct line among the latest translations."""
    shown = trial_translations.c
    return dict(connection.execute(select(shown.line, shown.checks).order_by(shown.moment.desc()).limit(limit)).all())
